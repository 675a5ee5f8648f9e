"""Which paths on this disk a delete or a write reaches."""

import posixpath
import re
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from openguardrails._util.globs import is_glob, literal_start, matches
from openguardrails.contract import limits
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.effects import disk
from openguardrails.effects.losses import find_tests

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


def reach_of(target: str, effect: Effect, effects: Sequence[Effect], budget: list[int]) -> Reach:
    """Whatever is unknown in a name may be anything. Raises TooLarge."""
    pattern, recursive = _UNKNOWN.sub("*", target), effect.recursive and effect.kind == "delete"
    if "**" in pattern:
        find = find_tests.command_behind(effect, effects)
        return _search(pattern, effect, find, is_everything=folder_of(target) != target)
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


def _search(pattern: str, effect: Effect, find: Sequence[str], *, is_everything: bool) -> Reach:
    """What `find` and its like would pick."""
    start = literal_start(pattern).rpartition("/")[0] or "/"
    if not disk.is_folder(start):
        return Reach()
    real, tests = disk.real_path(start), find_tests.tests_of(find)
    fold = str.lower if "-iname" in find or "-ipath" in find else str
    rest = fold(pattern[len(start) :])
    depths = [word for option, word in pairwise(find) if option == "-maxdepth"]
    depth = int(depths[0]) if depths and re.fullmatch("[0-9]{1,3}", depths[0]) else limits.LOST_ENTRIES
    roots = list(takewhile(lambda word: word[:1] not in "-!(", find[1:])) or ["."]
    takes_folders = (
        effect.recursive and effect.kind == "delete" and find is not effect.argv
    )  # unlike `-delete`

    def is_picked(below: str) -> bool:
        return below.count("/") <= depth and any(
            all(test(real + below, root.rstrip("/") + below) for test in tests) for root in roots
        )

    def is_wanted(path: str) -> bool:
        below = path[len(real) :]
        if not matches(rest, fold(below), or_below=takes_folders or "-path" in find):
            return False
        while takes_folders and below and not is_picked(below):
            below = below.rpartition("/")[0]
        return is_picked(below)

    return Reach([real], is_wanted, is_a_folder=is_everything and effect.kind == "delete")
