"""What a test puts in place of the real thing. It holds until that test ends."""

import ast

from openguardrails.effects.languages.python_process import PythonProcess
from openguardrails.effects.languages.python_values import Value, text_of
from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.project_code import TEMPORARY


def note_mock(process: PythonProcess, name: str, node: ast.Call, args: list[Value]) -> None:
    """Take note if this call, in a test, replaces a function, a setting or the folder."""
    texts = [text_of(arg) for arg in args]
    owner, _, method = name.rpartition(".")
    if not texts:
        return
    if method == "patch" or (method == "setattr" and len(args) == 2):
        process.mocked[texts[0].rpartition(".")[2]] = args[1] if args[1:] else UNKNOWN
    elif (method == "setattr" or name.endswith("patch.object")) and args[1:]:
        process.mocked[texts[1]] = args[2] if args[2:] else UNKNOWN
    elif (method == "setenv" or (method == "setitem" and args[2:])) and args[1:]:
        set_variable(process, texts[-2], texts[-1])
    elif name.endswith(("patch.dict", "environ.update")) and _names_home(node):
        set_variable(process, "HOME", TEMPORARY)
    elif method == "chdir" and owner != "os":
        process.machine.cwd = process.machine.absolute(texts[0])


def set_variable(process: PythonProcess, name: str, value: str) -> None:
    """A home that a test sets stays, because we follow the code that restores it too early."""
    if name != "HOME":
        process.call.shell.variables[name] = [value]
    elif value != process.machine.places.home:
        process.call.shell.variables[name] = [value if is_known(value[:1]) else TEMPORARY]


def _names_home(node: ast.Call) -> bool:
    return any(
        "HOME" in (getattr(part, "value", None), getattr(part, "arg", None)) for part in ast.walk(node)
    )
