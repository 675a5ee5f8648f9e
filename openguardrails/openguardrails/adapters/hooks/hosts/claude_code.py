"""Claude Code."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import compress
from typing import Any

import psutil

from openguardrails.adapters.hooks import callers, results
from openguardrails.adapters.hooks.events import NO_OPINION, Answer, Event, Kind, in_json, refusing
from openguardrails.adapters.hooks.hosts.base import BROKEN, Host, printing, records_in
from openguardrails.agent import wording
from openguardrails.agent.prompts import Piece
from openguardrails.agent.questions import Question
from openguardrails.agent.session import RESULT, Session, screened
from openguardrails.contract import limits
from openguardrails.effects import folders

MOD_EVENT = "mod"
# Their hook gets the whole file, of which the model sees nothing.
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_MENTION = re.compile(r'(?:^|\s)@(?:"([^"]+)"|([^\s#]*\w))')
_REWIND = "Use /rewind before you go on, or the model will see that output."
_UNMASKED = (
    "OpenGuardrails ended this turn: a command failed, and its output can't be masked without the guard's mod. "
    f"{_REWIND} `ogr install claude-code` adds the mod."
)
_NOT_WITHHELD = (
    f"OpenGuardrails ended this turn: Claude Code kept a result that had to be withheld. {_REWIND}"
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
    writes_in_parallel = False

    def if_broken(self, kind: Kind) -> str:
        return printing(_end_turn(BROKEN)) if kind in ("result", "failure") else super().if_broken(kind)

    def is_borrowed(self, data: Mapping[str, Any], client_id: int, name: str) -> bool:
        """Copilot runs a project's Claude Code hooks, and dates its events. A name alone is easy to fake."""
        if "timestamp" not in data:
            return False
        return callers.program_of(callers.host_process(client_id, self.command(name))) == "copilot"

    def read(self, name: str, data: Mapping[str, Any], variables: Mapping[str, str]) -> Event:
        event = read_event(name, self.events[name], data, variables)
        event = event._replace(workspace=variables.get("CLAUDE_PROJECT_DIR"))
        return event._replace(content="") if event.tool in _EDITORS and event.kind == "result" else event

    def first_session(self, event: Event) -> str | None:
        replies = (record for record in records_in(event) if record.get("type") == "assistant")
        return next((reply.get("requestSessionId", event.session_id) for reply in replies), None)

    def attachments(self, event: Event) -> Iterator[Piece]:
        for quoted, plain in dict.fromkeys(_MENTION.findall(event.content)):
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
        return in_json(_replacement(event, shown))

    def withhold_after_fault(self, event: Event, note: str) -> Answer:
        """Nothing can check that the note takes the result's place, so the turn ends too."""
        return _end_turn(f"{note} {_REWIND}", **(_replacement(event, note) if event.data else {}))

    def refuse_prompt(self, reason: str) -> Answer:
        return refusing(reason, in_json({"decision": "block", "reason": reason}))

    # No hook can change a failed command's output, but a mod can. Ours fetches the masked text from the store.
    # If the text is still there when the model is about to be called, the mod isn't loaded, and the turn ends.
    # It also ends if a withheld result is still there, since a note of the wrong shape is ignored without a word.

    def show(self, session: Session, event: Event, shown: Any) -> Answer:
        store = session.guard.store
        if event.kind == "failure":
            store.put(_key("masked-failure", event.data), json.dumps(shown).encode(), limits.DAY)
            return NO_OPINION
        answer = self.replace_result(event, shown)
        if wording.is_withheld(shown) and event.content and wording.WITHHELD.encode() in answer.output:
            store.put(_key("withheld", event.data), b"1", limits.DAY)  # the model was to see some text of it
        return answer

    def answer_own(self, session: Session, event: Event) -> Answer:
        return _answer_mod(session, event) if event.name == MOD_EVENT else _check_batch(session, event)


def _check_batch(session: Session, event: Event) -> Answer:
    store, calls = session.guard.store, event.data["tool_calls"]
    if any(store.get_many([_key("masked-failure", call) for call in calls])):
        return refusing(_UNMASKED)
    withheld = compress(calls, store.get_many([_key("withheld", call) for call in calls]))
    if any(wording.WITHHELD not in json.dumps(call.get("tool_response")) for call in withheld):
        return refusing(_NOT_WITHHELD)
    return NO_OPINION


def _answer_mod(session: Session, event: Event) -> Answer:
    store, key = session.guard.store, _key("masked-failure", event.data)
    if masked := store.get(key):
        store.update(key, lambda _: None, 0)
        return Answer(0, masked)
    verdict = session.observe("tool_result", {"name": event.tool, "result": event.content})
    return Answer(0, json.dumps(screened(verdict, "result", event.content, RESULT)).encode())


def _key(what: str, call: Mapping[str, Any]) -> str:
    return f"{what}:{call['tool_use_id']}"


def _replacement(event: Event, shown: Any) -> dict[str, Any]:
    result = results.in_shape_of(event.data["tool_response"], shown)
    if event.tool == "Read" and isinstance(shown, str):  # the model's API refuses a note as an image's bytes
        file = {"filePath": "", "content": shown, "numLines": 1, "startLine": 1, "totalLines": 1}
        result = {"type": "text", "file": file}
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": result}}


def _end_turn(reason: str, **more: Any) -> Answer:
    """Exit status 2 would leave a result visible, and call the model."""
    return in_json({"continue": False, "stopReason": reason, **more})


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
