"""The only part of the analysis that looks at the disk. It reads within limits, and keeps nothing after an action."""

import os
import re
import shutil
import stat
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import translate
from functools import wraps
from hashlib import file_digest
from itertools import groupby, islice
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from openguardrails._util.archives import member_names
from openguardrails._util.globs import is_glob
from openguardrails._util.private_tmp import PrivateTmp
from openguardrails.contract import limits

T = TypeVar("T")


class TooLarge(Exception):
    """There is more here than we will look through."""


class Extent(NamedTuple):
    """How much of a folder or an archive to list."""

    members: int
    unpacked_bytes: int  # of a compressed tar file, which has to be unpacked to be listed


_QUICK_LISTING = Extent(members=20_000, unpacked_bytes=16 * limits.MB)
ORDINARY_LISTING = Extent(members=20_000, unpacked_bytes=64 * limits.MB)
THOROUGH_LISTING = Extent(members=200_000, unpacked_bytes=512 * limits.MB)
"""For a destination that holds the guard's files or a home's settings, or is under a deny list."""


EntryKind = Literal["file", "folder", ""]
"""A link is neither. The kind is also empty where nobody has looked."""
_KINDS: dict[int, EntryKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}


class Entries(NamedTuple):
    """Neighbours of one kind in one folder, so that many files can be dealt with together."""

    folder: str  # empty for the root
    names: list[str]
    kind: EntryKind = ""

    @classmethod
    def of(cls, path: str) -> "Entries":
        folder, _, name = path.rpartition("/")
        return cls(folder, [name])

    def paths(self) -> list[str]:
        start = f"{self.folder}/"
        return [start + name for name in self.names]

    def resolved(self) -> "Entries":
        """With the links among their folders followed."""
        return Entries(real_path(self.folder or "/").rstrip("/"), self.names, self.kind)

    def looked_at(self) -> list["Entries"]:
        """Those that exist, with their kinds."""
        if self.kind:
            return [self]
        found = ((name, status(f"{self.folder}/{name}")) for name in self.names)
        return [
            Entries(self.folder, [name], _KINDS.get(stat.S_IFMT(s.st_mode), "")) for name, s in found if s
        ]


Shortlist = Callable[[Sequence[str]], Iterable[str]]
"""Picks those of a folder's names that may be of interest."""


class Skips(Protocol):
    def __call__(self, path: str, *, is_folder: bool) -> bool: ...


class OneLook:
    """Inside `with OneLook():`, this thread lists each folder, follows each link and reads each script once.

    Judging an action comes back to the same paths several times.
    """

    def __init__(self) -> None:
        self.listed: dict[str, tuple[list[Entries], int]] = {}
        self.without_links: set[str] = set()
        self.answers: dict[tuple[object, str], Any] = {}

    def __enter__(self) -> None:
        _thread.look = _thread.look or self

    def __exit__(self, *_: object) -> None:
        if _thread.look is self:
            _thread.look = None


class _Thread(threading.local):
    look: OneLook | None = None


_thread = _Thread()
_tmp: PrivateTmp | None = None


def _once_in_a_look(ask: Callable[[str], T]) -> Callable[[str], T]:
    @wraps(ask)
    def remembered(path: str) -> T:
        answers: dict[tuple[object, str], T] = _thread.look.answers if _thread.look else {}
        if (ask, path) not in answers:
            answers[ask, path] = ask(path)
        return answers[ask, path]

    return remembered


def see_tmp_as(tmp: PrivateTmp | None) -> None:
    """From now on, read /tmp as the sandbox that runs this process's commands has it."""
    global _tmp
    _tmp = tmp


def stored(path: str, *, follows_link: bool = True) -> str:
    """The path by which this process reaches what a command calls `path`."""
    if (tmp := _tmp) is None or path[:1] != "/" or path.startswith(("/dev/", "/proc/")) or len(path) > 4096:
        return path
    if not (tmp.holds(path) or "/.." in path or _has_link(path)):
        return path
    folder, name = (path, "") if follows_link else os.path.split(path)
    real = tmp.real(folder)
    return tmp.stored(os.path.join(real, name) if name else real)


