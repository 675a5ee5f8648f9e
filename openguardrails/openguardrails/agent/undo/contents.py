"""Copy one file's content, as cheaply as the file system allows."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from openguardrails.agent.undo import limits
from openguardrails.agent.undo.records import UndoError
from openguardrails.contract.limits import MB

_FICLONE = 0x40049409  # Linux's request for a reflink
_CHUNK_BYTES = MB
# If a link or a pipe has just taken the file's place, it is neither followed nor waited for.
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


@contextmanager
def opened(path: str | os.PathLike[str], flags: int, folder: int | None = None) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def copy_content(source: str, name: str, folder: int, give_up: float = float("inf")) -> None:
    """Make a new private file in an open folder. `give_up` is a time on the monotonic clock."""
    with opened(source, _READ) as original, opened(name, _CREATE, folder) as copy:
        if _reflink(original, copy):
            return
        while chunk := os.read(original, _CHUNK_BYTES):
            check_time(give_up)
            while chunk:
                chunk = chunk[os.write(copy, chunk) :]


def check_time(give_up: float) -> None:
    if time.monotonic() > give_up:
        raise UndoError(f"copying takes more than {limits.COPY_SECONDS:g} seconds")


def _reflink(original: int, copy: int) -> bool:
    """Share the data until either file is written, as Btrfs and XFS can."""
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.ioctl(copy, _FICLONE, original)
            return True
    return False
