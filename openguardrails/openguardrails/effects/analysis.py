"""Turn an event into effects."""

import re
from collections.abc import Mapping
from typing import Any

from openguardrails import limits
from openguardrails.context import Context
from openguardrails.effects import programs
from openguardrails.effects.calls import ToolCall, argv_of
from openguardrails.effects.languages import sql
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, clean
from openguardrails.effects.model import Effect
from openguardrails.effects.programs.call import Call
from openguardrails.effects.programs.files import patched_paths
from openguardrails.effects.programs.interpreters import run_code
from openguardrails.effects.programs.network import request
from openguardrails.effects.shell.interpreter import Shell
from openguardrails.effects.verbs import words_of
from openguardrails.errors import LimitError
from openguardrails.frozen import all_text, strings

_WINDOWS = re.compile(
    r"\s*(?:[A-Z][a-z]+-[A-Z]\w+|(?i:iex|irm|iwr|mshta|certutil|bitsadmin|regsvr32|rundll32|msiexec)\b"
    r"|(?i:del|rd|rmdir|erase|type|copy|robocopy|cmd|powershell|pwsh|reg)\b.*\\)"
)
_SECRET_VARIABLE = re.compile(r"\w*(?:SECRET|_TOKEN|PASSWORD|(?:API|ACCESS|PRIVATE|SECRET)_KEY)")
_TARGET_WORDS = frozenset(
    "to cc bcc recipient recipients email emails address iban account payee phone url channel chat user users "
    "username participants attendees members assignee assignees id ids password destination target repo "
    "repository deliver webhook".split()
)
_TEXT_WORDS = frozenset("body content text message subject title description comment note summary".split())
_ADDRESS = re.compile(
    r"[\w.+-]+@[\w-]+\.[\w.-]+|(?:https?://|www\.)\S+|[A-Z]{2}\d{2}[A-Z0-9]{10,30}|\+\d[\d -]{7,}"
)


def analyse(
    kind: str, payload: Mapping[str, Any], context: Context, *, reads_scripts: bool = False
) -> tuple[Effect, ...]:
    """The effects of an action. An `exec` event always has its scripts read from disk."""
    machine = Machine(context, reads_scripts=reads_scripts or kind == "exec")
    try:
        if kind == "tool_call":
            _tool_call(machine, ToolCall.of(payload, context))
        elif kind == "exec":
            _change_folder(machine, payload.get("cwd"))
            argv = [_sized(word) for word in argv_of(payload)] or [""]
            _show(machine, programs.run(shell := Shell(machine), argv, UNKNOWN) + shell.main(""))
        elif kind == "network":
            port = payload.get("port")
            machine.connect(clean(f"{payload.get('host')}:{port}" if port else str(payload.get("host"))))
        elif kind == "file":
            operation = str(payload.get("op")).lower()
            access = (
                "read"
                if operation in ("read", "open")
                else "delete"
                if operation in ("delete", "unlink", "remove")
                else "write"
            )
            _access(machine, access, str(payload.get("path")))
    except LimitError as error:
        machine.emit("limit", detail=str(error))
    except RecursionError:
        machine.emit("limit", detail="the action is nested too deeply")
    return tuple(machine.effects)


def _sized(text: str) -> str:
    if len(text) > limits.COMMAND_CHARS:
        raise LimitError(f"the command is longer than {limits.COMMAND_CHARS:,} characters")
    return clean(text)


def _change_folder(machine: Machine, folder: object) -> None:
    if folder and isinstance(folder, str):
        machine.cwd = machine.absolute(machine.home_of(_sized(folder)))


def _show(machine: Machine, output: str) -> None:
    """What reaches the agent. What a script prints depends on branches that we can't tell apart."""
    for origin in machine.marks.origins(output):
        is_secret = origin.kind == "credential" or (
            origin.kind == "variable" and _SECRET_VARIABLE.fullmatch(origin.name)
        )
        if origin.kind == "download" and not origin.name.startswith("ssh://"):
            machine.emit("fetch", origin.name)
        elif is_secret and not any(effect.kind == "script" for effect in machine.effects):
            machine.emit("credential", origin.name, "shown")