@_once_in_a_look
def real_path(path: str) -> str:
    """The path with its symbolic links followed."""
    if path.startswith(("/dev/std", "/dev/fd/", "/dev/null", "/proc/self/fd")) or len(path) > 4096:
        return path
    if tmp := _tmp:
        return tmp.real(path) if "/.." in path or tmp.holds(path) or _has_link(path) else path
    return os.path.realpath(path) if "/.." in path or _has_link(path) else path


def resolved(path: str) -> str:
    """With the links among its folders followed, but not the last one."""
    folder, name = os.path.split(path)
    return os.path.join(real_path(folder), name)


def _has_link(path: str) -> bool:
    """Much cheaper than resolving the path, and most paths have none."""
    known, unknown = (_thread.look or OneLook()).without_links, []
    while path and path not in known:
        unknown.append(path)
        path = path.rpartition("/")[0]
    try:
        for path in reversed(unknown):
            if stat.S_ISLNK(os.lstat(path).st_mode):
                return True
            known.add(path)
    except OSError:  # nor is anything below it
        known.update(unknown)
    return False


def expand(pattern: str, budget: list[int]) -> list[str]:
    """The files that an absolute glob names. Raises TooLarge when the budget of entries runs out."""
    return [path for entries in matching(pattern, budget) for path in entries.paths()]


def matching(pattern: str, budget: list[int]) -> list[Entries]:
    """As `expand`, folder by folder."""
    *steps, last = pattern.split("/")[1:] or [""]
    folders = [""]
    for step in steps:
        if is_glob(step):
            found = _matching_in(folders, step, budget)
            folders = [path for entries in found if entries.kind != "file" for path in entries.paths()]
        else:
            folders = [f"{folder}/{step}" for folder in folders]
    folders.sort(key=lambda folder: f"{folder}/")
    if is_glob(last):
        return _matching_in(folders, last, budget)
    return [Entries(folder, [last]) for folder in folders if exists(f"{folder}/{last}")]


def _matching_in(folders: list[str], step: str, budget: list[int]) -> list[Entries]:
    visible = "" if step.startswith(".") else r"(?!\.)"
    matches = re.compile(visible + translate(step.replace("[^", "[!"))).match
    found, answers = [], (_thread.look or OneLook()).answers
    for folder in folders:
        listed = list(entries_in(folder, budget))
        if (step, folder) not in answers:
            chosen = (Entries(folder, list(filter(matches, names)), kind) for _, names, kind in listed)
            answers[step, folder] = [entries for entries in chosen if entries.names]
        found += answers[step, folder]
    return found


def entries_in(folder: str, budget: list[int]) -> Iterator[Entries]:
    """In the order of their names. Raises TooLarge after the last that the budget of entries allows."""
    listed, most = (_thread.look or OneLook()).listed, max(budget[0], 0)
    entries, count = listed.get(folder, ([], most + 1))
    if count > most:
        found = _scan(folder or "/", most)
        if _tmp and folder == "/tmp":  # it has the entries of two folders
            found = list({entry.name: entry for entry in found + _scan(_tmp.folder, most)}.values())
        entries, count = _sorted_by_name(folder, found[:most]), len(found)
        if count <= most:
            listed[folder] = entries, count
    budget[0] -= count
    yield from entries
    if count > most:
        raise TooLarge


def _scan(folder: str, most: int) -> list[os.DirEntry[str]]:
    """One more than `most`, if there are more."""
    try:
        with os.scandir(stored(folder)) as scan:
            return list(islice(scan, max(most, 0) + 1))
    except OSError:
        return []


def _sorted_by_name(folder: str, found: list[os.DirEntry[str]]) -> list[Entries]:
    kinds: dict[str, EntryKind] = {
        entry.name: "folder" if entry.is_dir(follow_symlinks=False) else ""
        for entry in found
        if not entry.is_file(follow_symlinks=False)
    }
    runs = groupby(sorted([entry.name for entry in found]), kinds.get)
    return [Entries(folder, list(names), "file" if kind is None else kind) for kind, names in runs]


