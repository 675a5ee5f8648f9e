"""Find the code that a command runs: in a download, in what the action wrote, or on disk."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from openguardrails._util.globs import matches, within
from openguardrails.contract import limits
from openguardrails.contract.effects import EffectKind
from openguardrails.contract.errors import LimitError
from openguardrails.effects import disk
from openguardrails.effects.machine import STANDARD_INPUT, Machine
from openguardrails.effects.marks import UNKNOWN, clean, is_known, without_marks

Runner = Callable[[str], object]

_OWN_DESCRIPTORS = re.compile(r"^/proc/[^/]+/fd/")
# What is installed in a system folder is a program like any other, and changing it needs approval.
_UNREAD_PLACES = ("env", "credentials", "system")
_BUILDERS = frozenset(
    "make cmake ninja meson cc gcc g++ clang clang++ go cargo rustc python uv virtualenv npm pnpm yarn".split()
)


def reads_disk(machine: Machine) -> bool:
    return machine.reads_scripts and machine.places.local


def may_read(machine: Machine, path: str) -> bool:
    return reads_disk(machine) and machine.place_of(path) not in _UNREAD_PLACES


def exists(machine: Machine, path: str) -> bool:
    """Whether there is something to read at an absolute path."""
    if path in machine.files or not reads_disk(machine):
        return path in machine.files
    return (machine.context.read_file or disk.modified)(path) is not None


def _text_of(machine: Machine, path: str) -> str | None:
    if machine.context.read_file is None:
        return disk.script_text(path)
    text = machine.context.read_file(path)
    if text and len(text) > limits.SCRIPT_BYTES:
        raise disk.TooLarge
    return None if text is None or "\0" in text.partition("\n")[0] else text


def peek(machine: Machine, path: str) -> str:
    """The text of a file of settings, to find out what to run. Empty if there is none that can be read."""
    machine.step()
    if (written := machine.content(path)) is not None:
        return written
    try:
        return clean(_text_of(machine, path) or "") if may_read(machine, path) else ""
    except disk.TooLarge:
        return ""


def existing(machine: Machine, *names: str) -> list[str]:
    """Those of a project's files that there is something to read in."""
    paths = [machine.absolute(name) for name in names] if reads_disk(machine) or machine.files else []
    return [path for path in paths if exists(machine, path)]


def upwards(machine: Machine, *names: str) -> Iterator[str]:
    """The files of these names in the current folder, and then in each folder above it."""
    folder = machine.cwd.rstrip("/")
    while True:
        yield from (path for name in names if exists(machine, path := f"{folder}/{name}"))
        if "/" not in folder:
            return
        folder = folder.rpartition("/")[0]


def nearest(machine: Machine, *names: str) -> str | None:
    return next(upwards(machine, *names), None)


def in_each_folder(machine: Machine, moves: list[str], act: Callable[[], object]) -> None:
    """Act in each folder that the shell may be in, after a program's own changes of folder."""
    for folder in (machine.cwd, *machine.other_cwds):
        with machine.nested():
            machine.cwd, machine.other_cwds = folder, ()
            for move in moves:
                machine.cwd = machine.absolute(machine.home_of(move))
            act()


def run_unknown(machine: Machine, code: str, run: Runner, *, goal: str | None = None) -> None:
    """Code that only exists at run time. If it is a file, `run` gets its text."""
    for origin in machine.marks.origins(code):
        if origin.kind in ("download", "decoded"):
            kind: EffectKind = "remote_shell" if origin.name.startswith("tcp://") else "run"
            machine.emit(kind, origin.name, data=machine.marks.mark(origin))
        elif origin.kind == "file":
            _run_from_disk(machine, origin.name, run, goal)


def run_unknown_lines(machine: Machine, code: str, run: Runner) -> None:
    """A line that is wholly unknown is code from somewhere else."""
    if not is_known(code):
        unknown = [line for line in code.splitlines() if not without_marks(line).strip(" \t;")]
        run_unknown(machine, "".join(unknown), run)


def run_file(
    machine: Machine, path: str, run: Runner, stdin: str = UNKNOWN, *, goal: str | None = None
) -> None:
    """Give `run` the text of a script: as this action wrote it, or else as it is on disk.

    A file of recipes, such as a Makefile, is run for a `goal`, and may run itself again for another.
    """
    path = _OWN_DESCRIPTORS.sub("/dev/fd/", path)
    if path in STANDARD_INPUT or path.startswith("/dev/"):
        run(machine.read(path, stdin))
        return
    for target, _ in machine.touch("open", path, how="run") if without_marks(path) else ():
        written = machine.content(target)
        if written is None and (download := _just_unpacked(machine, target)):
            run(download)
        elif written is None:
            _run_from_disk(machine, target, run, goal)
        elif (entry := f"as written: {target} {goal}") not in machine.running:
            with inside(machine, machine.script, entry):
                for version in _versions(machine, target, written):
                    run(version)


def _just_unpacked(machine: Machine, path: str) -> str:
    """The download that a new file must have come out of, unless a build since then may have made it."""
    for folder, (start, download) in machine.unpacked.items():
        machine.scan(len(machine.effects) - start)
        since = {
            one.target for one in machine.effects[start:] if one.kind == "exec" and one.argv != machine.argv
        }
        if within(path, folder) and since.isdisjoint(_BUILDERS) and not disk.exists(path):
            return download
    return ""


def _versions(machine: Machine, path: str, text: str) -> Iterator[str]:
    """A script's text, and then what this action's edits make of it. An edit may not have run."""
    edits, edited = tuple(machine.edits), text  # running the text may add more
    yield text
    for where, change in edits:
        machine.step()
        if matches(where, path):
            edited = change(edited)
            machine.step(len(edited))
    if edited != text:
        yield edited


def _run_from_disk(machine: Machine, path: str, run: Runner, goal: str | None) -> None:
    entry = f"on disk: {path} {goal}"
    if entry in machine.running or not may_read(machine, path):
        return
    with within_limits(machine, path):
        text = _text_of(machine, path)
        if text is None:
            if goal is not None and exists(machine, path):
                machine.emit("opaque", path, why="runs commands from a file that can't be read")
            return
        machine.scripts_left -= 1
        if machine.scripts_left < 0:
            raise disk.TooLarge
        with inside(machine, path, entry):
            machine.emit("script" if goal is None else "recipes", path, text=text)
            for version in _versions(machine, path, clean(text)):
                run(version)


@contextmanager
def within_limits(machine: Machine, path: str) -> Iterator[None]:
    """If a limit is passed while a file is followed, the outermost file needs approval."""
    try:
        yield
    except (disk.TooLarge, LimitError):
        if machine.script:
            raise
        machine.steps_left = max(machine.steps_left, limits.ANALYSIS_STEPS // 10)
        machine.scripts_left = 0
        machine.emit("opaque", path, why="runs a script that is too large or too deeply nested to read")


@contextmanager
def inside(machine: Machine, script: str, entry: str = "") -> Iterator[None]:
    """Effects belong to `script` for now. `entry` names this run of it, so that a circle can be seen."""
    outer, machine.script = machine.script, script
    machine.running.append(entry)
    try:
        yield
    finally:
        machine.running.pop()
        machine.script = outer
