"""Put files' contents into a copy's folder, and part them from originals that live on."""

import os
import shutil
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from openguardrails.agent.undo import limits, records
from openguardrails.agent.undo.contents import check_time, copy_content, opened
from openguardrails.agent.undo.originals import Original
from openguardrails.agent.undo.records import UndoError, content_name


def fill(folder: Path, originals: Sequence[Original]) -> bool:
    """Returns whether any file was kept by a hard link."""
    give_up = time.monotonic() + limits.COPY_SECONDS
    files = {content_name(n): o for n, o in enumerate(originals) if stat.S_ISREG(o.item.mode)}
    records.make_parts(folder, len(originals))
    with opened(folder, os.O_RDONLY) as descriptor:
        to_copy = {}
        for name, original in files.items():
            check_time(give_up)
            if not (original.may_link and _link(original.item.path, name, descriptor)):
                to_copy[name] = original.item
        _check_space(folder, sum(item.size for item in to_copy.values()))
        for name, item in to_copy.items():
            check_time(give_up)
            copy_content(item.path, name, descriptor, give_up)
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


def _link(path: str, name: str, folder: int) -> bool:
    try:
        os.link(path, name, dst_dir_fd=folder, follow_symlinks=False)
    except OSError:  # another file system, one with no links, or another user's file
        return False
    return True


def _check_space(folder: Path, size: int) -> None:
    if size > shutil.disk_usage(folder).free * limits.FREE_SPACE_SHARE:
        raise UndoError("the disk is too full")
