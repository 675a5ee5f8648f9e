"""Judge one step with a guard: each new message once, and each tool call as it comes."""

import time
from collections import Counter
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

from openguardrails._util.json_text import dumps, loads
from openguardrails.agent import learning, wording
from openguardrails.agent.actions import Action
from openguardrails.agent.approvals import Identity, Request, digest, settle_together
from openguardrails.agent.definitions import usual_pin
from openguardrails.agent.deployment import refusal
from openguardrails.agent.guard import Guard
from openguardrails.agent.observer import Where
from openguardrails.agent.payloads import Part, Unreadable, arguments_of, request_parts, response_parts
from openguardrails.agent.session import Session
from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError, OGRError
from openguardrails.contract.events import ANONYMOUS, GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.contract.wire import new_id
from openguardrails.policy import Policy
from openguardrails.server import conversations, dropped_spans, replies
from openguardrails.server.replies import PartReply
from openguardrails.server.wire import Step

_MARKS_VERSION = 2


class _Text(Request):
    """A message, a result or a definition. In v1.0 it can't be withheld, so one that needs approval is held."""

    def __init__(self, session: Session, part: Part, verdict: Verdict) -> None:
        super().__init__(session, verdict.guard_id, None)
        self._part = part
        self._consider(verdict)

    def _identity(self) -> Identity:
        return Identity(digest(self._part.role, self._part.name, self._part.value))

    def _in_words(self) -> str:
        return wording.whole_action(f"{self._part.role} {self._part.name}".strip(), self._part.value)

    def _on_approval(self) -> None:
        if self._part.role == "definition":
            self.session.guard.definitions.accept(self._part.name)


class _Judged(NamedTuple):
    parts: list[Part]  # only the model's words are in more than one
    request: Request
    mark: str = ""  # what its reply is stored under, for when the conversation is sent again

    @property
    def is_at_issue(self) -> bool:
        verdict = self.request.verdict
        return verdict.decision != "allow" or verdict.modifications is not None

    def without_spans(self) -> "_Judged":
        return self._replace(parts=[part._replace(is_verbatim=False) for part in self.parts])


class Judge:
    def __init__(self, guard: Guard, workspace: str | None = None) -> None:
        self.guard = guard
        self._workspace = workspace or "/workspace"
        self._edition: tuple[Policy | None, str] = (None, "")

    def step(self, step: Step, deadline: float, folder: str | None = None) -> dict[str, Any]:
        """The v1.0 verdict. After `deadline`, by the monotonic clock, nobody waits for it.

        `folder` is the client's workspace, if it sent one.
        """
        policy = self.guard.policy
        if step.is_request:
            parts = dropped_spans.in_request(self.guard.store, step, request_parts(step.payload))
            session = self._session(step, conversations.of_request(self.guard, step, parts), folder)
            judged, known = self._request(session, parts, policy)
        else:
            parts = response_parts(step.payload)
            session = self._session(step, conversations.of_response(self.guard, step), folder)
            judged, known = _response(session, parts, policy), []
            if any(item.is_at_issue for item in judged) and dropped_spans.in_response(self.guard.store, step):
                judged = [item.without_spans() for item in judged]
        is_refused = time.monotonic() > deadline or any(reply.blocks for _, reply in known)
        is_refused = is_refused or any(replies.cannot_edit(item.request, item.parts) for item in judged)
        settle_together([item.request for item in judged], is_refused_anyway=is_refused)
        judged.sort(key=lambda item: item.request.is_released)  # a client shows only the first refusal
        verdict = replies.reply([located for item in judged for located in self._reply(item)] + known)
        if policy.mode == "monitor":  # which doesn't even block for an edit that can't be made
            verdict["decision"] = "allow"
        return verdict

    def fault(self, error: Exception, event_id: str = "", step: Step | None = None) -> dict[str, Any]:
        """The recorded verdict on a step that couldn't be judged."""
        subject = step.subject if step else ANONYMOUS
        event = GuardEvent("model_output", "gateway", subject, event_id=event_id or new_id())
        if isinstance(error, RecursionError):
            error = LimitError("the payload is nested too deeply")
        self.guard.reload()  # an edit may have ended monitor mode
        return replies.unjudged(self.guard.conclude(event, refusal(event, error)))

    def _session(self, step: Step, conversation: conversations.Conversation, folder: str | None) -> Session:
        # It is a copy, since other threads may be using the session.
        session = copy(self.guard.session(conversation.session, cwd=folder or self._workspace))
        session.is_guessed = conversation.is_guessed
        requester = {"user": step.agent_user, "workspace": step.agent_workspace, "folder": folder}
        session.requester = {key: name for key, name in requester.items() if name}
        session.subject = step.subject
        return session

    def _request(
        self, session: Session, parts: list[Part], policy: Policy
    ) -> tuple[list[_Judged], list[tuple[str, PartReply]]]:
        """What is new in the conversation, and the stored replies to the rest. The newest come first."""
        edition, said = self._edition_of(policy), ""
        calls: dict[str, Part] = {}
        repeats: Counter[str] = Counter()
        inputs: dict[str, tuple[Part, Any]] = {}
        for part in parts:
            if part.role == "call":
                calls[part.call_id] = part
            elif part.role == "model":
                said = part.value
            else:
                cause = _cause(part, calls, said)
                scope = None if part.role == "definition" else session.id
                name = digest(
                    edition, scope, part.role, part.name, part.call_id, part.value, cause, part.is_verbatim
                )
                repeats[name] += 1
                inputs[f"seen:{name}:{repeats[name]}"] = part, cause
        is_labelled = bool(session.labels.stored)  # if its labels are gone, a session is read again
        if not is_labelled:
            _recall_shell(session, parts)
        judged, known = [], []
        for mark, stored in zip(inputs, self.guard.store.get_many(list(inputs)), strict=True):
            part, cause = inputs[mark]
            if stored and (is_labelled or part.role == "definition"):
                known.append((part.path, PartReply(*loads(stored))))
            else:
                judged.append(_Judged([part], _read(session, part, cause), mark))
        return judged[::-1], known[::-1]

    def _reply(self, judged: _Judged) -> list[tuple[str, PartReply]]:
        parts, request, mark = judged
        reply = replies.to_request(request, parts)
        if mark and not (reply.unjudged or request.hold_id):
            self.guard.store.put(mark, dumps(reply[:3]), limits.CONTENT_SECONDS)
        return replies.located(reply, parts)

    def _edition_of(self, policy: Policy) -> str:
        """Marks hold for one policy, so after an edit a conversation is judged again."""
        edition = self._edition
        if edition[0] is not policy:
            layers = filter(None, [policy.user, policy.machine])
            self._edition = edition = policy, digest(_MARKS_VERSION, *(layer.digest() for layer in layers))
        return edition[1]


