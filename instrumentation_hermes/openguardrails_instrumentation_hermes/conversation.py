"""The user messages of one conversation: each is judged once, and edited in every later request."""

import re
from collections.abc import Sequence
from typing import Any

from openguardrails import OGRError, Session
from openguardrails._util.lock import Lock
from openguardrails.agent import payload_edits, payloads, prompts
from openguardrails.agent.session import screened
from openguardrails_instrumentation_hermes import messages


class Conversation:
    def __init__(self, delegated_by: str = "") -> None:
        self.heard = False
        self._parent, self._linked = delegated_by, not delegated_by
        self._history: list[dict[str, Any]] = []
        self._waiting: list[str] = []
        self._seen: set[int] = set()  # hashes of the messages that were met in the history
        self._edits: dict[str, str] = {}
        self._lock = Lock("a conversation")

    def hear(self, text: str, history: Sequence[Any]) -> None:
        """Take a new message. `history` ends with it."""
        if not self.heard:
            self._history = [message for message in history[:-1] if isinstance(message, dict)]
        self.heard = True
        for message in history[:-1]:
            if isinstance(message, dict) and message.get("role") == "user":
                earlier = messages.text_of(message.get("content"))
                if hash(earlier) not in self._seen:
                    if messages.is_delivery(earlier):
                        self._waiting.append(earlier)
                    self._seen.add(hash(earlier))
        self._waiting.append(text)

    def catch_up(self, session: Session) -> None:
        """Judge what is waiting. If this raises, it is all still waiting."""
        if self._linked and not self._waiting:
            return
        with self._lock:
            if not self._linked:
                session.inherit(self._parent, subagent=True)
                self._linked = True
            self._resume(session)
            while self._waiting:
                self._judge(session, self._waiting[0])
                del self._waiting[0]

    def edit(self, request: dict[str, Any]) -> None:
        for part in payloads.request_parts(request) if self._edits else ():
            if part.role == "user":
                payload_edits.put(request, part, self._edited(part.value))

    def _edited(self, text: str) -> str:
        for old, new in list(self._edits.items()):
            if old in text:  # as a whole, so that a withheld "hi" doesn't spoil "this"
                text = new.join(re.split(rf"(?<!\w){re.escape(old)}(?!\w)", text))
        return text

    def _resume(self, session: Session) -> None:
        """Hermes stores messages as they were before our edits, and may have run without us."""
        unlabelled = bool(self._history) and not session.labels.stored
        for message in self._history:
            text = messages.text_of(message.get("content"))
            if message.get("role") == "user":
                self._judge(session, text, learn=unlabelled)
            elif message.get("role") == "tool" and unlabelled:
                session.tool_result(
                    str(message.get("name") or message.get("tool_name") or "unknown"), {}, text
                )
        self._history = []

    def _judge(self, session: Session, message: str, *, learn: bool = True) -> None:
        for text, trust, ref in prompts.split("hermes", message):
            is_typed = trust == "trusted"
            if is_typed and self._parent:
                continue  # a goal that the parent model wrote, and that was judged as its tool call
            key = "text" if is_typed else "result"
            if not learn:
                verdict = session.observe("user_input" if is_typed else "tool_result", {key: text})
            else:
                verdict = session.user_input(text) if is_typed else session.content(text, ref, trust=trust)
            if ref == "a skill" and (skill := session.skill_load("invoked", text)).stops:
                verdict = skill
            if verdict.stops and "guard-fault" in verdict.rules:
                raise OGRError(verdict.explain())
            if verdict.decision != "allow":
                self._edits[text] = screened(verdict, key, text, "message")
