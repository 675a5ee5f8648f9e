"""Would a recursive search print a line of a protected file? One such file must not stop every search."""

import os
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

import re2

from openguardrails.detectors import Effect, Places, compile_regex, disk, is_glob, limits, matches, within


def _root_of(search: Effect) -> str:
    return search.target.partition("/**/")[0] or "/"


def secret_files(search: Effect, places: Places) -> list[str]:
    """The credential stores under a search's folder, and the `.env` files at its top."""
    root = _root_of(search)
    stores = places.credential_stores() if within(places.home, root) else []
    if not search.recursive or is_glob(root):
        return stores
    return stores + [path for path in disk.expand(f"{root}/.env*", [sys.maxsize]) if places.of(path) == "env"]


def exposed(search: Effect, protected: Iterable[str]) -> str:
    """The first protected path or glob in which the search would find something, or an empty string."""
    root, names = _root_of(search), search.target.partition("/**/")[2]
    for entry in protected:
        try:
            for number, path in enumerate(_files(entry, root)):
                is_entered = search.recursive or "/." not in path[len(root) :]
                is_chosen = "{" in names or "/" in names or fnmatchcase(os.path.basename(path), names)
                if (
                    is_entered
                    and is_chosen
                    and (number >= limits.SEARCHED_FILES or _finds(search.pattern, path))
                ):
                    return path
        except disk.TooLarge:
            return entry
    return ""


def _files(entry: str, root: str) -> Iterator[str]:
    if is_glob(entry):
        start = entry[: min(entry.find(char) for char in "*?[" if char in entry)].rpartition("/")[0] or "/"
        if within(start, root) or within(root, start):
            found = disk.files_under(max(start, root, key=len), limits.GLOB_ENTRIES)
            yield from (path for path in found if matches(entry, path, or_below=True))
    elif within(entry, root):
        yield entry
        yield from disk.files_under(entry, limits.GLOB_ENTRIES)


def _finds(pattern: str, path: str) -> bool:
    text = disk.script_text(path)
    try:
        return bool(text) and bool(compile_regex(f"(?m){pattern}").search((text or "").encode()))
    except re2.error:  # another dialect, so we can't tell
        return True
