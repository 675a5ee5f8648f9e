"""Recognise the Makefiles that CMake and automake write, and find what a person wrote in them.

Each is known by its generator's own first line together with the files that the generator leaves beside it.
"""

import posixpath
import re
from typing import NamedTuple

from openguardrails.effects import disk, scripts
from openguardrails.effects.machine import Machine

_START_BYTES = 256 * 1024  # automake sets `srcdir` after its other settings
_CMAKE = "# CMAKE generated file: DO NOT EDIT!"
_AUTOMAKE = re.compile(r"# (\S+)\.in generated (?:automatically )?by automake ")
_SOURCE_FOLDER = re.compile(r"^srcdir = (.+)", re.MULTILINE)
_IMPLIED_GOALS = {
    "check": "all",
    "install": "all install-exec install-data",
    "clean": "mostlyclean",
    "distclean": "clean mostlyclean",
    "maintainer-clean": "distclean clean mostlyclean",
}


class Source(NamedTuple):
    """A file that holds rules which a person wrote, and the goals to make from it."""

    path: str
    goals: list[str]
    variables: dict[str, str]


def sources_of(machine: Machine, path: str, goals: list[str]) -> list[Source] | None:
    """What to read in place of a generated Makefile, or None if it isn't one."""
    if path in machine.files or not scripts.may_read(machine, path):
        return None
    start = _start_of(path)
    if start.startswith(_CMAKE) and scripts.nearest(machine, "CMakeCache.txt"):
        return _custom_targets(machine, goals)
    header, folder = _AUTOMAKE.match(start), _SOURCE_FOLDER.search(start)
    if not (header and folder and scripts.nearest(machine, "config.status")):
        return None
    goals = [name for goal in goals or ["all"] for name in (goal, *_IMPLIED_GOALS.get(goal, "").split())]
    extensions = [goal + suffix for goal in goals for suffix in ("", "-local", "-hook")]
    source = machine.absolute(posixpath.join(folder[1].strip(), f"{header[1]}.am"))
    return [Source(source, extensions, {"srcdir": folder[1].strip(), "builddir": "."})]


def _custom_targets(machine: Machine, goals: list[str]) -> list[Source]:
    """The commands of `add_custom_target`, which CMake copies into a rule named after the target."""
    sources = []
    for goal in goals:
        for path in scripts.existing(machine, f"CMakeFiles/{goal}.dir/build.make"):
            if f"\nCMakeFiles/{goal}:" in _start_of(path):
                sources.append(Source(path, [f"CMakeFiles/{goal}"], {}))
    return sources


def _start_of(path: str) -> str:
    return disk.start_of(path, _START_BYTES).decode(errors="replace")
