"""The programs that have a handler, which follows their data."""

from collections.abc import Callable

from openguardrails.effects.shell.call import Call

Handler = Callable[[Call], str | None]
"""Acts out a program and returns its output. None stands for `Call.inputs()`."""


class _Handlers(dict[str, Handler]):
    def __missing__(self, name: str) -> Handler:
        """A program's spec is always applied, so one without a handler has nothing more to do."""
        return lambda call: None


HANDLERS = _Handlers()


def handles(names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        for name in names.split():
            assert name not in HANDLERS, name
            HANDLERS[name] = handler
        return handler

    return register
