"""Put files' contents into a copy's folder, and part them from originals that live on."""

import os
import shutil
import stat
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from openguardrails.agent.undo import limits, records
from openguardrails.agent.undo.contents import check_time, copy_content, opened
from openguardrails.agent.undo.originals import Original
from openguardrails.agent.undo.records import UndoError, content_name

_BATCH = 200  # files
_THREADS = 2  # making links is the kernel's work, which threads do side by side

_Files = list[tuple[str, Original]]
"""Each with its name in the copy."""


def fill(folder: Path, originals: Sequence[Original]) -> bool:
    """Returns whether any file was kept by a hard link."""
    give_up = time.monotonic() + limits.COPY_SECONDS
    files = [(content_name(n), o) for n, o in enumerate(originals) if stat.S_ISREG(o.item.mode)]
    batches = [files[first : first + _BATCH] for first in range(0, len(files), _BATCH)]
    records.make_parts(folder, len(originals))
    with opened(folder, os.O_RDONLY) as descriptor, ThreadPoolExecutor(_THREADS) as pool:
        link = partial(_link_each, folder=descriptor, give_up=give_up)
        to_copy = [file for left in (pool.map if batches[1:] else map)(link, batches) for file in left]
        _check_space(folder, sum(original.item.size for _, original in to_copy))
        for name, original in to_copy:
            check_time(give_up)
            copy_content(original.item.path, name, descriptor, give_up)
    return len(to_copy) < len(files)


def part_from_originals(folder: Path, give_up: float) -> None:
    """Where a delete didn't happen, swap the hard link for a real copy, which later edits can't reach."""
    spare = f"spare-{os.urandom(4).hex()}"
    with opened(folder, os.O_RDONLY) as descriptor:
        try:
            for number, item in enumerate(records.read_items(folder)):
                name = content_name(number)
                if stat.S_ISREG(item.mode) and os.lstat(name, dir_fd=descriptor).st_nlink > 1:
                    check_time(give_up)
                    _check_space(folder, item.size)
                    copy_content(f"{folder}/{name}", spare, descriptor, give_up)
                    os.rename(spare, name, src_dir_fd=descriptor, dst_dir_fd=descriptor)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(spare, dir_fd=descriptor)


def _link_each(files: _Files, folder: int, give_up: float) -> _Files:
    """Returns those that have to be copied."""
    check_time(give_up)
    return [(name, one) for name, one in files if not (one.may_link and _link(one.item.path, name, folder))]


def _link(path: str, name: str, folder: int) -> bool:
    try:
        os.link(path, name, dst_dir_fd=folder, follow_symlinks=False)
    except OSError:  # another file system, one with no links, or another user's file
        return False
    return True


def _check_space(folder: Path, size: int) -> None:
    if size > shutil.disk_usage(folder).free * limits.FREE_SPACE_SHARE:
        raise UndoError("the disk is too full")
