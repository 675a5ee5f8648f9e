"""A tool call, with its arguments sorted by role."""

import shlex
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from openguardrails.effects.toolbox import Profile, Toolbox
from openguardrails.frozen import freeze, strings

if TYPE_CHECKING:
    from openguardrails.context import Context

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

    def texts(self, key: str) -> list[str]:
        """Every string under an argument, whatever its type."""
        value = self.arguments.get(key)
        return [value] if isinstance(value, str) else [text for _, text in strings(value)]

    def commands(self) -> Iterator[str]:
        """The shell code in the call. A list may be one command's words, or a command each."""
        for key in self.profile.commands:
            texts = self.texts(key)
            if len(texts) == 1 and isinstance(extra := self.arguments.get("args"), list):
                yield f"{texts[0]} {shlex.join(map(str, extra))}"
            elif len(texts) > 1 and key != "commands" and " " not in texts[0]:
                yield shlex.join(texts)
            elif texts:
                yield "\n".join(texts)


def argv_of(payload: Mapping[str, Any]) -> list[str]:
    """The words of an `exec` event."""
    argv = payload.get("argv")
    return [str(word) for word in argv] if isinstance(argv, list) else ["sh", "-c", str(argv or "")]
