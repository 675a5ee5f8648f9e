"""Claude Code."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import psutil

from openguardrails.adapters.hooks import results
from openguardrails.adapters.hooks.events import NO_OPINION, Answer, Event, Kind, in_json, refusing
from openguardrails.adapters.hooks.hosts.base import BROKEN, Host
from openguardrails.agent.prompts import Piece
from openguardrails.agent.questions import Question
from openguardrails.agent.session import RESULT, Session, screened
from openguardrails.contract import limits
from openguardrails.effects import folders

MOD_EVENT = "mod"
_EDITORS = ("Write", "Edit", "MultiEdit")  # their hook gets the whole file, of which the model sees nothing
_MENTION = re.compile(r'(?:^|\s)@(?:"([^"]+)"|([^\s#]*\w))')
_MOST_MENTIONS = 100
_UNMASKED = (
    "OpenGuardrails ended this turn: a command failed, and its output can't be masked without the guard's mod. "
    "Use /rewind before you go on, or the model will see that output. `ogr install claude-code` adds the mod."
)


class ClaudeCode(Host):
    name = "claude-code"
    events: Mapping[str, Kind] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "call",
        "PostToolUse": "result",
        "PostToolUseFailure": "failure",
        "PostToolBatch": "own",
        "Stop": "end",
        MOD_EVENT: "own",
    }

    def if_broken(self, kind: Kind) -> str:
        stop = json.dumps(
            {"continue": False, "stopReason": BROKEN}
        )  # exit status 2 would leave a result visible
        return f"echo {shlex.quote(stop)}" if kind in ("result", "failure") else super().if_broken(kind)

    def read(self, name: str, data: Mapping[str, Any], variables: Mapping[str, str]) -> Event:
        event = read_event(name, self.events[name], data, variables)
        event = event._replace(workspace=variables.get("CLAUDE_PROJECT_DIR"))
        return event._replace(content="") if event.tool in _EDITORS and event.kind == "result" else event

    def attachments(self, event: Event) -> Iterator[Piece]:
        for quoted, plain in _MENTION.findall(event.content)[:_MOST_MENTIONS]:
            path = os.path.join(event.cwd or "", os.path.expanduser(quoted or plain))
            if text := folders.text_of(path):
                yield Piece(text, "unverified", f"@{quoted or plain}")

    def can_ask(self, event: Event, process: psutil.Process | None) -> bool:
        """Where it can't ask, it denies. A hold is more use than that."""
        is_attended = event.variables.get("CLAUDE_CODE_SESSION_ATTENDED") != "0"
        return is_attended and event.data.get("permission_mode") != "dontAsk"

    def ask(self, event: Event, question: Question, edited: Any) -> Answer:
        changes = {} if edited is None else {"updatedInput": edited}
        return specific(
            "PreToolUse", permissionDecision="ask", permissionDecisionReason=str(question), **changes
        )

    def refuse_call(self, reason: str) -> Answer:
        return refusing(
            reason, specific("PreToolUse", permissionDecision="deny", permissionDecisionReason=reason)
        )

    def edit_call(self, event: Event, arguments: Any) -> Answer:
        return specific("PreToolUse", updatedInput=arguments)

    def replace_result(self, event: Event, shown: Any) -> Answer:
        return specific(
            "PostToolUse", updatedToolOutput=results.in_shape_of(event.data["tool_response"], shown)
        )

    def refuse_prompt(self, reason: str) -> Answer:
        return refusing(reason, in_json({"decision": "block", "reason": reason}))

    # No hook can change a failed command's output, but a mod can. Ours fetches the masked text from the store.
    # If the text is still there when the model is about to be called, the mod isn't loaded, and the turn ends.

    def replace_failure(self, session: Session, event: Event, shown: str) -> Answer:
        session.guard.store.update(_key(event.data), lambda _: json.dumps(shown).encode(), limits.DAY)
        return NO_OPINION

    def answer_own(self, session: Session, event: Event) -> Answer:
        store = session.guard.store
        if event.name != MOD_EVENT:
            is_unmasked = any(store.get_many([_key(call) for call in event.data["tool_calls"]]))
            return refusing(_UNMASKED) if is_unmasked else NO_OPINION
        if masked := store.get(_key(event.data)):
            store.update(_key(event.data), lambda _: None, 0)
            return Answer(0, masked)
        verdict = session.observe("tool_result", {"name": event.tool, "result": event.content})
        return Answer(0, json.dumps(screened(verdict, "result", event.content, RESULT)).encode())


def _key(call: Mapping[str, Any]) -> str:
    return f"masked-failure:{call['tool_use_id']}"


def read_event(name: str, kind: Kind, data: Mapping[str, Any], variables: Mapping[str, str]) -> Event:
    """Codex sends the same shape."""
    session_id, agent_id = data["session_id"], data.get("agent_id")
    content = data.get("prompt") or data.get("error") or data.get("last_assistant_message") or ""
    return Event(
        name,
        kind,
        data,
        variables,
        f"{session_id}:{agent_id}" if agent_id else session_id,
        session_id if agent_id else "",
        cwd=data.get("cwd"),
        tool=data["tool_name"] if kind in ("call", "result", "failure") else data.get("tool_name", ""),
        arguments=data.get("tool_input"),
        content=results.readable(data["tool_response"]) if kind == "result" else content,
    )


def specific(event: str, **fields: Any) -> Answer:
    return in_json({"hookSpecificOutput": {"hookEventName": event, **fields}})
