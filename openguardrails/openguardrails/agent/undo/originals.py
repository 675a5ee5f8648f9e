"""Look at the files that are about to go, and decide which of them a hard link can keep.

A hard link is the same file under another name. It keeps the content only if nothing writes to the file again.
"""

import os
import stat
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from openguardrails.agent.undo import limits
from openguardrails.agent.undo.records import Item
from openguardrails.effects import disk


class Original(NamedTuple):
    item: Item
    may_link: bool
    has_other_names: bool


def look_at(paths: Mapping[str, bool]) -> list[Original]:
    """`paths` says of each path whether it is only unlinked. What is gone, or holds no data, is left out."""
    real_folders: dict[str, str] = {}
    found: dict[str, Original] = {}
    for given, is_only_unlinked in paths.items():
        folder, _, name = given.rpartition("/")
        if folder not in real_folders:
            real_folders[folder] = os.path.realpath(disk.stored(folder or "/")).rstrip("/")
        path = f"{real_folders[folder]}/{name}"
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            continue
        if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
            has_other_names = status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
            # With two spellings of one path, a write through either of them counts.
            may_link = (
                is_only_unlinked and not has_other_names and (path not in found or found[path].may_link)
            )
            found[path] = Original(_item(path, status), may_link, has_other_names)
    originals = list(found.values())
    if len(originals) <= limits.SMALL_FILES and sum(o.item.size for o in originals) <= limits.SMALL_BYTES:
        return [original._replace(may_link=False) for original in originals]
    return originals


def folders_above(paths: Iterable[str]) -> list[str]:
    """Each after those that hold it."""
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return sorted(folders)


def item_at(path: str) -> Item:
    return _item(path, os.lstat(path))


def _item(path: str, status: os.stat_result) -> Item:
    return Item(
        path,
        status.st_mode,
        status.st_size,
        status.st_mtime_ns,
        status.st_uid,
        status.st_gid,
        status.st_dev,
        status.st_ino,
        os.readlink(path) if stat.S_ISLNK(status.st_mode) else "",
    )
