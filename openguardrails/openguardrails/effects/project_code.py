"""Read the project's own modules that a command loads, as far as an allowance goes.

A project may be of any size, so running out is no reason to ask. The files that matter most may read on
after the others must stop.
"""

from enum import IntEnum
from typing import NamedTuple
from weakref import WeakKeyDictionary

from openguardrails.contract import limits
from openguardrails.contract.effects import Effect
from openguardrails.effects import disk, scripts
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, clean, shown

TEMPORARY = f"/tmp/tmp{UNKNOWN}"  # what `tempfile` or `tmp_path` makes

_CLOCK_SLACK = 0.05  # a file's time comes from a coarser clock than the session's
_INSTALLED = ("/site-packages/", "/dist-packages/", "/node_modules/")
_ON_PATHS = frozenset({"read", "write", "delete", "permit", "open"})


class Rank(IntEnum):
    """How many shares of the allowance may be gone before code of this rank is left unread."""

    DISTANT = 1
    CLOSE = 2  # written in this session, or imported by what the command names
    NAMED = 3

    def below(self) -> "Rank":
        return Rank(max(self - 1, Rank.DISTANT))


class Selection(NamedTuple):
    """Tests that a command runs."""

    path: str  # of their file
    rank: Rank
    names: tuple[str, ...] = ()  # of a class, a test or both; none stands for all


class Allowance:
    def __init__(self, steps_left: int) -> None:
        self.steps_at_start = steps_left
        self.paths: set[str] = set()
        self.chars = 0


_ALLOWANCES: WeakKeyDictionary[Machine, Allowance] = WeakKeyDictionary()


def _allowance(machine: Machine) -> Allowance:
    return _ALLOWANCES.setdefault(machine, Allowance(machine.steps_left))


def may_follow(machine: Machine, rank: Rank) -> bool:
    """Whether there are steps left for code of this rank."""
    spent = _allowance(machine).steps_at_start - machine.steps_left
    return spent < rank * limits.MODULE_STEPS and machine.steps_left > limits.MODULE_STEPS


def changed_at(machine: Machine, path: str) -> float | None:
    """When this session wrote the file, if it did."""
    if path in machine.files:
        return float("inf")
    changed = disk.modified(path) if scripts.reads_disk(machine) else None
    return changed if changed is not None and changed >= machine.context.started - _CLOCK_SLACK else None


def rank_of(machine: Machine, path: str, at_least: Rank) -> Rank:
    return at_least if changed_at(machine, path) is None else max(at_least, Rank.CLOSE)


def is_own(machine: Machine, path: str) -> bool:
    """Whether there is such a file, and no package manager installed it."""
    if path in machine.files:
        return True
    is_installed = any(folder in path for folder in _INSTALLED)
    return not is_installed and scripts.exists(machine, path) and scripts.may_read(machine, path)


def source(machine: Machine, path: str, rank: Rank) -> str | None:
    """A module's text, or None if it is left unread. Raises TooLarge only for one that the command names."""
    spent = _allowance(machine)
    if (written := machine.content(path)) is not None:
        spent.paths.add(path)
        return written
    has_room = len(spent.paths) < rank * limits.MODULE_FILES and spent.chars < rank * limits.MODULE_CHARS
    if not (has_room and may_follow(machine, rank)):
        return None
    try:
        text = disk.script_text(path)
    except disk.TooLarge:
        if rank is Rank.NAMED:
            raise
        return None
    if text is None or (len(text) > rank * limits.MODULE_CHARS and rank is not Rank.NAMED):
        return None
    spent.paths.add(path)
    spent.chars += len(text)
    with scripts.inside(machine, path):
        machine.emit("recipes", path, text=text)
    return clean(text)


def drop_routine_effects(machine: Machine, start: int) -> None:
    """Forget what the modules did since the effect at `start`, where any program does the same."""
    modules = _allowance(machine).paths
    machine.effects[start:] = [
        effect for effect in machine.effects[start:] if not (effect.script in modules and _is_routine(effect))
    ]


def _is_routine(effect: Effect) -> bool:
    """Loading settings, or acting in a fresh temporary folder or on a path that a caller or data supplies."""
    if effect.kind not in _ON_PATHS:
        return False
    if effect.target.startswith(shown(TEMPORARY)) or (effect.kind, effect.place) == ("read", "env"):
        return True
    return not effect.target.startswith("/") and (effect.kind, effect.place) != ("read", "credentials")
