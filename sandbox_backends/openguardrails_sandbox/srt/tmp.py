"""A session's own /tmp on Linux. Of the machine's, only what a command needs shows through."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from openguardrails._util.lock import Lock
from openguardrails._util.private_tmp import PrivateTmp, first_name
from openguardrails.contract.wire import new_id
from openguardrails_sandbox.srt.masks import Masks

_SRTS_OWN = "/tmp/claude"


class Tmp:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self.folder, self._kept = str(folder), set[str]()
        self._lock = Lock("the sandbox's /tmp")

    def added_to(self, masks: Masks, needed: Iterable[str]) -> Masks:
        """What the policy names shows through too, so that srt's own mounts all land on the machine's files."""
        boundary = masks.boundary
        entries = *boundary.unreadable.entries, *boundary.unwritable.entries
        named = [*masks.writable, *(entry.path for entry in entries if not entry.glob)]
        is_ruled_on = "/" in named or "/tmp" in named
        if is_ruled_on or sys.platform != "linux" or not boundary.block.workspace_write:
            return masks
        masked = [entry.path for entry in (*masks.unreadable, *masks.unwritable)]
        own = boundary.workspace or "", os.path.expanduser("~"), _SRTS_OWN
        return replace(masks, tmp=self._showing([*named, *masked, *own, *needed]))

    def _showing(self, needed: Iterable[str]) -> PrivateTmp:
        """With the entries that hold these paths, and those that earlier commands needed."""
        with self._lock:
            names = self._kept.union(first_name(path) for path in needed if path.startswith("/tmp/")) - {
                "",
                ".",
                "..",
            }
            before, self._kept = self._kept, set(filter(self._prepare, names))
            for name in before - self._kept:
                with suppress(OSError):
                    os.rmdir(f"{self.folder}/{name}")
            return PrivateTmp(self.folder, frozenset(self._kept))

    def _prepare(self, name: str) -> bool:
        """Make a place to mount an entry on, so that bubblewrap follows nothing that a command left there."""
        theirs, ours = f"/tmp/{name}", f"{self.folder}/{name}"
        wanted, found = _kind(theirs), _kind(ours)
        if wanted == stat.S_IFLNK and not found:  # a mount would show its target without that target's masks
            os.symlink(os.readlink(theirs), ours)
        if wanted not in (stat.S_IFDIR, stat.S_IFREG):
            return False
        if found != wanted:
            if found:
                os.rename(ours, f"{ours}.{new_id()}")
            (os.mkdir if wanted == stat.S_IFDIR else os.mknod)(ours)
        return True


def _kind(path: str) -> int:
    try:
        return stat.S_IFMT(os.lstat(path).st_mode)
    except (OSError, ValueError):
        return 0