@_once_in_a_look
def script_text(path: str) -> str | None:
    """The text of a script, or None for a missing file or a compiled program. Raises TooLarge."""
    try:
        with open(os.open(stored(path), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return None
            start = file.read(80)
            if b"\0" in start.partition(b"\n")[0]:  # bash's own test for a binary
                return None
            data = start + file.read(limits.SCRIPT_BYTES)
    except OSError:
        return None
    if len(data) > limits.SCRIPT_BYTES:
        raise TooLarge
    return data.decode("utf-8-sig", errors="replace")


def modified(path: str) -> float | None:
    """When the file last changed, or None if it doesn't exist."""
    try:
        return os.stat(stored(path)).st_mtime
    except OSError:
        return None


def exists(path: str) -> bool:
    return os.path.lexists(stored(path, follows_link=False))


def is_folder(path: str) -> bool:
    return os.path.isdir(stored(path))


def is_real_folder(path: str) -> bool:
    """And not a link to one."""
    found = status(path)
    return found is not None and stat.S_ISDIR(found.st_mode)


def is_file(path: str) -> bool:
    return os.path.isfile(stored(path))


def status(path: str) -> os.stat_result | None:
    """Of a link itself, and not of what it names. None if nothing is there."""
    try:
        return os.lstat(stored(path, follows_link=False))
    except (OSError, ValueError):
        return None


def start_of(path: str, size: int) -> bytes:
    """The first bytes of an ordinary file, or none."""
    try:
        with open(os.open(stored(path), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(size) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else b""
    except OSError:
        return b""


def sha256_of(path: str) -> str:
    """Empty unless it is an ordinary file that can be read."""
    try:
        with open(os.open(stored(path), os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
            is_ordinary = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return file_digest(file, "sha256").hexdigest() if is_ordinary else ""
    except OSError:
        return ""


def are_alike(one: str, other: str) -> bool:
    """Whether two files are known to hold the same. Large ones are told by their size and time."""
    first, second = status(one), status(other)
    if not (first and second and first.st_size == second.st_size):
        return False
    if first.st_size > limits.BASE_BYTES:
        return first.st_mtime_ns == second.st_mtime_ns
    content = start_of(one, first.st_size)
    return len(content) == first.st_size and content == start_of(other, first.st_size)


def names_in(folder: str, most: int) -> list[str]:
    """A folder's own entries. Raises TooLarge after `most`."""
    names = [entry.name for entry in _scan(folder, most)]
    if len(names) > most:
        raise TooLarge
    return names


def is_installed(program: str) -> bool:
    return shutil.which(program) is not None


def walk(
    folder: str,
    budget: list[int],
    skips: Skips,
    *,
    follows_links: bool = False,
    files: Shortlist | None = None,
) -> Iterator[str]:
    """Paths below a folder, nearest first. Raises TooLarge when the budget of entries runs out.

    With `files`, the plain files that it doesn't pick are left out.
    """
    pending, followed = deque([folder]), set()
    while pending:
        for above, names, kind in entries_in(pending.popleft().rstrip("/"), budget):
            for name in files(names) if files and kind == "file" else names:
                if skips(path := f"{above}/{name}", is_folder=kind == "folder"):
                    continue
                yield path
                if kind == "folder":
                    pending.append(path)
                elif (
                    follows_links and not kind and (real := real_path(path)) != path and real not in followed
                ):
                    followed.add(real)
                    pending.append(real)
                    yield real


def files_under(folder: str, most: int) -> Iterator[str]:
    """Paths below a folder, but not inside `.git` or `node_modules`. Raises TooLarge after `most`."""

    def is_inside(path: str, *, is_folder: bool) -> bool:
        parent = path.rpartition("/")[0]
        return parent != folder and parent.endswith(("/.git", "/node_modules"))

    return walk(folder, [most], is_inside)


def listing(path: str, extent: Extent) -> tuple[list[str], bool]:
    """The names in a folder, a zip file or a tar file, and whether those are all."""
    names: list[str] = []
    try:
        for name in _names(stored(path), extent):
            if len(names) == extent.members:
                raise TooLarge
            names.append(name)
    except Exception:  # too large, damaged or in another format: each unpacker has errors of its own
        return names, False
    return names, True


@_once_in_a_look
def first_members(archive: str) -> list[str]:
    return listing(archive, _QUICK_LISTING)[0]


def _names(path: str, extent: Extent) -> Iterator[str]:
    if os.path.isdir(path):
        yield from (found[len(path) :].lstrip("/") for found in files_under(path, extent.members))
    elif os.path.isfile(path):
        yield from member_names(path, extent.unpacked_bytes)
