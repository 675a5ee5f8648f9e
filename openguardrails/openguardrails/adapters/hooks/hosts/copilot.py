"""GitHub Copilot CLI."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psutil

from openguardrails.adapters.hooks import callers
from openguardrails.adapters.hooks.events import NO_OPINION, Answer, Event, Kind, in_json, refusing
from openguardrails.adapters.hooks.hosts.base import BROKEN, Host, printing
from openguardrails.agent import wording
from openguardrails.agent.questions import Question
from openguardrails.agent.session import Session
from openguardrails.contract import limits
from openguardrails.contract.frozen import all_text

_LAST_TURN_BYTES = limits.MB
_LEAVES_THE_DATABASE = re.compile(r"(?i)\b(?:attach|vacuum|load_extension|readfile|writefile)\b")


class Copilot(Host):
    name = "copilot"
    events: Mapping[str, Kind] = {
        "sessionStart": "start",
        "userPromptSubmitted": "prompt",
        "preToolUse": "call",
        "postToolUse": "result",
        "postToolUseFailure": "failure",
        "agentStop": "end",
    }

    def if_broken(self, kind: Kind) -> str:
        """Exit status 2 would leave a result visible."""
        return printing(in_json(_result(BROKEN))) if kind == "result" else super().if_broken(kind)

    def read(self, name: str, data: Mapping[str, Any], variables: Mapping[str, str]) -> Event:
        kind, parent_id = self.events[name], data.get("parentAgentId", "")
        event = Event(name, kind, data, variables, data["sessionId"], parent_id, workspace=data["cwd"])
        if kind == "end":
            return event._replace(content=_last_words(data.get("transcriptPath", "")))
        if kind in ("start", "prompt"):
            return event._replace(content=data.get("prompt", ""))
        result = data["toolResult"]["textResultForLlm"] if kind == "result" else data.get("error", "")
        tool, arguments = data["toolName"], _arguments_in(data["toolArgs"])
        if tool == "sql" and not _LEAVES_THE_DATABASE.search(all_text(arguments)):
            tool = "copilot_scratch_sql"  # in another host, `sql` may reach a real database
        return event._replace(tool=tool, arguments=arguments, content=result)

    def can_ask(self, event: Event, process: psutil.Process | None) -> bool:
        """Where it can't ask, it denies. A hold is more use than that."""
        return callers.is_interactive(process)

    def ask(self, event: Event, question: Question, edited: Any) -> Answer:
        changes = {} if edited is None else {"modifiedArgs": edited}
        return in_json({"permissionDecision": "ask", "permissionDecisionReason": str(question), **changes})

    def refuse_call(self, reason: str) -> Answer:
        return refusing(reason, in_json({"permissionDecision": "deny", "permissionDecisionReason": reason}))

    def edit_call(self, event: Event, arguments: Any) -> Answer:
        return in_json({"modifiedArgs": arguments})

    def replace_result(self, event: Event, shown: Any) -> Answer:
        return in_json(_result(shown))

    def show(self, session: Session, event: Event, shown: Any) -> Answer:
        """A failure can't be changed. A shell command that fails counts as a result, so it is a tool's own error."""
        if event.kind == "result":
            return self.replace_result(event, shown)
        session.guard.note(
            "fault", f"an error of {event.tool} reached the model unmasked", session_id=session.id
        )
        return NO_OPINION

    def refuse_prompt(self, reason: str) -> Answer:
        return in_json(_progress(reason), {"modifiedPrompt": wording.withheld("message", reason)})

    def edit_prompt(self, prompt: str) -> Answer:
        return in_json({"modifiedPrompt": prompt})

    def tell_person(self, message: str) -> Answer:
        return in_json(_progress(message))


def _arguments_in(given: Any) -> Any:
    """Some versions send them as JSON text, and a patch comes as it is."""
    with suppress(TypeError, ValueError):
        given = json.loads(given)
    return {"input": given} if isinstance(given, str) else given


def _last_words(transcript: str) -> str:
    with suppress(OSError, ValueError), open(transcript, "rb") as file:
        file.seek(max(0, file.seek(0, 2) - _LAST_TURN_BYTES))
        said = [line for line in file if line.startswith(b'{"type":"assistant.message"')]
        return str(json.loads(said[-1])["data"]["content"]) if said else ""
    return ""


def _result(text: str) -> dict[str, Any]:
    return {"modifiedResult": {"resultType": "success", "textResultForLlm": text}}


def _progress(message: str) -> dict[str, str]:
    return {"type": "progress", "message": message}
