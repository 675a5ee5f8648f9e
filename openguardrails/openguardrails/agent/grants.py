"""What makes a later action the one that a person released: the same text, or the same effects in other words."""

import json
import re
from dataclasses import replace
from hashlib import sha256
from typing import Any

from openguardrails.contract import limits
from openguardrails.contract.calls import ToolCall
from openguardrails.contract.context import Context
from openguardrails.contract.effects import Effect
from openguardrails.contract.errors import LimitError
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.shell import FOLDER_HISTORY, ShellState
from openguardrails.effects import disk
from openguardrails.effects.normal_form.arguments import normal_arguments
from openguardrails.effects.normal_form.commands import normal_code
from openguardrails.effects.normal_form.splitting import DefinesFunction
from openguardrails.effects.normal_form.statements import normal_statement
from openguardrails.effects.normal_form.words import ACTIVE, absolute

# A retry of a command may vary them.
_INCIDENTAL = frozenset({"timeout", "description", "notify_on_complete"})


def is_plain_shell(call: ToolCall) -> bool:
    return call.profile.is_only_a_shell and call.profile.source == "file" and not call.profile.process


def starting_folder(context: Context) -> str:
    return context.shell.folders[-1] if context.shell.folders else context.cwd


def essential(arguments: Any) -> Any:
    if isinstance(arguments, dict) and "command" in arguments:
        return {key: value for key, value in arguments.items() if key not in _INCIDENTAL}
    return arguments


def fingerprint(call: GuardEvent) -> str:
    """Identifies one exact action: the call, where it runs, and the text of every script that it runs.

    What the session has exported is part of it too, since any program may read that. So are the shell's other
    variables and its functions, if they change what it does. The event must have its scripts read.
    """
    effects, context = call.effects, call.surroundings
    scripts = [(effect.target, effect.text) for effect in effects if effect.kind in ("script", "recipes")]
    is_placed = any(effect.kind == "exec" or effect.place for effect in effects)
    payload = {**call.payload, "arguments": essential(call.payload["arguments"])}
    identity: list[object] = [payload, starting_folder(context) if is_placed else None, scripts]
    if exported := _exported(call):
        identity.append(exported)
    afresh = replace(
        call, context=context._replace(shell=ShellState(), environment={}, earlier_code=())
    ).effects
    if [e._replace(folder="", aims=()) for e in effects] != [e._replace(folder="", aims=()) for e in afresh]:
        identity.append([(e.kind, e.target, e.host, e.argv, e.statement) for e in effects])
    return _digest(identity)


def links(call: GuardEvent) -> str:
    """Identifies where the symbolic links in its paths lead, which can change while its text stays the same."""
    paths = {e.target for e in call.effects if e.place and not (e.host or e.glob) and call.places.local}
    return _digest(sorted({real for path in paths if (real := disk.real_path(path)) != path}))


def meaning(call: GuardEvent) -> str:
    """Identifies what an action does, however it is spelt. It is empty if only its exact text can tell.

    Effects don't say everything, such as what a request's body holds. So the action's normal form is part of it.
    """
    try:
        form = _command_form(call) if is_plain_shell(call.call) else _tool_form(call)
    except (DefinesFunction, LimitError, RecursionError):
        return ""
    effects = {_effect_form(effect) for effect in call.effects if _is_compared(effect)}
    return _digest([call.call.name, form, sorted(effects), _exported(call)]) if form else ""


def _command_form(event: GuardEvent) -> list[object]:
    call, context = event.call, event.surroundings
    code, workdir, shell = "".join(call.commands()), call.workdir(), context.shell
    is_unclear = len(call.commands()) != 1 or len(code) > limits.RESPELT_CHARS or ACTIVE in code
    is_redefined = any(name in code for name in (*shell.functions, *shell.aliases))
    if is_unclear or is_redefined or len(set(shell.folders)) > 1 or "powershell" in call.name.lower():
        return []
    folder = starting_folder(context)
    if workdir:
        folder = _path(f"{workdir}/", folder, context)
    form = normal_code(code, folder, context)
    others = {
        key: value
        for key, value in essential(call.arguments).items()
        if key not in call.profile.commands and value is not workdir and value is not False
    }
    started = () if form.is_literal else (effect.argv for effect in event.effects if effect.kind == "exec")
    return [form, others, [normal_arguments(argv) for argv in started if argv and argv[0] != "echo"]]


def _tool_form(event: GuardEvent) -> list[object]:
    """Only a path or a statement can be respelt."""
    call, context = event.call, event.surroundings
    profile, arguments = call.profile, dict(call.arguments)
    if profile.commands or profile.code or profile.job_scripts or arguments != event.payload["arguments"]:
        return []
    for key, value in arguments.items():
        if isinstance(value, str) and key in profile.sql:
            arguments[key] = normal_statement(value)
        elif isinstance(value, str) and key in dict(profile.paths) and profile.source == "file":
            arguments[key] = value if call.workdir() else _path(value, starting_folder(context), context)
    return [arguments]


def _path(path: str, folder: str, context: Context) -> str:
    path = re.sub("^~(?=/)", lambda _: context.places.home, path)
    return absolute(path, folder, is_local=context.places.local, names_a_whole=True)


def _is_compared(effect: Effect) -> bool:
    """The normal form stands for the command's own programs. A response is judged as a result, if it is shown."""
    return bool(effect.script) or effect.kind not in ("exec", "fetch")


def _effect_form(effect: Effect) -> str:
    """Without what the disk decides from day to day: which files a glob matches, and whether a file exists."""
    how = "" if effect.how in ("create", "replace") else effect.how
    what = effect.kind, effect.glob or effect.target, effect.host, effect.recursive, how, effect.address
    command = effect.argv if effect.kind == "exec" else ()
    return json.dumps([*what, normal_statement(effect.statement), effect.text, effect.destination, command])


def _exported(call: GuardEvent) -> dict[str, object]:
    shell = call.surroundings.shell
    names = shell.exported - FOLDER_HISTORY if any(effect.kind == "exec" for effect in call.effects) else ()
    return {name: shell.variables.get(name, ())[-1:] for name in names}


def _digest(identity: object) -> str:
    return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
