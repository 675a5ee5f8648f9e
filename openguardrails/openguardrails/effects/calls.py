"""A tool call, with its arguments sorted by role."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from openguardrails.effects.toolbox import Profile, Toolbox
from openguardrails.frozen import freeze, strings

if TYPE_CHECKING:
    from openguardrails.context import Context
    from openguardrails.effects.places import Places

ADDRESS = re.compile(
    r"[\w.+-]{1,64}@[\w-]{1,63}\.[\w.-]+|(?:https?://|www\.)[^\s\"'<>)]+"
    r"|\b[A-Z]{2}\d{2}[A-Z0-9]{10,30}|\+\d[\d -]{7,20}"
)
"""An e-mail address, a URL, an IBAN or a phone number."""
_DEFAULT_TOOLS = Toolbox()


class ToolCall(NamedTuple):
    name: str
    arguments: Mapping[str, Any]
    profile: Profile

    @classmethod
    def of(cls, payload: Mapping[str, Any], context: "Context | None") -> "ToolCall":
        name, arguments = str(payload.get("name", "")), payload.get("arguments")
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):  # as OpenAI's API sends them
            try:
                arguments = freeze(orjson.loads(arguments))
            except orjson.JSONDecodeError:
                arguments = {"command": arguments}
        if not isinstance(arguments, dict):
            arguments = {} if arguments is None else {"command": arguments}
        tools = (context and context.tools) or _DEFAULT_TOOLS
        return cls(name, arguments, tools.profile(name, arguments))

    def texts(self, *keys: str) -> list[str]:
        """Every string under these arguments, whatever their types."""
        found = []
        for value in map(self.arguments.get, keys):
            found += [value] if isinstance(value, str) else [text for _, text in strings(value)]
        return found

    def commands(self) -> list[str]:
        """The shell code in the call."""
        return [command for key in self.profile.commands if (command := self._command(key))]

    def job(self, places: "Places") -> list[str]:
        """The command that a scheduled job will run, outside every hook, if it has a script."""
        script = "".join(self.texts("script")[:1]) if "persist" in self.profile.effects else ""
        path = posixpath.join(places.hermes_home, "scripts", re.sub("^~", lambda _: places.home, script))
        return ["bash" if script.endswith((".sh", ".bash")) else "python", path] if script else []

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
