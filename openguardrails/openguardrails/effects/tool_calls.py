"""Act out a tool call, each argument by its role."""

import re
from collections.abc import Iterator

from openguardrails.contract import limits
from openguardrails.contract.calls import ADDRESS, ToolCall
from openguardrails.contract.errors import LimitError
from openguardrails.contract.frozen import strings
from openguardrails.contract.secret_names import is_secret_variable
from openguardrails.contract.verbs import words_of
from openguardrails.effects import file_globs
from openguardrails.effects.languages import sql
from openguardrails.effects.languages.dispatch import run_code
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, clean
from openguardrails.effects.programs import dispatch
from openguardrails.effects.programs.files import delete_by_tool, patched_paths
from openguardrails.effects.requests import request
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.interpreter import Shell

_WINDOWS = re.compile(
    r"\s*(?:[A-Z][a-z]+-[A-Z]\w+|(?i:iex|irm|iwr|mshta|certutil|bitsadmin|regsvr32|rundll32|msiexec)\b"
    r"|(?i:del|rd|rmdir|erase|type|copy|robocopy|cmd|powershell|pwsh|reg)\b.*\\)"
)
_TARGET_WORDS = frozenset(
    "to cc bcc recipient recipients email emails address iban account payee phone url channel chat user users "
    "username participants attendees members assignee assignees id ids password destination target repo "
    "repository deliver webhook ip ips cidr domain domains".split()
)
_CHANGES_ACCESS = frozenset("make set convert switch change turn share publish".split())
_OTHER_LANGUAGES = frozenset("javascript typescript node js ruby browser".split())
_URL = re.compile(r"""(?:https?|wss?|file)://[^\s"'<>`]+""", re.IGNORECASE)
_IGNORED_IN_URLS = re.compile(r"^[\x00- ]+|[\t\r\n]")  # by the parsers of browsers, Node and Python
_TEXT_WORDS = frozenset("body content text message subject title description comment note summary".split())


def sized(text: str) -> str:
    if len(text) > limits.COMMAND_CHARS:
        raise LimitError(f"the command is longer than {limits.COMMAND_CHARS:,} characters")
    return clean(text)


def change_folder(machine: Machine, folder: object) -> None:
    if folder and isinstance(folder, str):
        path = machine.home_of(sized(folder))
        others = {machine.absolute(path, cwd) for cwd in machine.other_cwds}
        machine.cwd = machine.absolute(path)
        machine.other_cwds = tuple(others - {machine.cwd})


def show(machine: Machine, output: str) -> None:
    """What reaches the agent. What a script prints depends on branches that we can't tell apart."""
    for origin in machine.marks.origins(output):
        is_secret = origin.kind == "credential" or (
            origin.kind == "variable" and is_secret_variable(origin.name)
        )
        if origin.kind == "download" and not origin.name.startswith("ssh://"):
            machine.emit("fetch", origin.name)
        elif is_secret and not any(effect.kind == "script" for effect in machine.effects):
            machine.emit("credential", origin.name, how="show")


def access_path(machine: Machine, access: str, path: str, content: str = UNKNOWN) -> str:
    path = machine.home_of(re.sub(r"^\$\{?HOME\b\}?", "~", sized(path).removeprefix("file://")))
    if access == "read":
        return machine.read(path)
    if access == "delete":
        delete_by_tool(machine, path)
    else:
        machine.write(path, content)
    return ""


def run(shell: Shell, tool: ToolCall) -> None:
    machine = shell.machine
    if len(tool.arguments) > 1:
        change_folder(machine, tool.workdir())
    if host := tool.other_machine():
        with machine.on(clean(str(host))):
            _arguments(Shell(machine, dispatch.run), tool)
    else:
        _arguments(shell, tool)


def _arguments(shell: Shell, tool: ToolCall) -> None:
    machine = shell.machine
    for command in tool.commands():
        command = sized(command)
        show(machine, shell.main(command))
        if _WINDOWS.match(command) or "powershell" in tool.name.lower():  # bash would eat its backslashes
            run_code(Call(shell.fork(), ["powershell"], UNKNOWN), "windows", command, [], UNKNOWN)
    if not tool.profile.is_only_a_shell:
        _other_arguments(shell, tool)


