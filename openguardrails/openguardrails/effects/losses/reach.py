"""Which paths on this disk a delete or a write reaches."""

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
_UNKNOWN = re.compile(f"(?:(?<=/)[!@+?])?{UNKNOWN_PART}")  # or an extended glob of bash, such as `!(src)`


class Reach(NamedTuple):
    entries: Sequence[disk.Entries] = ()  # each exists, and has no link among its folders
    wanted: Callable[[str], bool] | None = None  # which of the files below them; None for all
    is_a_folder: bool = False  # a folder goes, or all that is in it


def folder_of(target: str) -> str:
    """`folder/*` is as good as the folder."""
    return _EVERYTHING_IN.sub("", target) or "/"


def reach_of(target: str, effect: Effect, effects: Sequence[Effect], budget: list[int]) -> Reach:
    """Whatever is unknown in a name may be anything. Raises TooLarge."""
    if effect.script:  # it often joins several unknown values, which would read as a search of every folder
        target = re.sub(f"{UNKNOWN_PART}+", UNKNOWN_PART, target)
    pattern, recursive = _UNKNOWN.sub("*", target), effect.recursive and effect.kind == "delete"
    if "**" in pattern:
        find = find_tests.command_behind(effect, effects)
        return _search(pattern, effect, find, is_everything=folder_of(target) != target)
    found = [disk.Entries.of(target)] if disk.exists(target) else []
    if is_glob(pattern):
        found += disk.matching(pattern, budget)
    found = [known for entries in found for known in entries.resolved().looked_at()]
    reached = [entries for entries in found if recursive or entries.kind != "folder"]
    has_folders = any(entries.kind == "folder" for entries in reached)
    is_emptied = effect.kind == "delete" and folder_of(target) != target
    return Reach(reached, is_a_folder=is_emptied or has_folders)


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
    # `-exec rm -r` takes whole folders, and `-delete` doesn't.
    takes_folders = effect.recursive and effect.kind == "delete" and find is not effect.argv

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

    return Reach([disk.Entries.of(real)], is_wanted, is_a_folder=is_everything and effect.kind == "delete")
