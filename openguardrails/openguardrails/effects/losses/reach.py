"""Which paths on this disk a delete or a write reaches."""

import posixpath
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from openguardrails._util.globs import is_glob, literal_start, matches
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.effects import disk

_EVERYTHING_IN = re.compile(r"(?:/(?:\*\*|\*|\.\*|\.\[[!^]\.\]\*|\.\?\?\*|\*\.\*)){1,8}$")
_UNKNOWN = re.compile(f"(?:(?<=/)[!@+?])?{UNKNOWN_PART}")  # or one of bash's extended globs, such as `!(src)`


class Reach(NamedTuple):
    paths: Sequence[str] = ()  # each exists, and has no link among its folders
    wanted: Callable[[str], bool] | None = None  # which of the files below them; None for all
    is_a_folder: bool = False  # a folder goes, or all that is in it


def folder_of(target: str) -> str:
    """`folder/*` is as good as the folder."""
    return _EVERYTHING_IN.sub("", target) or "/"


def resolved(path: str) -> str:
    """With the links among its folders followed."""
    folder, name = posixpath.split(path)
    return posixpath.join(disk.real_path(folder), name)


def reach_of(target: str, effect: Effect, budget: list[int]) -> Reach:
    """Whatever is unknown in a name may be anything. Raises TooLarge."""
    pattern, recursive = _UNKNOWN.sub("*", target), effect.recursive and effect.kind == "delete"
    if "**" in pattern:
        return _search(pattern, effect, is_everything=folder_of(target) != target)
    paths = [target] if disk.exists(target) else []
    if is_glob(pattern):
        paths += disk.expand(pattern, budget)
    real = {folder: disk.real_path(folder) for folder in set(map(posixpath.dirname, paths))}
    paths = [
        posixpath.join(real[folder], name) for folder, name in map(posixpath.split, dict.fromkeys(paths))
    ]
    folders = set(filter(disk.is_real_folder, paths))
    reached = [path for path in paths if recursive or path not in folders]
    is_emptied = effect.kind == "delete" and folder_of(target) != target
    return Reach(reached, is_a_folder=is_emptied or (recursive and bool(folders)))


def _search(pattern: str, effect: Effect, *, is_everything: bool) -> Reach:
    """What `find` and its like would pick. Tests that we don't follow only make it fewer."""
    start = literal_start(pattern).rpartition("/")[0] or "/"
    if not disk.is_folder(start):
        return Reach()
    real, tests = disk.real_path(start), effect.argv if effect.argv[:1] == ("find",) else ()
    if any(word in tests for word in ("-o", "-or", "!", "-not")):
        tests = tuple(word for word in tests if word != "-empty")
    fold = str.lower if "-iname" in tests or "-ipath" in tests else str
    rest = fold(pattern[len(start) :])
    depths = [word for option, word in pairwise(tests) if option == "-maxdepth"]
    depth = int(depths[0]) if depths and re.fullmatch("[0-9]{1,3}", depths[0]) else None
    takes_folders = (
        effect.recursive and effect.kind == "delete" and not tests
    )  # `-delete` takes only empty ones

    def is_wanted(path: str) -> bool:
        below = path[len(real) :]
        if "-empty" in tests or (depth is not None and below.count("/") > depth):
            return False
        return matches(rest, fold(below), or_below=takes_folders or "-path" in tests)

    return Reach([real], is_wanted, is_a_folder=is_everything and effect.kind == "delete")