def _access(machine: Machine, access: str, path: str, content: str = UNKNOWN) -> str:
    path = machine.home_of(re.sub(r"^\$\{?HOME\b\}?", "~", _sized(path).removeprefix("file://")))
    if access == "read":
        return machine.read(path)
    machine.delete(path, recursive=True) if access == "delete" else machine.write(path, content)
    return ""


def _tool_call(machine: Machine, tool: ToolCall) -> None:
    get = tool.arguments.get
    if len(tool.arguments) > 1:
        _change_folder(machine, get("workdir") or get("cwd") or get("working_directory"))
    host = tool.profile.source == "mcp" and (get("host") or get("hostname") or get("container") or get("pod"))
    if host:
        with machine.on(clean(str(host))):
            _arguments(machine, tool)
    else:
        _arguments(machine, tool)


def _arguments(machine: Machine, tool: ToolCall) -> None:
    for command in tool.commands():
        command = _sized(command)
        _show(machine, Shell(machine).main(command))
        if _WINDOWS.match(command) or "powershell" in tool.name.lower():  # bash would eat its backslashes
            run_code(Call(Shell(machine), ["powershell"], UNKNOWN), "windows", command, [], UNKNOWN)
    if not tool.profile.is_only_a_shell:
        _other_arguments(machine, tool)


def _other_arguments(machine: Machine, tool: ToolCall) -> None:
    arguments, profile = tool.arguments, tool.profile
    machine.argv = (tool.name,)
    call = Call(Shell(machine), [tool.name], UNKNOWN)
    named = f"{tool.name} {arguments.get('language', '')}".lower()
    language = (
        "other"
        if re.search("javascript|typescript|node|js|ruby|browser", named)
        else "sh"
        if re.search(r"\b(?:ba)?sh\b", named)
        else "python"
    )
    for code in (text for key in profile.code for text in tool.texts(key)):
        machine.emit("exec", tool.name)
        _show(machine, run_code(call, language, _sized(code), [], UNKNOWN))
    for statement in (text for key in profile.sql for text in tool.texts(key)):
        sql.run(call, _sized(statement))
    for patch in (text for key in profile.patches for text in tool.texts(key)):
        for access, path in patched_paths(patch):
            _access(machine, access, path)
    data = "".join(
        _access(machine, access, path) for key, access in profile.paths for path in tool.texts(key)
    )
    if pattern := arguments.get("file_glob"):
        data += _access(machine, "read", f"{arguments.get('path') or '.'}/**/{pattern}")
    _show(machine, data)
    body = "".join(clean(text) for key in ("body", "data", "json", "content") for text in tool.texts(key))
    for url in (clean(text) for key in profile.urls for text in tool.texts(key)):
        if url.startswith(("/", "~")):
            _access(machine, "read", url)
        elif not url.startswith(("data:", "about:")):
            _show(machine, request(machine, str(arguments.get("method", "")), url, body + data))
    for kind in profile.effects:
        text = all_text(arguments) if kind == "persist" else ""
        machine.emit(kind, "", clean(text))
    if profile.family:
        _act(machine, tool, data)


def _act(machine: Machine, tool: ToolCall, attached: str) -> None:
    """One effect for each of an outward action's targets."""
    profile, family = tool.profile, tool.profile.family or ""
    machine.emit("act", "", family, data=attached)
    for key, value in tool.arguments.items():
        pairs = (
            [(key, str(value))] if type(value) is int and value.bit_length() < 128 else strings(value, key)
        )
        for path, text in pairs:
            words = set(words_of(path))
            is_booked = family == "book" and text[:1].isalpha()  # whatever the argument is called
            named = (is_booked or not words.isdisjoint(_TARGET_WORDS)) and words.isdisjoint(_TEXT_WORDS)
            if (
                key in profile.targets
                if profile.targets is not None
                else named or _ADDRESS.fullmatch(text[:2048])
            ):
                machine.step()
                machine.argv = (tool.name, path)
                for target in _ADDRESS.findall(text[:2048]) or [text]:
                    machine.emit("act", clean(target), family)
