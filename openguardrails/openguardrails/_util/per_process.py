"""A value that can't cross a fork, such as a thread or a connection."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

from openguardrails._util.lock import Lock

T = TypeVar("T")


class PerProcess(Generic[T]):
    """Each process makes its own on first use. A parent's stays untouched, since even closing it may hang."""

    def __init__(self, name: str, make: Callable[[], T]) -> None:
        self._make = make
        self._made: dict[int, T] = {}
        self._lock = Lock(name)

    def get(self) -> T:
        process = os.getpid()
        if process not in self._made:
            with self._lock:
                if process not in self._made:
                    self._made[process] = self._make()
        return self._made[process]
