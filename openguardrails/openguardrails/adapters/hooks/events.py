"""A hook's event and its answer, in no host's words."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Kind = Literal[
    "start",  # of a session
    "prompt",
    "call",  # before a tool runs
    "result",
    "failure",  # the result of a tool that failed, which the hook can't change
    "end",  # of the agent's turn
    "own",  # one that only its host's translator understands
]


class Event(NamedTuple):
    name: str  # as the host calls it
    kind: Kind
    data: Mapping[str, Any]  # as the host sent it
    variables: Mapping[str, str]
    session_id: str
    parent_id: str = ""  # of a subagent
    workspace: str | None = None
    cwd: str | None = None  # where a tool runs
    tool: str = ""
    arguments: Any = None
    content: Any = ""  # a prompt, a result, or the agent's last words

    @property
    def root_id(self) -> str:
        """The session that the person is in."""
        return self.parent_id or self.session_id


class Answer(NamedTuple):
    status: int = 0
    output: bytes = b""
    errors: bytes = b""


NO_OPINION = Answer()
"""The host goes on as it would without the hook, and so may still show its own prompt."""


def in_json(*lines: Mapping[str, Any]) -> Answer:
    return Answer(0, "\n".join(map(json.dumps, lines)).encode())


def refusing(reason: str, answer: Answer = NO_OPINION) -> Answer:
    """Exit status 2 holds even if a shell's start-up file has printed something before the answer."""
    return Answer(2, answer.output, reason.encode(errors="replace"))
