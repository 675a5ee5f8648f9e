"""Judge one step with a guard: each new message once, and each tool call as it comes."""

import time
from collections import Counter
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

from openguardrails import edits, limits
from openguardrails.errors import LimitError
from openguardrails.frozen import FrozenDict
from openguardrails.guard import Guard
from openguardrails.models import GuardEvent, Verdict, new_id
from openguardrails.oversight.holds import Hold, fingerprint, shown
from openguardrails.policy import Policy
from openguardrails.recent import Recent
from openguardrails.server import conversations, replies
from openguardrails.server.conversations import digest
from openguardrails.server.payloads import Part, Unreadable, arguments_of, request_parts, response_parts
from openguardrails.server.replies import Outcome
from openguardrails.server.wire import Step, dumps, loads
from openguardrails.session import Session

_HINT_SECONDS = 60  # how long a worker goes by what it last read about a tool
_HELD = (
    "Refused by OpenGuardrails: this needs a person's approval (require_approval). "
    "It is held for the user as {}, so don't retry it until they say so."
)
_RELEASED = "The user has approved this, but the step was stopped for another reason. Retry it on its own."


class _Question(NamedTuple):
    """Something that needs a person. Only the model's words are in more than one part."""

    parts: list[Part]
    verdict: Verdict
    fingerprint: str
    mark: str = ""


class _Progress:
    """What has been decided about a step so far."""

    def __init__(self, session: Session, step: Step) -> None:
        self.session = session
        self.asker = {
            key: who for key, who in (("user", step.agent_user), ("workspace", step.agent_workspace)) if who
        }
        self.outcomes: list[tuple[str, Outcome]] = []
        self.questions: list[_Question] = []

    def add(self, parts: list[Part], verdict: Verdict, mark: str = "", refusal: str = "") -> None:
        """An outcome with a `mark` is stored under it, unless something went unjudged."""
        part = replies.joined(parts)
        if verdict.decision == "require_approval" and not refusal:
            is_call = part.role == "call"
            identity = (
                fingerprint(self.session, part.name, part.value)
                if is_call
                else digest(part.role, part.name, part.value)
            )
            if self.asker:  # one person's grant is no use to another
                identity = digest(identity, self.asker)
            self.questions.append(_Question(parts, verdict, identity, mark))
            return
        found = replies.outcome(verdict, part, refusal)
        self.outcomes += replies.located(found, parts)
        if mark and not found.unjudged:
            self.session.guard.store.put(mark, dumps(found[:3]), limits.CONTENT_SECONDS)


