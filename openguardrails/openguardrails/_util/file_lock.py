"""A lock between processes that never waits for ever."""

import fcntl
import os
import time
from pathlib import Path

from openguardrails._util.deadline import Deadline

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.0001, 0.002
_descriptors: set[int] = set()


class FileLock:
    """`flock` on a file or folder, for one thread at a time. Entering gives the descriptor, or raises OSError.

    The path is opened anew each time, so the lock follows a file that was replaced.
    """

    def __init__(self, path: Path, seconds: float, flags: int = os.O_RDONLY, *, shared: bool = False) -> None:
        self._path, self._flags = str(path), flags
        self._operation = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB
        self._deadline = Deadline(seconds)

    def __enter__(self) -> int:
        give_up, pause = time.monotonic() + self._deadline.allowance(), _FIRST_PAUSE_SECONDS
        while not self._try_to_lock():
            if time.monotonic() > give_up:
                self._deadline.was_missed = True
                raise TimeoutError(
                    f"another process has kept {self._path} locked for over {self._deadline.seconds:g} s. "
                    "It may be suspended, and the user can resume or end it"
                )
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        self._deadline.was_missed = False
        return self._descriptor

    def __exit__(self, *_: object) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)  # closing isn't enough while a new child has a copy
        finally:
            _close(self._descriptor)

    def _try_to_lock(self) -> bool:
        self._descriptor = os.open(self._path, self._flags, 0o600)
        _descriptors.add(self._descriptor)
        try:
            fcntl.flock(self._descriptor, self._operation)
        except BaseException as error:
            _close(self._descriptor)
            if isinstance(error, BlockingIOError):
                return False
            raise
        return True


def _close(descriptor: int) -> None:
    _descriptors.remove(descriptor)
    os.close(descriptor)


def _close_all_in_child() -> None:
    """A child's copy would keep the lock of a parent that is killed."""
    for descriptor in list(_descriptors):
        _close(descriptor)


os.register_at_fork(after_in_child=_close_all_in_child)
