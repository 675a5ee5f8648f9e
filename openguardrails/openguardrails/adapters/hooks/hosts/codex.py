"""Codex CLI. It would run a tool that a hook asks about, so every question becomes a hold."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import psutil

from openguardrails._util.lock import Lock
from openguardrails._util.recent import Recent
from openguardrails.adapters.hooks import results
from openguardrails.adapters.hooks.events import Answer, Event, Kind, refusing
from openguardrails.adapters.hooks.hosts.base import Host, records_in
from openguardrails.adapters.hooks.hosts.claude_code import read_event, specific
from openguardrails.agent.session import Session
from openguardrails.contract import limits
from openguardrails.contract.frozen import all_text

_STILL_RUNNING = re.compile(r'Process running with session ID \d|"session_id": ?\d')
_RECENT_CALLS = 64
_RECENT_BYTES = 4 * limits.MB


class Codex(Host):
    name = "codex"
    events: Mapping[str, Kind] = {
        "SessionStart": "start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "call",
        "PostToolUse": "result",
        "Stop": "end",
    }

    def __init__(self) -> None:
        self._transcripts: Recent[str, _Transcript] = Recent(limits.SESSIONS_IN_MEMORY)

    def read(self, name: str, data: Mapping[str, Any], variables: Mapping[str, str]) -> Event:
        event = read_event(name, self.events[name], data, variables)
        return event if event.tool else event._replace(workspace=event.cwd)  # a tool may run anywhere

    def first_session(self, event: Event) -> str | None:
        about = (record["payload"] for record in records_in(event) if record.get("type") == "session_meta")
        return next((it.get("forked_from_id") or event.session_id for it in about), None)

    def catch_up(self, session: Session, event: Event) -> None:
        """No hook sees what a command prints while it still runs, or what the agent types into it."""
        path = str(event.data.get("transcript_path"))
        if not (transcript := self._transcripts.get(path)):
            self._transcripts.put(path, transcript := _Transcript(path))
        for call, output in transcript.unseen_outputs():
            if call.get("name") == "exec_command":
                session.tool_result("exec_command", json.loads(call["arguments"]), output)
            else:
                session.content(output, "a running command's output")
        session.hides_typing = transcript.may_open_a_terminal(event.data.get("tool_use_id", ""))

    def can_ask(self, event: Event, process: psutil.Process | None) -> bool:
        return False

    def refuse_call(self, reason: str) -> Answer:
        return refusing(reason)

    def edit_call(self, event: Event, arguments: Any) -> Answer:
        """Codex takes an edit only with `allow`, which in Codex approves nothing."""
        return specific("PreToolUse", permissionDecision="allow", updatedInput=arguments)

    def replace_result(self, event: Event, shown: Any) -> Answer:
        return refusing(results.as_text(shown))

    def refuse_prompt(self, reason: str) -> Answer:
        return refusing(reason)


class _Transcript:
    """The calls and outputs that Codex has added to its record of a session."""

    def __init__(self, path: str) -> None:
        self._path, self._offset, self._lock = path, 0, Lock("a transcript")
        self._calls: Recent[str, dict[str, Any]] = Recent(_RECENT_CALLS)

    def unseen_outputs(self) -> list[tuple[dict[str, Any], str]]:
        """What the model has read of commands that were still running, each with its call."""
        found = []
        with self._lock:
            for item in self._new_items():
                if "output" not in item:
                    self._calls.put(item["call_id"], item)
                elif _STILL_RUNNING.search(output := all_text(item["output"])):
                    found.append((self._calls.get(item["call_id"]) or {}, output))
        return found

    def may_open_a_terminal(self, call_id: str) -> bool:
        """Only a command with `tty` takes input later. What a script passes to one is not recorded."""
        try:
            return bool(json.loads((self._calls.get(call_id) or {})["arguments"]).get("tty"))
        except (KeyError, ValueError):
            return True

    def _new_items(self) -> Iterator[dict[str, Any]]:
        with suppress(OSError), open(self._path, "rb") as file:  # a session may keep no record
            self._offset = file.seek(max(self._offset, file.seek(0, 2) - _RECENT_BYTES))
            for line in filter(lambda line: line.endswith(b"\n"), file):
                self._offset += len(line)
                with suppress(ValueError):
                    record = json.loads(line) if b'"call_id"' in line else {}
                    if record.get("type") == "response_item" and "call_id" in record["payload"]:
                        yield record["payload"]