class Judge:
    def __init__(self, guard: Guard, workspace: str | None = None) -> None:
        self.guard = guard
        self._workspace = workspace
        self._edition: tuple[Policy | None, str] = (None, "")
        self._tools: Recent[str, float] = Recent(4096)

    def step(self, step: Step, deadline: float) -> dict[str, Any]:
        """The v1.0 verdict. After `deadline`, by the monotonic clock, nobody waits for it."""
        policy, store = self.guard.policy, self.guard.store
        if step.kind == "step/request":
            parts = request_parts(step.payload)
            progress = self._begin(step, conversations.of_request(store, step, parts))
            self._request(progress, parts, policy)
        else:
            parts = response_parts(step.payload)
            progress = self._begin(step, conversations.of_response(store, step))
            self._response(progress, parts, policy)
        if progress.questions:
            self._settle(progress, is_late=time.monotonic() > deadline)
        verdict = replies.reply(progress.outcomes)
        if policy.mode == "monitor":  # which doesn't even block for an edit that can't be made
            verdict["decision"] = "allow"
        return verdict

    def fault(self, error: Exception, event_id: str = "") -> dict[str, Any]:
        """The recorded verdict on a step that couldn't be judged."""
        event = GuardEvent("model_output", "gateway", event_id=event_id or new_id())
        if isinstance(error, RecursionError):
            error = LimitError("the payload is nested too deeply")
        _ = self.guard.policy  # takes in an edit, which may have ended monitor mode
        verdict = self.guard.conclude(event, self.guard.refuse(event, error))
        return replies.reply([("payload", replies.outcome(verdict)._replace(unjudged=True))])

    def _begin(self, step: Step, session_id: str) -> _Progress:
        session = self.guard.session(session_id, cwd=self._workspace)
        if step.agent_id or step.agent_type:
            session = copy(session)  # other agents may be using it
            session.subject = FrozenDict(agent_id=step.agent_id or "agent", agent_type=step.agent_type)
        return _Progress(session, step)

    def _request(self, progress: _Progress, parts: list[Part], policy: Policy) -> None:
        """A request repeats the conversation, so each part's outcome is stored under a mark."""
        session, edition = progress.session, self._edition_of(policy)
        calls: dict[str, Part] = {}
        said = ""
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
                name = digest(edition, scope, part.role, part.name, part.call_id, part.value, cause)
                repeats[name] += 1
                inputs[f"seen:{name}:{repeats[name]}"] = part, cause
        is_labelled = bool(session.labels.stored)  # if its labels are gone, a session is read again
        for mark, stored in zip(inputs, self.guard.store.get_many(list(inputs)), strict=True):
            part, cause = inputs[mark]
            if stored and (is_labelled or part.role == "definition"):
                progress.outcomes.append((part.path, Outcome(*loads(stored))))
            else:
                progress.add([part], self._read(session, part, cause), mark)
        progress.outcomes.reverse()  # the newest first, so that the reply takes its id

    def _response(self, progress: _Progress, parts: list[Part], policy: Policy) -> None:
        session = progress.session
        calls: dict[str, Part] = {}
        for part in parts:
            if part.role == "call":
                calls[part.call_id] = part = part._replace(value=arguments_of(part))
                progress.add([part], self._call(session, part))
            elif part.role != "model":  # nothing in a response is the user's own word
                part = part if part.role == "result" else part._replace(role="attachment")
                progress.add([part], self._read(session, part, _cause(part, calls, "")))
        words = [part for part in parts if part.role == "model"]
        if words or policy.limits:  # as one event, since budgets count each as a model call
            words = words or [Part("model", "payload", "", is_verbatim=False)]
            made = [
                {"id": call.call_id, "name": call.name, "arguments": call.value} for call in calls.values()
            ]
            progress.add(words, session.model_output(replies.joined(words).value, made))

    def _call(self, session: Session, call: Part) -> Verdict:
        self._recall_tool(call.name)
        verdict = session.tool_call(call.name, call.value)
        if verdict.modifications and verdict.decision != "block" and call.is_verbatim:
            edited = edits.apply(verdict, {"name": call.name, "arguments": call.value})["arguments"]
            again = session.tool_call(call.name, edited, guard_id=verdict.guard_id)
            return replace(again, modifications=verdict.modifications) if again.stops else verdict
        return verdict

    def _read(self, session: Session, part: Part, cause: Any) -> Verdict:
        """Judge and label something that the model is about to read."""
        match part.role:
            case "definition":
                hints = dumps([part.value["description"][:200], part.value["annotations"]])
                self.guard.store.put(f"tool:{digest(part.name)}", hints, limits.SESSION_SECONDS)
                is_foreign = part.name.startswith("mcp_")
                return session.tool_register(part.name, **part.value, pin="first" if is_foreign else "none")
            case "user":
                if cause:  # a "yes" agrees to this, and another worker may have judged it
                    self.guard.ledger.agent_said(session.id, cause)
                return session.user_input(part.value)
            case "system":
                return session.content(part.value, "the system prompt", "system", "trusted")
            case "result" if cause:
                name, arguments = cause
                self._recall_tool(name)
                return session.tool_result(name, arguments, part.value)
        return session.content(part.value, part.name or "an attachment or a result of an unknown call")

    def _settle(self, progress: _Progress, *, is_late: bool) -> None:
        """Hold each question. Grants are spent only if that lets the whole step through."""
        session, holds = progress.session, self.guard.holds

        def hold(question: _Question) -> Hold:
            part = replies.joined(question.parts)
            label = part.name if part.role == "call" else f"{part.role} {part.name}".strip()
            action = shown(label, part.value) + (f" {shown('for', progress.asker)}" if progress.asker else "")
            return holds.add(question.fingerprint, action, question.verdict, session.id)

        waiting = [(question, hold(question)) for question in progress.questions]
        is_doomed = is_late or any(found.blocks for _, found in progress.outcomes)
        may_pass = not is_doomed and all(held.is_granted for _, held in waiting)
        for question, held in sorted(waiting, key=lambda pair: pair[1].is_granted):
            parts, verdict, identity, mark = question
            if may_pass and holds.redeem(identity, verdict.guard_id):
                _accept(session, parts[0])
                progress.add(
                    parts, replace(verdict, decision="redact" if verdict.modifications else "allow"), mark
                )
                continue
            if may_pass:  # another request won the grant
                held, may_pass = hold(question), False
            progress.add(parts, verdict, refusal=_RELEASED if held.is_granted else _HELD.format(held.id))

    def _recall_tool(self, name: str) -> None:
        """Learn what a tool said of itself, to whichever worker."""
        now = time.monotonic()
        if now >= self._tools.get(name, 0):
            if stored := self.guard.store.get(f"tool:{digest(name)}"):
                self.guard.tools.register(name, *loads(stored))
            self._tools.put(name[:256], now + _HINT_SECONDS)

    def _edition_of(self, policy: Policy) -> str:
        """Marks hold for one policy, so after an edit a conversation is judged again."""
        edition = self._edition
        if edition[0] is not policy:
            self._edition = edition = policy, digest(policy.to_json())
        return edition[1]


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


def _accept(session: Session, part: Part) -> None:
    """Tell the session what a person has approved."""
    if part.role == "call":
        session.approved(part.name, part.value)
    elif part.role == "definition" and part.name.startswith("mcp_"):
        session.tool_register(part.name, **part.value, pin="this")