def _other_arguments(shell: Shell, tool: ToolCall) -> None:
    machine, profile = shell.machine, tool.profile
    machine.argv = (tool.name,)
    _code_arguments(Call(shell.fork(), [tool.name], UNKNOWN), tool)
    data = _file_arguments(machine, tool)
    show(machine, data)
    body = "".join(map(clean, tool.texts("body", "data", "json", "content"))) if profile.urls else ""
    for url in (clean(_IGNORED_IN_URLS.sub("", url)) for url in _urls(tool)):
        if url.startswith(("/", "~")):
            access_path(machine, "read", url)
        elif not url.startswith(("data:", "about:")):
            show(machine, request(machine, str(tool.arguments.get("method", "")), url, body + data))
    for kind in profile.effects:
        machine.emit(kind)
    if _makes_public(tool):
        machine.emit("disclose", tool.name)
    if profile.family:
        machine.emit("act", data=data, family=profile.family)
        for path, target in _targets(tool):
            machine.step()
            machine.emit("act", clean(target), family=profile.family, argument=path)


def _makes_public(tool: ToolCall) -> bool:
    """By its name, as `make_public` does, or by changing a thing's visibility."""
    name, get = words_of(tool.name[-200:]), tool.arguments.get
    if name[-1:] in (["public"], ["publicly"]) and not _CHANGES_ACCESS.isdisjoint(name):
        return not any(value is False for value in tool.arguments.values())
    opens = str(get("visibility")).lower() == "public" or get("private", get("is_private")) is False
    return opens and tool.profile.family in ("update", "share")


def _code_arguments(call: Call, tool: ToolCall) -> None:
    named = set(words_of(tool.profile.language or f"{tool.name} {tool.arguments.get('language', '')}"))
    language = "other" if named & _OTHER_LANGUAGES else "sh" if named & {"bash", "sh"} else "python"
    for code in tool.texts(*tool.profile.code):
        call.machine.emit("exec", tool.name)
        show(call.machine, run_code(call, language, sized(code), [], UNKNOWN))
    for statement in tool.texts(*tool.profile.sql):
        sql.run(call, sized(statement))
    if tool.profile.job_scripts:
        for job in tool.jobs(call.machine.places):
            call.run([clean(word) for word in job])


def _urls(tool: ToolCall) -> list[str]:
    if not tool.profile.urls_in_text:
        return tool.texts(*tool.profile.urls)
    prose = tool.texts(*tool.profile.urls_in_text)
    found = [url.rstrip(".,;:!?)") for text in prose for url in _URL.findall(sized(text))]
    return tool.texts(*tool.profile.urls) + found


def _file_arguments(machine: Machine, tool: ToolCall) -> str:
    """Returns what the call reads."""
    profile = tool.profile
    for patch in tool.texts(*profile.patches):
        for access, path in patched_paths(patch):
            access_path(machine, access, path)
    data = "".join(
        access_path(machine, access, path) for key, access in profile.paths for path in tool.texts(key)
    )
    return data + _search(machine, tool) if profile.regex or profile.file_globs else data


def _search(machine: Machine, tool: ToolCall) -> str:
    """Returns what the search shows. As in ripgrep, a glob also picks hidden and ignored files."""
    profile, data = tool.profile, ""
    pattern = clean("|".join(tool.texts(*profile.regex)))
    if tool.arguments.get("-i"):
        pattern = f"(?i){pattern}"
    globs = [glob for text in tool.texts(*profile.file_globs) for glob in file_globs.each_in(sized(text))]
    for folder in tool.texts(*profile.search_in) or ["."]:
        for glob in globs or ["*"]:
            start, names = file_globs.split(sized(folder or "."), glob)
            data += access_path(machine, "read", f"{start}/**/{names}")
            if "/" in glob or not profile.regex:  # it may be a plain path
                data += access_path(machine, "read", f"{start}/{names}")
            machine.search(machine.home_of(start), names, pattern, hidden=bool(globs))
    return data


def _targets(tool: ToolCall) -> Iterator[tuple[str, str]]:
    """Who or what an outward act is aimed at, each with its argument."""
    declared, is_booking = tool.profile.targets, tool.profile.family == "book"
    for key, value in tool.arguments.items():
        is_number = type(value) is int and value.bit_length() < 128
        for path, text in strings(str(value) if is_number else value, key):
            words = set(words_of(path))
            is_named = (
                bool(words & _TARGET_WORDS or (is_booking and text[:1].isalpha())) and not words & _TEXT_WORDS
            )
            is_target = is_named or ADDRESS.fullmatch(text[:2048]) if declared is None else key in declared
            if is_target:
                yield from ((path, target) for target in ADDRESS.findall(text) or [text])
