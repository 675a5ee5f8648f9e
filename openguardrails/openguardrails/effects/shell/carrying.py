"""Start a shell where an earlier call left it, and note where this call leaves it."""

import posixpath
import re
from functools import lru_cache

from openguardrails._util.globs import is_glob
from openguardrails.contract import limits
from openguardrails.contract.effects import UNKNOWN_PART, Origin
from openguardrails.contract.shell import ShellState, Text
from openguardrails.contract.shell import Value as StoredValue
from openguardrails.effects import disk
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, Marks, clean, only_marks, shown
from openguardrails.effects.shell import syntax
from openguardrails.effects.shell.expansion import Value
from openguardrails.effects.shell.parser import parse
from openguardrails.effects.shell.process import Process

# These belong to one run of the shell, or follow from its folder.
_FLEETING = frozenset({"@", "0", "IFS", "PWD", "OPTARG", "REPLY"})


def resume(shell: Process, state: ShellState) -> None:
    """The shell may have kept none of its functions or its folder, so it is also judged without them.

    Variables are recalled as they are used.
    """
    machine = shell.machine
    shell.exported |= state.exported
    shell.aliases |= state.aliases
    for name, definition in state.functions.items():
        if body := _body(definition):
            shell.functions[name], shell.definitions[name] = body, definition
            shell.aliases.setdefault(name, "")
            shell.called.add(name)  # so that it is judged only where it is used
    if state.folders:
        others = {machine.cwd.replace(UNKNOWN_PART, UNKNOWN): None}
        for folder in state.folders[:-1]:
            if _may_exist(folder, machine):
                others[folder.replace(UNKNOWN_PART, UNKNOWN)] = None
        machine.cwd = state.folders[-1].replace(UNKNOWN_PART, UNKNOWN)
        others.pop(machine.cwd, None)
        machine.other_cwds = tuple(others)


def _may_exist(folder: str, machine: Machine) -> bool:
    """An earlier `cd` to a folder that isn't there has failed, so the shell can't still be in it."""
    return not machine.places.local or UNKNOWN_PART in folder or is_glob(folder) or disk.is_folder(folder)


def left_by(shell: Process, state: ShellState) -> ShellState | None:
    """The state after an action that began in `state`, or None if the action changed nothing."""
    machine = shell.machine
    if not (shell.variables or shell.functions or shell.aliases or state.functions):
        return None
    changed = {}
    for name, value in shell.variables.items():
        if name not in _FLEETING:
            possible = (*shell.alternatives.get(name, ()), value)
            earlier = state.variables.get(name, ()) if name in shell.chained else ()
            stored = (_stored(name, item, machine.marks) for item in possible)
            if (values := tuple(dict.fromkeys([*earlier, *stored]))) != state.variables.get(name):
                changed[name] = values
    folders = _folders(shell, state) if shell.has_moved else state.folders
    after = ShellState(
        state.variables,
        frozenset(shell.exported),
        {name: shown(shell.definitions[name]) for name in shell.functions},
        {name: shown(code) for name, code in shell.aliases.items() if code},
        folders,
    )
    if not changed and after == state:
        return None
    unchanged = {name: values for name, values in state.variables.items() if name not in changed}
    return after._replace(variables=unchanged | changed)


def _folders(shell: Process, state: ShellState) -> tuple[str, ...]:
    """Where the shell may now be, if it keeps its folder. After a `cd` that may fail, that includes where it was."""
    machine = shell.machine
    stays = [folder for folder in shell.left_in if folder not in (machine.context.cwd, *machine.other_cwds)]
    folders = [shown(folder) for folder in (*stays, *machine.other_cwds, machine.cwd)]
    last = state.folders[0] if len(state.folders) == 1 else ""
    is_missing = machine.places.local and disk.modified(last) is None
    if last.startswith("/") and folders[-1].startswith("/") and not is_missing:
        # The earlier `cd` worked. Only a shell that forgets its folder made this move from the start.
        from_start = machine.absolute(posixpath.relpath(folders[-1], last), machine.context.cwd)
        folders[:-1] = [folder for folder in folders[:-1] if folder != from_start]
    return tuple(folders)


@lru_cache(maxsize=256)
def _body(definition: str) -> syntax.Node | None:
    steps = parse(clean(definition))
    first = steps[0].stages[0] if steps else None
    return first.body if isinstance(first, syntax.Function) else None


def _stored(name: str, value: Value | None, marks: Marks) -> StoredValue:
    if value is None:
        return ((Origin("variable", name),),)
    if sum(map(len, value)) + len(value) > limits.SHELL_VALUE_CHARS:
        value = [UNKNOWN + only_marks("".join(value))[:64]]
    return tuple(_pieces(item, marks) for item in value)


def _pieces(item: str, marks: Marks) -> Text:
    unknown = only_marks(item)
    pieces = re.split(f"([{unknown}])", item) if unknown else [item]
    return tuple(marks.origins(piece)[0] if at % 2 else piece for at, piece in enumerate(pieces) if piece)