def _response(session: Session, parts: list[Part], policy: Policy) -> list[_Judged]:
    judged = []
    calls: dict[str, Part] = {}
    for part in parts:
        if part.role == "call":
            calls[part.call_id] = part = part._replace(value=arguments_of(part))
            judged.append(_Judged([part], Action(session, part.name, part.value, Where()).judge()))
        elif part.role != "model":  # nothing in a response is the user's own word
            part = part if part.role in ("result", "definition") else part._replace(role="attachment")
            judged.append(_Judged([part], _read(session, part, _cause(part, calls, ""))))
    words = [part for part in parts if part.role == "model"]
    if words or policy.limits:  # as one event, since budgets count each as a model call
        words = words or [Part("model", "payload", "", is_verbatim=False)]
        made = [{"id": call.call_id, "name": call.name, "arguments": call.value} for call in calls.values()]
        text = replies.joined(words)
        judged.append(_Judged(words, _Text(session, text, session.model_output(text.value, made))))
    return judged


def _recall_shell(session: Session, parts: list[Part]) -> None:
    """A conversation that we meet halfway may already have changed its shell."""
    for part in parts:
        if part.role == "call":
            with suppress(OGRError, Unreadable):  # it was refused when it was made
                call = {"name": part.name, "arguments": arguments_of(part)}
                event = session.event("tool_call", call, new_id(), Where())
                learning.carry_shell(session.guard, event, sure=False)


def _read(session: Session, part: Part, cause: Any) -> Request:
    """Judge and label something that the model is about to read."""
    match part.role:
        case "definition":
            verdict = session.tool_register(part.name, **part.value, pin=usual_pin(part.name))
        case "user":
            if cause:  # a "yes" agrees to this, and the response that held it may never have come our way
                session.guard.ledger.agent_said(session.id, cause)
            verdict = session.user_input(part.value)
        case "system":
            verdict = session.content(part.value, "the system prompt", "system", "trusted")
        case "result" if cause:
            verdict = session.tool_result(cause[0], cause[1], part.value)
        case _:
            verdict = session.content(part.value, part.name or "an attachment or a result of an unknown call")
    return _Text(session, part, verdict)


def _cause(part: Part, calls: dict[str, Part], said: str) -> Any:
    """What a part answers: the model's last words, or a call's name and arguments."""
    if part.role == "user":
        return said
    call = calls.get(part.call_id) if part.role == "result" else None
    if call is None or not (part.call_id or part.name == call.name):
        return None
    try:
        return call.name, arguments_of(call)
    except Unreadable:  # it was refused when it was made
        return None
