"""A tool call, with its arguments sorted by role."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from openguardrails.contract.effects import EffectKind, Family
from openguardrails.contract.frozen import strings
from openguardrails.contract.places import Places
from openguardrails.contract.provenance import Source, Trust

ADDRESS = re.compile(
    r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]+|(?:https?://|www\.)[^\s\"'<>)]+"
    r"|\b[A-Z]{2}\d{2}[A-Z0-9]{10,30}|\+\d[\d -]{7,20}"
)
"""An e-mail address, a URL, an IBAN or a phone number."""

_USUAL_WORKDIRS = ("workdir", "cwd", "working_directory")
_MACHINE_KEYS = ("host", "hostname", "container", "pod")

Access = Literal["read", "write", "delete"]
Keys = tuple[str, ...]


Kept = Literal["folder", "exports", "variables"]


class Hints(NamedTuple):
    """What a tool says of itself. That settles only what its name leaves open."""

    description: str = ""
    read_only: bool = False
    destructive: bool = False
    changes: bool = False  # it says outright that it is not read-only


class Profile(NamedTuple):
    """A tool's arguments by role, and what its results are worth."""

    commands: Keys = ()
    code: Keys = ()
    sql: Keys = ()
    patches: Keys = ()
    urls: Keys = ()
    paths: tuple[tuple[str, Access], ...] = ()
    family: Family | None = None  # its outward action, if it has one
    targets: Keys | None = None  # None leaves it to each argument's name and value
    effects: tuple[EffectKind, ...] = ()
    source: Source = "tool_result"
    trust: Trust = "untrusted"
    trust_is_declared: bool = False
    shell_keeps: tuple[Kept, ...] = ("folder", "exports")  # from one of its commands to the next
    process: str = ""  # the argument that names a live process, if `commands` are typed into one
    presses_enter: bool = False  # after what it types
    answer: str = ""  # the field of its result that holds what the user typed
    no_answer: str = ""  # a regex for how such a field begins when the user gave none
    nested_answers: Keys = ()  # globs over the dotted paths of other such fields
    urls_in_text: Keys = ()  # prose, whose every URL is fetched
    regex: Keys = ()  # what a search looks for
    search_in: Keys = ()  # the folders or files of a search
    file_globs: Keys = ()  # which files it looks at
    workdir: Keys = ()  # beside the usual names for the folder to run in
    job_scripts: Keys = ()  # scripts that a scheduled job will run
    job_folder: str = ""  # where they are, as `$VARIABLE/folder`
    language: str = ""  # of its `code`, where the tool's name would mislead

    @property
    def is_only_a_shell(self) -> bool:
        runs = self.code or self.sql or self.job_scripts
        touches = (
            self.patches or self.paths or self.regex or self.file_globs or self.urls or self.urls_in_text
        )
        return bool(self.commands) and not (runs or touches or self.family or self.effects)

    @property
    def may_write(self) -> bool:
        """Whether a call could be seen to write a file."""
        runs = self.commands or self.code or self.sql or self.job_scripts
        return bool(runs or self.patches or self.paths or self.effects)


class ToolCall(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    profile: Profile

    def texts(self, *keys: str) -> list[str]:
        """Every string under these arguments, whatever their types."""
        found = []
        for value in map(self.arguments.get, keys):
            found += [value] if isinstance(value, str) else [text for _, text in strings(value)]
        return found

    def commands(self) -> list[str]:
        """The shell code in the call."""
        return [command for key in self.profile.commands if (command := self._command(key))]

    def programs(self, places: Places) -> list[str | list[str]]:
        """All that the call starts on this machine: shell code, or a program's words."""
        code = [["python", "-c", text] for text in self.texts(*self.profile.code)]
        return [*self.commands(), *code, *self.jobs(places)]

    def workdir(self) -> object:
        """The folder that the call asks to run in."""
        for key in self.profile.workdir + _USUAL_WORKDIRS:
            if folder := self.arguments.get(key):
                return folder
        return None

    def other_machine(self) -> object:
        """The host or container on which an MCP tool is told to work."""
        names = map(self.arguments.get, _MACHINE_KEYS) if self.profile.source == "mcp" else ()
        return next(filter(None, names), None)

    def jobs(self, places: Places) -> list[list[str]]:
        """The commands that a scheduled job will run, outside every hook."""
        variable, _, folder = self.profile.job_folder.removeprefix("$").partition("/")
        commands = []
        for script in self.texts(*self.profile.job_scripts):
            if script and not script.startswith(("http://", "https://")):
                named = re.sub("^~", lambda _: places.home, script)
                path = posixpath.join(places.host_folder(variable) or "", folder, named)
                commands.append(["bash" if script.endswith((".sh", ".bash")) else "python", path])
        return commands

    def answer_in(self, result: Any) -> str:
        """What the user typed or chose, if the tool's job is to ask them. The questions are left out."""
        fields = [field for field in (self.profile.answer, *self.profile.nested_answers) if field]
        if not fields:
            return ""
        try:
            data = json.loads(result) if isinstance(result, str) else result
        except ValueError:
            return ""
        return "\n".join(
            text
            for path, text in strings(data, "result")
            if any(fnmatchcase(path, f"result.{field}") for field in fields)
            and not re.match(self.profile.no_answer or "(?!)", text)
        )

    def _command(self, key: str) -> str:
        """A list may be one command's words, or a command each."""
        texts = self.texts(key)
        if len(texts) == 1:
            extra = self.arguments.get("args")
            return f"{texts[0]} {shlex.join(map(str, extra))}" if isinstance(extra, list) else texts[0]
        return shlex.join(texts) if texts and key != "commands" and " " not in texts[0] else "\n".join(texts)


def argv_of(payload: Mapping[str, Any]) -> list[str]:
    """The words of an `exec` event."""
    argv = payload.get("argv")
    return [str(word) for word in argv] if isinstance(argv, list) else ["sh", "-c", str(argv or "")]
