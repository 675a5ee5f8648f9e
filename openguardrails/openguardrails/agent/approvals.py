"""Settle what a verdict stops: redeem a grant, ask a person, or hold it for one."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from openguardrails._util.json_text import dumps
from openguardrails.agent import people, questions, wording
from openguardrails.agent.deployment import refusal
from openguardrails.agent.holds import Hold
from openguardrails.agent.observer import Observer
from openguardrails.agent.questions import Approval, Ask, Question, Reply
from openguardrails.agent.trail import agent_of
from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.engine.composition import PROVIDER

log = logging.getLogger("openguardrails")
_NOT_YET_JUDGED = Verdict("none", "none", PROVIDER, "allow")


@dataclass(frozen=True)
class Outcome:
    """What to do about a tool call."""

    allowed: bool
    arguments: Any  # to run it with, as any `modify` verdict edited them
    message: str  # for the agent, if it is not allowed
    hold_id: str | None  # set if it waits for a person
    verdict: Verdict


class Identity(NamedTuple):
    """What makes a request the same another time. The fields are those of a question."""

    fingerprint: str
    meaning: str = ""
    links: str = ""


class Request(ABC):
    """Something that the guard may stop, from its verdict until that is settled. No method raises."""

    def __init__(self, session: Observer, guard_id: str, arguments: Any) -> None:
        self.session, self.guard_id, self.arguments = session, guard_id, arguments
        self.refusal = ""  # for the agent
        self.hold_id: str | None = None
        self.approved = False
        self.is_released = False  # a person has released its hold, but it was refused for another's sake
        self.question: Question | None = None  # what a person has yet to answer
        self._approved_concerns: set[str] = set()
        self.verdict = _NOT_YET_JUDGED

    @abstractmethod
    def _identity(self) -> Identity: ...

    @abstractmethod
    def _in_words(self) -> str:
        """All of it, for a person."""

    @abstractmethod
    def _on_approval(self) -> None: ...

    def _on_refusal(self) -> None:  # noqa: B027
        """It won't go ahead, at least for now. This must not raise."""

    def _on_waiting(self) -> None:  # noqa: B027
        """It is about to be shown to a person, or has been held."""

    @property
    def outcome(self) -> Outcome:
        """As things stand. While a question is open, it is not allowed."""
        allowed = not (self.refusal or self.question)
        return Outcome(allowed, self.arguments, self.refusal, self.hold_id, self.verdict)

    def settle(self, ask: Ask | None = None) -> Outcome:
        """Redeem a grant, or else ask. With no way to ask, hold it."""
        self.redeem()
        reply = None
        if self.question and ask:
            try:
                reply = ask(self.question)
            except Exception as error:
                log.error("OpenGuardrails could not ask the user, so it holds the action: %r", error)
        return self.finish(reply)

    def redeem(self) -> None:
        """Close the question if a person has answered it before. Otherwise it is about to be shown."""
        if (question := self.question) is None:
            return
        guard = self.session.guard
        try:
            is_standing = guard.store.get(self._session_key(question)) is not None
            if is_standing or guard.holds.redeem(question, self.guard_id):
                self.finish(Approval("session" if is_standing else "once", is_earlier=True))
            else:
                questions.keep(guard.store, question)
                self._on_waiting()
        except Exception as error:
            self._fail(error)

    def finish(self, reply: Reply = None) -> Outcome:
        """Take the person's reply to the open question. With None, nobody was asked, and it is held."""
        question, self.question = self.question, None
        try:
            if question and reply is None:
                self._hold(question)
            elif question:
                self._answer(question, reply)
        except Exception as error:
            self._fail(error)
        return self.outcome

    def _fail(self, error: Exception) -> None:
        """Refuse it, since it can't be judged or settled."""
        subject, session_id = self.session.subject, ascii(self.session.id)[1:-1]
        event = GuardEvent("tool_call", subject=subject, guard_id=self.guard_id, session_id=session_id)
        self.question = None
        self._consider(self.session.guard.conclude(event, refusal(event, error)))

    def _consider(self, verdict: Verdict) -> None:
        """Take a new verdict. A person is asked only if it holds something that they haven't approved."""
        self.verdict = verdict
        if verdict.decision == "block":
            self.refusal, self.question = wording.blocked(verdict), None
            self._on_refusal()
        elif verdict.stops and not self.refusal:
            concerns = verdict.concerns()
            if not (self.approved and self._approved_concerns.issuperset(concerns)):
                self.question = self._question(concerns)

    def _question(self, concerns: list[str]) -> Question:
        fingerprint, meaning, links = self._identity()
        action, requester = self._in_words(), self.session.requester
        if requester:
            fingerprint, meaning = digest(fingerprint, requester), meaning and digest(meaning, requester)
            action = f"{action} {wording.whole_action('for', dict(requester))}"
        return Question(fingerprint, concerns, self.verdict.rules, action, meaning, links, self.guard_id)

    def _answer(self, question: Question, reply: Reply) -> None:
        approval = _approval_in(reply)
        self.approved = approval is not None
        note_answer(self.session, self.guard_id, approval)
        if not self.approved:
            self.refusal = wording.denied(self.verdict)
            self._on_refusal()
            return
        self._approved_concerns.update(question.concerns)
        self._on_approval()
        if reply == "session":
            self.session.guard.store.put(self._session_key(question), b"", limits.SESSION_SECONDS)

    def _hold(self, question: Question) -> Hold:
        hold = self.session.guard.holds.add(question, self.session.id, self.guard_id)
        self.hold_id, self.refusal = hold.id, wording.held(self.verdict, hold.id)
        self._on_refusal()
        self._on_waiting()
        return hold

    def _session_key(self, question: Question) -> str:
        return f"approved:{digest(self.session.id, question.fingerprint, question.rules)}"


def _approval_in(reply: Reply) -> Approval | None:
    if reply is True or reply in ("once", "session"):
        return Approval("session" if reply == "session" else "once")
    return reply if isinstance(reply, Approval) else None


def note_answer(session: Observer, guard_id: str, approval: Approval | None) -> None:
    """Record a no, or who said yes and for how long. An earlier yes has its name in an earlier record."""
    fields: dict[str, Any] = {"guard_id": guard_id, "session_id": session.id, **agent_of(session.subject)}
    if approval:
        fields["scope"] = approval.scope
        fields |= {"earlier": True} if approval.is_earlier else {"by": approval.by or people.person()}
    session.guard.note("approval", "approved" if approval else "denied", **fields)


def settle_together(requests: Sequence[Request], *, is_refused_anyway: bool = False) -> None:
    """For requests that all go ahead or none: grants are spent only if that lets every one through."""
    may_pass = not (is_refused_anyway or any(request.refusal for request in requests))
    waiting = [(request, question) for request in requests if (question := request.question)]
    holds = [request._hold(question) for request, question in waiting]
    may_pass = may_pass and all(hold.is_granted for hold in holds)
    for (request, _), hold in zip(waiting, holds, strict=True):
        if may_pass:
            request.refusal, request.hold_id = "", None
            may_pass = request.settle().allowed  # another request may have won the grant
        else:
            request.question = None
            if hold.is_granted:
                request.refusal, request.is_released = wording.released_but_stopped(request.verdict), True
    for request in () if may_pass else requests:
        request._on_refusal()


def digest(*values: Any) -> str:
    return sha256(dumps(values)).hexdigest()
