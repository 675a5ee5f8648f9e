"""Would a recursive search print a line of a protected file? One such file must not stop every search."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice

import re2

from openguardrails.detectors import (
    UNKNOWN_PART,
    DenyList,
    Effect,
    Places,
    Selection,
    compile_regex,
    disk,
    folders,
    is_glob,
    limits,
    search_tool_selection,
    selection_of,
    within,
)

_REPORTED_FILES = 20


class Search:
    """Its methods raise TooLarge when the budget of entries runs out."""

    def __init__(self, effect: Effect, budget: list[int]) -> None:
        folder, _, names = effect.target.partition("/**/")
        self.folder, self._names = folder or "/", names.replace(UNKNOWN_PART, "*")
        self._pattern, self._budget = effect.pattern, budget
        is_tool = len(effect.argv) == 1
        self.selection = (
            search_tool_selection(effect.argv[0], names) if is_tool else selection_of(effect.argv)
        )
        if effect.recursive and self.selection.skips_hidden:  # its files were named for it
            self.selection = Selection()

    def roots(self) -> set[str]:
        named = disk.expand(self.folder, self._budget) if is_glob(self.folder) else [self.folder]
        return {*named, *map(disk.real_path, named)}

    def below(self, path: str) -> Iterator[str]:
        return folders.reached(path, self.selection, self._budget, recursive=True)

    def printed(self, paths: Iterable[str], root: str) -> Iterator[str]:
        """Those of the files of which a line would be printed."""
        chosen = (path for path in paths if self._is_named(path) and self.selection.takes(path, root))
        for number, path in enumerate(path for path in chosen if not disk.is_folder(path)):
            if number >= limits.SEARCHED_FILES:
                raise disk.TooLarge
            if self._finds(path):
                yield path

    def _is_named(self, path: str) -> bool:
        names = self._names.rpartition("/")[2]
        return "{" in self._names or fnmatchcase(path.rpartition("/")[2].lower(), names.lower())

    def _finds(self, path: str) -> bool:
        try:
            text = disk.script_text(path)
            return bool(text) and bool(compile_regex(f"(?m){self._pattern}").search((text or "").encode()))
        except (re2.error, disk.TooLarge):  # another dialect or a huge file, so we can't tell
            return True


def printed_secrets(effect: Effect, places: Places, budget: list[int]) -> list[str]:
    """The credential stores and env files of which the search would print a line.

    In a tree too large to go through, only the nearest env files count. Asking would stop every search there.
    """
    found: dict[str, None] = {}
    with suppress(disk.TooLarge):
        for path in islice(_printed_secrets(Search(effect, budget), places, budget), _REPORTED_FILES):
            found[path] = None
    return list(found)


def _printed_secrets(search: Search, places: Places, budget: list[int]) -> Iterator[str]:
    for root in sorted(search.roots()):
        for store in places.credential_stores() if places.credentials_under(root) else ():
            if within(store, root):
                try:
                    yield from search.printed(search.below(store), root)
                except disk.TooLarge:
                    yield store
        if not search.selection.skips_hidden:
            files = folders.secret_files(root, search.selection, places, budget, recursive=True)
            yield from search.printed(
                (path for path, place in files if place != "key" and path != root), root
            )


def printed_denial(effect: Effect, denied: DenyList, budget: list[int]) -> str | None:
    """The first denied file of which the search would print a line. Raises TooLarge."""
    search = Search(effect, budget)
    for root in search.roots():
        starts = {max(line.folder, root, key=len) for line in denied.near(root)}
        for start in [root] if root in starts or search.selection.follows_links else starts:
            if path := next(search.printed(filter(denied.covers, search.below(start)), root), None):
                return path
    return None
