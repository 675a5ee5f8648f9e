"""Who is deciding, for the audit trail."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from openguardrails.contract import environment

_acting: ContextVar[str] = ContextVar("the person who is deciding", default="")


def person() -> str:
    """Whoever a chat or a key has named. Otherwise it is the person at this account's terminal."""
    return _acting.get() or os.environ.get("SUDO_USER") or environment.account()


@contextmanager
def acting(name: str) -> Iterator[None]:
    """What is approved, released or dropped in this block is this person's doing."""
    token = _acting.set(name)
    try:
        yield
    finally:
        _acting.reset(token)
