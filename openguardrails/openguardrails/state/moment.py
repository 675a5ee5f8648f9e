"""A short stretch of work, such as judging one event, whose reads need only be as fresh as its start."""

from contextvars import ContextVar, Token


class Moment:
    """While one is open, a store may check once that nobody else has written, and then answer from memory.

    An inner one is part of the outer.
    """

    __slots__ = ("_token",)
    _token: "Token[Moment | None]"

    def __enter__(self) -> None:
        self._token = CURRENT.set(CURRENT.get() or self)

    def __exit__(self, *_: object) -> None:
        CURRENT.reset(self._token)


CURRENT: ContextVar[Moment | None] = ContextVar("moment", default=None)
