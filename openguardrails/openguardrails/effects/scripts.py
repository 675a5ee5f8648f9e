"""Find the code that a command runs: in a download, in what the action wrote, or on disk."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from openguardrails.contract import limits
from openguardrails.contract.effects import EffectKind
from openguardrails.contract.errors import LimitError
from openguardrails.effects import disk
from openguardrails.effects.machine import STANDARD_INPUT, Machine
from openguardrails.effects.marks import UNKNOWN, clean, is_known, without_marks

_OWN_DESCRIPTORS = re.compile(r"^/proc/[^/]+/fd/")
_REENTRIES = 2


def existing(machine: Machine, *names: str) -> list[str]:
    """Those of a project's files that there is something to read in."""
    on_disk = machine.reads_scripts and machine.places.local
    paths = [machine.absolute(name) for name in names] if on_disk or machine.files else []
    return [path for path in paths if path in machine.files or (on_disk and disk.modified(path) is not None)]


def run_unknown(machine: Machine, code: str, run: Callable[[str], object]) -> None:
    """Code that only exists at run time. If it is a file, `run` gets its text."""
    for origin in machine.marks.origins(code):
        if origin.kind in ("download", "decoded"):
            kind: EffectKind = "remote_shell" if origin.name.startswith("tcp://") else "run"
            machine.emit(kind, origin.name, data=machine.marks.mark(origin))
        elif origin.kind == "file":
            _run_from_disk(machine, origin.name, run, is_code=True)


def run_unknown_lines(machine: Machine, code: str, run: Callable[[str], object]) -> None:
    """A line that is wholly unknown is code from somewhere else."""
    if not is_known(code):
        unknown = [line for line in code.splitlines() if not without_marks(line).strip(" \t;")]
        run_unknown(machine, "".join(unknown), run)


def run_file(
    machine: Machine, path: str, run: Callable[[str], object], stdin: str = UNKNOWN, *, is_code: bool = True
) -> None:
    """Give `run` the text of a script: as this action wrote it, or else as it is on disk.

    A file such as a Makefile isn't code throughout, and may well be entered again from itmachine.
    """
    path = _OWN_DESCRIPTORS.sub("/dev/fd/", path)
    if path in STANDARD_INPUT or path.startswith("/dev/"):
        run(machine.read(path, stdin))
        return
    for target, _ in machine.touch("open", path, how="run") if without_marks(path) else ():
        known = machine.content(target)
        if machine.running.count(target) > (0 if is_code else _REENTRIES):
            continue
        if known is None:
            _run_from_disk(machine, target, run, is_code=is_code)
        else:
            with _inside(machine, target, script=machine.script):
                run(known)


def _run_from_disk(machine: Machine, path: str, run: Callable[[str], object], *, is_code: bool) -> None:
    if not (machine.reads_scripts and machine.places.local) or (is_code and path in machine.running):
        return
    try:
        # What is installed in a system folder is a program like any other, and changing it needs approval.
        text = None if machine.place_of(path) in ("env", "credentials", "system") else disk.script_text(path)
        if text is None:
            return
        machine.scripts_left -= 1
        if machine.scripts_left < 0:
            raise disk.TooLarge
        with _inside(machine, path, script=path):
            machine.emit("script" if is_code else "recipes", path, text=text)
            run(clean(text))
    except (disk.TooLarge, LimitError):
        if machine.script:
            raise
        machine.steps_left = max(machine.steps_left, limits.ANALYSIS_STEPS // 10)
        machine.scripts_left = 0
        if is_code:  # a generated Makefile is endless, and its recipes are a compiler's
            machine.emit("opaque", path, why="runs a script that is too large or too deeply nested to read")


@contextmanager
def _inside(machine: Machine, path: str, script: str) -> Iterator[None]:
    outer, machine.script = machine.script, script
    machine.running.append(path)
    try:
        yield
    finally:
        machine.running.pop()
        machine.script = outer
