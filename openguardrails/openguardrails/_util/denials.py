"""A list of denied paths in which `!entry` is an exception. The last entry that matches decides."""

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

from openguardrails._util.globs import literal_start, matches, within

Anchor = Callable[[str], str]
"""Makes a path or a glob absolute."""


def is_exception(entry: str) -> bool:
    return entry.startswith("!")


def as_written(entry: str, anchor: Anchor) -> set[str]:
    """The spellings of an entry that permits something.

    Only the links that lead to the starting folder or the home are followed. Any other could have been
    planted to stretch the permission.
    """
    path = anchor(entry)
    starts = [start for start in map(anchor, (".", "~")) if start != "/" and within(path, start)]
    return {path, *(os.path.realpath(start) + path[len(start) :] for start in starts)}


class Line(NamedTuple):
    pattern: str  # absolute, and also covers what lies below a match
    denies: bool
    hint: str  # text that every match holds, which is far cheaper to look for

    def matches(self, path: str) -> bool:
        return self.hint in path and matches(self.pattern, path, or_below=True)

    @property
    def folder(self) -> str:
        """The deepest path that holds every match."""
        start = literal_start(self.pattern)
        return start if start == self.pattern else start.rpartition("/")[0] or "/"


class DenyList(NamedTuple):
    lines: tuple[Line, ...]

    @classmethod
    def of(cls, entries: Iterable[str], anchor: Anchor) -> Self:
        lines = []
        for entry in entries:
            text, denies = entry.removeprefix("!").strip().removesuffix("/**"), not is_exception(entry)
            patterns = {anchor(text), os.path.realpath(anchor(text))} if denies else as_written(text, anchor)
            lines += [Line(pattern, denies, _longest_literal(pattern)) for pattern in sorted(patterns)]
        return cls(tuple(lines))

    def covers(self, path: str) -> bool:
        return self._last_word(path) is True

    def spares(self, path: str) -> bool:
        """Whether an exception has the last word on the path."""
        return self._last_word(path) is False

    def near(self, folder: str) -> list[Line]:
        """The denials that could match something in the folder."""
        denials = (line for line in self.lines if line.denies)
        return [line for line in denials if within(line.folder, folder) or within(folder, line.folder)]

    def _last_word(self, path: str) -> bool | None:
        for line in reversed(self.lines):
            if line.matches(path):
                return line.denies
        return None


def _longest_literal(pattern: str) -> str:
    return max(re.split(r"\[.*\]|\*\*/|[*?]", pattern), key=len)
