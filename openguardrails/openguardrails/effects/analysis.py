"""Turn an event into effects."""

import re
from collections.abc import Mapping
from typing import Any

from openguardrails.contract.calls import argv_of
from openguardrails.contract.context import Analysis, Context
from openguardrails.contract.errors import LimitError
from openguardrails.contract.frozen import all_text
from openguardrails.effects import tool_calls
from openguardrails.effects.hosts import catalog
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, clean
from openguardrails.effects.programs import dispatch
from openguardrails.effects.shell import carrying
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.interpreter import Shell

_FILE_ACCESS = {"read": "read", "open": "read", "delete": "delete", "unlink": "delete", "remove": "delete"}


def analyse(kind: str, payload: Mapping[str, Any], context: Context) -> Analysis:
    """The effects of an action. An `exec` event always has its scripts read from disk."""
    machine = Machine(context, reads_scripts=context.reads_scripts or kind == "exec")
    shell, left = Shell(machine, dispatch.run), None
    try:
        carrying.resume(shell, context.shell)
        if kind == "tool_call":
            tool_calls.run(shell, context.read_call(payload))
        elif kind == "exec":
            _exec(shell, payload)
        elif kind == "network":
            port = payload.get("port")
            machine.connect(clean(f"{payload.get('host')}:{port}" if port else str(payload.get("host"))))
        elif kind == "file":
            access = _FILE_ACCESS.get(str(payload.get("op")).lower(), "write")
            tool_calls.access_path(machine, access, str(payload.get("path")))
        _check_settings(machine, payload)
        left = carrying.left_by(shell, context.shell)
    except LimitError as error:
        machine.emit("limit", why=str(error))
    except RecursionError:
        machine.emit("limit", why="the action is nested too deeply")
    return Analysis(tuple(machine.effects), left)


def _check_settings(machine: Machine, payload: Mapping[str, Any]) -> None:
    """People ask agents to edit a project's settings, so only the edits that switch hooks off are tampering."""
    for effect in [
        effect for effect in machine.effects if effect.place == "startup" and effect.kind == "write"
    ]:
        text = f"{all_text(payload)}\n{machine.files.get(effect.target, '')}"
        if any(re.search(pattern, text) for pattern in catalog.switch_settings()):
            machine.emit("tamper", effect.target, why="switches a host's hooks off, or overrides them")


def _exec(shell: Shell, payload: Mapping[str, Any]) -> None:
    machine = shell.machine
    if payload.get("cwd") != machine.context.cwd:
        tool_calls.change_folder(machine, payload.get("cwd"))
    argv = [tool_calls.sized(word) for word in argv_of(payload)] or [""]
    if argv[:-1] == ["bash", "-c"]:  # the session's own shell, whose changes last
        Call(shell, argv, UNKNOWN).announce()
        shell.variables |= {"0": ["sh"], "@": []}
        output = shell.main(argv[-1])
    else:
        output = dispatch.run(shell, argv, UNKNOWN) + shell.main("")
    tool_calls.show(machine, output)
