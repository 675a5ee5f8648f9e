"""Regexes that take linear time on any text."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import re2

_WORTH_A_PASS = 3  # names


@lru_cache(maxsize=1024)
def compile_regex(pattern: str, *, within_lines: bool = False) -> Any:
    """An RE2 pattern for UTF-8 bytes."""
    options = re2.Options()
    options.log_errors = False
    options.never_nl = within_lines
    return re2.compile(pattern.encode(), options)


def compile_set(patterns: Iterable[str]) -> Any:
    """Its `Match` gives the numbers of the patterns that are found in UTF-8 bytes, in one pass, or None."""
    found = re2.Set.SearchSet()
    for pattern in patterns:
        found.Add(pattern)
    found.Compile()
    return found


def shortlist(pattern: str, names: Sequence[str], start: str = "") -> Sequence[str]:
    """The names in which one of Python's regexes may find something, in any case. `start` goes before each.

    One pass over many names takes a fraction of the time of a search in each. Test those that are left.
    """
    if len(names) < _WORTH_A_PASS:
        return names
    lines = (start + f"\n{start}".join(names) + "\n").encode(errors="replace")
    if lines.count(b"\n") > len(names):
        return names
    search, left = _loosened(pattern).search, []
    at = number = 0
    while number < len(names) and (found := search(lines, at, len(lines) - 1)):
        number += lines.count(b"\n", at, found.end())
        left.append(names[number])
        at, number = lines.index(b"\n", found.end()) + 1, number + 1
    return left


@lru_cache(maxsize=32)
def _loosened(pattern: str) -> Any:
    """RE2 has no lookarounds, so they become optional. Its `\\w` and `\\d` know only ASCII, so they take more."""
    pattern = re.sub(r"\(\?<?[!=]", "(?:|", pattern)
    return compile_regex("(?im)" + re.sub(r"\\[wd]", r"\\S", pattern), within_lines=True)
