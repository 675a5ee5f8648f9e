"""The command line of an agent that a guard may run in. Its flags are matched by its spec."""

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
    if any(_is_typed(command, call) for command in program.get("persons_commands", ())):
        call.emit("tamper", "types a command that only a person may give")
    if (sends := program.get("sends")) and call.args[:1] == [sends["subcommand"]]:
        _send(call, sends)
    return unknown_program(call)


def _is_changed(call: Call, variable: str) -> bool:
    """Whether the session has set it, other than to the folder that it stands for anyway."""
    if call.shell.assigned(variable) is None:
        return False
    places, value = call.machine.places, "".join(call.shell.lookup(variable) or ()).removesuffix("/")
    if variable == "HOME":
        return value != places.home
    when_unset = catalog.home_variables().get(variable, "").replace("~", places.home, 1)
    return (value or when_unset) != (places.host_folder(variable) or "")


def _is_typed(command: str, call: Call) -> bool:
    """As a word of its own, and so not the end of a path."""
    return bool(re.search(rf"(?:^|\W|\\[nr]){re.escape(command)}\b", " ".join([*call.args, call.stdin])))


def _send(call: Call, sends: Sends) -> None:
    options = call.options(" ".join([*sends["to"], *sends["files"], *sends["other_options"]]))
    body = "".join(options.operands[1:]) + call.read(options.values(*sends["files"]))
    call.machine.emit("act", options.value(*sends["to"]), data=body, family="send")


for _program in catalog.programs():
    handles(" ".join(_program["names"]))(partial(_agent, _program))
