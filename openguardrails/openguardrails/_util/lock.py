"""A lock between threads that never waits for ever."""

import os
import threading
from weakref import WeakSet

from openguardrails._util.deadline import Deadline
from openguardrails._util.fork import wait_for_imports

_locks: "WeakSet[Lock]" = WeakSet()


class Lock:
    """Reentrant. Past the deadline it raises `error`, with a message that names what it `guards`.

    A forked child finds it free. The thread that held it is gone there, and may have left its work half done.
    """

    def __init__(self, guards: str, error: type[Exception] = TimeoutError, seconds: float = 10) -> None:
        self._guards, self._error = guards, error
        self._deadline = Deadline(seconds)
        self._lock = threading.RLock()
        _locks.add(self)

    def __enter__(self) -> None:
        deadline = self._deadline
        if not (self._lock.acquire(False) or self._lock.acquire(timeout=deadline.allowance())):
            deadline.was_missed = True
            raise self._error(
                f"another thread has kept {self._guards} locked for over {deadline.seconds:g} s"
            )
        deadline.was_missed = False

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def _free_in_child(self) -> None:
        if self._lock.acquire(False):  # it was free, or the thread that forked holds it
            self._lock.release()
        else:
            self._lock = threading.RLock()


def _free_all_in_child() -> None:
    for lock in _locks:
        lock._free_in_child()


os.register_at_fork(before=wait_for_imports, after_in_child=_free_all_in_child)
