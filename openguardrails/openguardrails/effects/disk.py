"""The only part of the analysis that looks at the disk. It reads, within limits, and caches nothing."""

import os
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice

from openguardrails._util.globs import is_glob
from openguardrails.contract import limits


class TooLarge(Exception):
    """There is more here than we will look through."""


def real_path(path: str) -> str:
    """The path with its symbolic links followed."""
    if path.startswith(("/dev/std", "/dev/fd/", "/dev/null", "/proc/self/fd")) or len(path) > 4096:
        return path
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
    paths = [""]
    for step in pattern.split("/")[1:]:
        if not is_glob(step):
            paths = [f"{path}/{step}" for path in paths]
            continue
        found = []
        for path in paths:
            try:
                names = os.listdir(path or "/")
            except OSError:
                continue
            budget[0] -= len(names)
            if budget[0] < 0:
                raise TooLarge
            visible = names if step.startswith(".") else (name for name in names if name[0] != ".")
            found += [f"{path}/{name}" for name in visible if fnmatchcase(name, step.replace("[^", "[!"))]
        paths = found
    return sorted(path for path in paths if os.path.lexists(path))


def script_text(path: str) -> str | None:
    """The text of a script, or None for a missing file or a compiled program. Raises TooLarge."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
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
        return os.stat(path).st_mtime
    except OSError:
        return None


def files_under(folder: str, most: int) -> Iterator[str]:
    """Paths below a folder, nearest first. Raises TooLarge after `most`."""
    pending = deque([folder])
    while pending:
        try:
            with os.scandir(pending.popleft()) as scan:
                entries = list(islice(scan, most + 1))
        except OSError:
            continue
        for entry in entries:
            if (most := most - 1) < 0:
                raise TooLarge
            yield entry.path
            if entry.is_dir(follow_symlinks=False) and entry.name not in (".git", "node_modules"):
                pending.append(entry.path)


def members(path: str) -> list[str]:
    """The first names in a folder, a zip file or a tar file."""
    import tarfile
    import zipfile

    names: list[str] = []
    with suppress(TooLarge, OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
        if os.path.isdir(path):
            names.extend(found[len(path) + 1 :] for found in files_under(path, limits.LISTED_MEMBERS))
        elif os.path.isfile(path) and os.path.getsize(path) <= limits.LISTED_ARCHIVE_BYTES:
            with zipfile.ZipFile(path) if zipfile.is_zipfile(path) else tarfile.open(path) as archive:
                listing = (
                    archive.namelist() if isinstance(archive, zipfile.ZipFile) else (m.name for m in archive)
                )
                names.extend(islice(listing, limits.LISTED_MEMBERS))
    return names
