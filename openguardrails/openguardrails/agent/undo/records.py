"""What is stored about a copy: the name of its folder, and the manifest inside.

The folder also holds each file's content, at a path made from the file's position in the manifest.
"""

import json
import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from openguardrails._util.display import printable
from openguardrails.agent import wording
from openguardrails.contract.errors import OGRError, StoreError
from openguardrails.state import entries

FORMAT_VERSION = 1
_MANIFEST = "manifest.jsonl"
_LABEL = re.compile(r"v(\d+)-(\d+)-([0-9a-f]+)-(\d+)-([0-9a-f]+)")
_LISTED_ACTION_CHARS = 200
_FILES_IN_A_PART = 200  # a folder that fits in one block takes links a third faster


class UndoError(OGRError):
    """A copy could not be made or put back."""


class Label(NamedTuple):
    """The name of a copy's folder. It holds all that making room needs, so that opens no file."""

    version: int
    created_ns: int
    id: str
    size: int
    paths_digest: str  # the same for every copy of the same paths

    @classmethod
    def read(cls, name: str) -> Self | None:
        found = _LABEL.fullmatch(name)
        return cls(int(found[1]), int(found[2]), found[3], int(found[4]), found[5]) if found else None

    def __str__(self) -> str:
        return f"v{self.version}-{self.created_ns}-{self.id}-{self.size}-{self.paths_digest}"


class Item(NamedTuple):
    """A file, a symbolic link or a folder, as it was."""

    path: str  # with no link among its folders
    mode: int  # with the kind of file, as in `st_mode`
    size: int
    modified_ns: int
    owner: int
    group: int
    device: int
    inode: int
    link_target: str = ""


class Cause(NamedTuple):
    """The action for which a copy is kept."""

    action: str  # with its secrets masked
    session_id: str = ""
    guard_id: str = ""


class Copy(NamedTuple):
    """What a person is shown of a copy."""

    id: str
    created: float
    action: str
    session_id: str
    guard_id: str
    files: int
    bytes: int
    paths: list[str]  # the first few

    @property
    def time(self) -> str:
        return datetime.fromtimestamp(self.created).astimezone().isoformat(" ", "seconds")

    def line(self) -> str:
        more = f" and {self.files - len(self.paths):,} more" if self.files > len(self.paths) else ""
        action = wording.one_line(self.action, _LISTED_ACTION_CHARS)
        return printable(f"{self.id}  {self.time[:19]}  {action}  ({', '.join(self.paths)}{more})")


def content_name(position: int) -> str:
    return f"part-{position // _FILES_IN_A_PART}/{position}"


def make_parts(folder: Path, items: int) -> None:
    for first in range(0, items, _FILES_IN_A_PART):
        (folder / content_name(first)).parent.mkdir(0o700)


def write_manifest(folder: Path, copy: Copy, items: Sequence[Item]) -> None:
    """Two lines, so that a listing reads only the short first one."""
    lines = entries.encode(copy._asdict(), FORMAT_VERSION), json.dumps(items, check_circular=False).encode()
    with open(os.open(folder / _MANIFEST, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(b"\n".join(lines) + b"\n")


def read_copy(folder: Path) -> Copy:
    try:
        with open(folder / _MANIFEST, "rb") as file:
            return Copy(**entries.decode(file.readline(), FORMAT_VERSION))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise _damaged(folder, error) from None


def read_items(folder: Path) -> list[Item]:
    read_copy(folder)  # checks the version
    try:
        rows: list[list[Any]] = json.loads((folder / _MANIFEST).read_bytes().partition(b"\n")[2])
        return [Item(*row) for row in rows]
    except (OSError, ValueError, TypeError) as error:
        raise _damaged(folder, error) from None


def _damaged(folder: Path, error: Exception) -> StoreError:
    return StoreError(f"the copy in {folder} is damaged: {error}")
