"""The only part of the analysis that looks at the disk. It reads, within limits, and caches nothing."""

import os
import re
import shutil
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from fnmatch import translate
from itertools import groupby, islice
from typing import NamedTuple, Protocol

from openguardrails._util.globs import is_glob
from openguardrails._util.private_tmp import PrivateTmp
from openguardrails.contract import limits

_WORTH_A_LISTING = 8  # names in one folder


class TooLarge(Exception):
    """There is more here than we will look through."""


class Extent(NamedTuple):
    """How much of a folder or an archive to list."""

    members: int
    unpacked_bytes: int  # of a compressed tar file, which has to be unpacked to be listed


class Skips(Protocol):
    def __call__(self, path: str, *, is_folder: bool) -> bool: ...


_tmp: PrivateTmp | None = None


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


def real_path(path: str) -> str:
    """The path with its symbolic links followed."""
    if path.startswith(("/dev/std", "/dev/fd/", "/dev/null", "/proc/self/fd")) or len(path) > 4096:
        return path
    if tmp := _tmp:
        return tmp.real(path) if "/.." in path or tmp.holds(path) or _has_link(path) else path
    return os.path.realpath(path) if "/.." in path or _has_link(path) else path


def _has_link(path: str) -> bool:
    """Much cheaper than resolving the path, and most paths have none."""
    end = 0
    try:
        while (end := path.find("/", end + 1)) > 0:
            if stat.S_ISLNK(os.lstat(path[:end]).st_mode):
                return True
        return stat.S_ISLNK(os.lstat(path).st_mode)
    except OSError:
        return False


def expand(pattern: str, budget: list[int]) -> list[str]:
    """The files that an absolute glob names. Raises TooLarge when the budget of entries runs out."""
    paths, step = [""], ""
    for step in pattern.split("/")[1:]:
        if not is_glob(step):
            paths = [f"{path}/{step}" for path in paths]
            continue
        found, matches = [], re.compile(translate(step.replace("[^", "[!"))).match
        for path in paths:
            if budget[0] < 0:
                raise TooLarge
            try:
                names = _names_in_both(path or "/")
            except OSError:
                continue
            budget[0] -= len(names)
            if budget[0] < 0:
                raise TooLarge
            visible = names if step.startswith(".") else (name for name in names if name[0] != ".")
            found += [f"{path}/{name}" for name in filter(matches, visible)]
        paths = found
    return sorted(paths if is_glob(step) else filter(exists, paths))


def real_paths(paths: Iterable[str], *, follows_last_link: bool = True) -> Iterator[str]:
    """As `real_path` for each. Neighbours in one folder share the work."""
    for folder, group in groupby(paths, lambda path: path.rpartition("/")[0] or "/"):
        neighbours = list(group)
        if follows_last_link and len(neighbours) < _WORTH_A_LISTING:
            yield from map(real_path, neighbours)
            continue
        real = os.path.join(real_path(folder), "")
        plain = _not_links_in(real) if follows_last_link else None
        for path in neighbours:
            name = path.rpartition("/")[2]
            yield real + name if plain is None or name in plain else real_path(path)


def _not_links_in(folder: str) -> set[str]:
    if _tmp and folder == "/tmp/":  # it has the entries of two folders
        return set()
    try:
        with os.scandir(stored(folder)) as scan:
            return {entry.name for entry in islice(scan, limits.GLOB_ENTRIES) if not entry.is_symlink()}
    except OSError:
        return set()


def _names_in_both(folder: str) -> list[str]:
    names = os.listdir(stored(folder))
    return list({*names, *os.listdir(_tmp.folder)}) if _tmp and folder == "/tmp" else names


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
    try:
        with os.scandir(stored(folder)) as scan:
            names = [entry.name for entry in islice(scan, max(most, 0) + 1)]
    except OSError:
        return []
    if len(names) > most:
        raise TooLarge
    return names


def is_installed(program: str) -> bool:
    return shutil.which(program) is not None


def walk(folder: str, budget: list[int], skips: Skips, *, follows_links: bool = False) -> Iterator[str]:
    """Paths below a folder, nearest first. Raises TooLarge when the budget of entries runs out."""
    pending, followed = deque([folder]), set()
    while pending:
        try:
            with os.scandir(stored(above := pending.popleft())) as scan:
                entries = list(islice(scan, max(budget[0], 0) + 1))
        except OSError:
            continue
        start = os.path.join(above, "")
        for entry in entries:
            budget[0] -= 1
            if budget[0] < 0:
                raise TooLarge
            is_folder = entry.is_dir(follow_symlinks=False)
            path = start + entry.name
            if skips(path, is_folder=is_folder):
                continue
            yield path
            if is_folder:
                pending.append(path)
            elif follows_links and entry.is_symlink() and (real := real_path(path)) not in followed:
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


def _names(path: str, extent: Extent) -> Iterator[str]:
    import tarfile
    import zipfile

    if os.path.isdir(path):
        yield from (found[len(path) :].lstrip("/") for found in files_under(path, extent.members))
    elif os.path.isfile(path) and tarfile.is_tarfile(path):  # first, since a tar file may end in a zip file
        with open(path, "rb") as file, tarfile.open(fileobj=file) as archive:
            for member in archive:
                yield member.name
                if archive.fileobj is not file and archive.offset > extent.unpacked_bytes:
                    raise TooLarge
    elif os.path.isfile(path):
        with zipfile.ZipFile(path) as zipped:
            yield from zipped.namelist()
