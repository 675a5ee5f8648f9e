"""Notice that a policy's files have changed."""

import os
from collections.abc import Iterable
from pathlib import Path


class Watch:
    """Some paths as they were when it was made. Make it before reading them, so that no edit is missed."""

    def __init__(self, paths: Iterable[str | Path] = ()) -> None:
        self._stamps = {str(path): _stamp(str(path)) for path in paths}

    @classmethod
    def stale(cls, paths: Iterable[str | Path]) -> "Watch":
        """One that has changed already."""
        watch = cls()
        watch._stamps = {str(path): object() for path in paths}
        return watch

    def has_changed(self) -> bool:
        for path, stamp in self._stamps.items():  # noqa: SIM110 (this runs before every decision)
            if _stamp(path) != stamp:
                return True
        return False

    def again(self) -> "Watch":
        return Watch(self._stamps)

    def also(self, paths: Iterable[str | Path]) -> "Watch":
        wider = Watch(path for path in paths if str(path) not in self._stamps)
        wider._stamps |= self._stamps
        return wider


def _stamp(path: str) -> object:
    """The change time moves with the mode too, and a link that leads nowhere differs from no file."""
    try:
        if not os.access(path, os.F_OK, follow_symlinks=False):  # as is usual, and far cheaper than an error
            return None
        status = os.stat(path)
    except OSError as error:
        return error.errno
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
