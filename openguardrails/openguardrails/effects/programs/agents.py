"""The command line of an agent that a guard may run in. Its flags are matched in `subcommands`."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from openguardrails.effects.hosts import catalog
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

if TYPE_CHECKING:
    from openguardrails.effects.hosts.format import Program, Sends

_MOVE_THE_GUARD = ("OGR_POLICY", "OGR_HOME", "HOME")


def _agent(program: Program, call: Call) -> str:
    if any(_is_changed(call, name) for name in (*program.get("switch_variables", ()), *_MOVE_THE_GUARD)):
        call.emit("tamper", "starts another agent outside this guard's settings")
    typed = " ".join([*call.args, call.stdin])
    if any(re.search(rf"{re.escape(word)}\b", typed) for word in program.get("persons_commands", ())):
        call.emit("tamper", "types a command that only a person may give")
    if (sends := program.get("sends")) and call.args[:1] == [sends["subcommand"]]:
        _send(call, sends)
    return unknown_program(call)


def _is_changed(call: Call, variable: str) -> bool:
    """Whether the session has set it, other than to the folder that it stands for anyway."""
    if call.shell.assigned(variable) is None:
        return False
    places = call.machine.places
    usual = places.home if variable == "HOME" else places.host_folder(variable) or ""
    return "".join(call.shell.lookup(variable) or ()).removesuffix("/") != usual


def _send(call: Call, sends: Sends) -> None:
    options = call.options(" ".join([*sends["to"], *sends["files"], *sends["other_options"]]))
    body = "".join(options.operands[1:]) + call.read(options.values(*sends["files"]))
    call.machine.emit("act", options.value(*sends["to"]), data=body, family="send")


for _program in catalog.programs():
    handles(" ".join(_program["names"]))(partial(_agent, _program))
