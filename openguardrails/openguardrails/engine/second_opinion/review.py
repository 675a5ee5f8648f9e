"""When the model is asked, and what its answer does.

- Only a "yes" loosens, and only an approval that provenance alone asked for.
- A "no" turns a weighty act that the rules pass into an approval. A failure there counts as any detector's does.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, runtime_checkable

from openguardrails.contract.events import ACTIONS, GuardEvent
from openguardrails.contract.provenance import Labels
from openguardrails.contract.verdicts import LISTED_PARTS, Answer, Finding, Verdict
from openguardrails.engine.composition import Reply, compose, joined, own_verdict
from openguardrails.engine.fanout import Caller
from openguardrails.engine.second_opinion.calls import paused_call
from openguardrails.engine.second_opinion.dialogue import Dialogue
from openguardrails.engine.second_opinion.memory import Memory, Opinion
from openguardrails.policy import Policy
from openguardrails.state import Store

log = logging.getLogger("openguardrails")
EVIDENCE = "second_opinion"
_PROVENANCE = "ogr.provenance"

Outcome = Literal["cleared", "approval stands", "stopped", "passed"]


@runtime_checkable
class Judge(Protocol):
    """What the detector offers beside `evaluate`, whose evidence holds an `answer` and a `reason`."""

    @property
    def has_model(self) -> bool: ...

    def objection(self, ev: GuardEvent, policy: Policy) -> Finding | None: ...


class SecondOpinion:
    def __init__(self, judge: Judge, caller: Caller, policy: Policy, store: Store) -> None:
        self._judge, self._caller, self._policy, self._store = judge, caller, policy, store
        self._has_warned = False

    @property
    def is_on(self) -> bool:
        """A host's own model exists only inside that host. Elsewhere the rules decide alone."""
        if not (self._judge.has_model or self._has_warned):
            self._has_warned = True
            log.warning("OpenGuardrails: clearing.intent has no model in this host; give it a backend")
        return self._judge.has_model

    def review(
        self, event: GuardEvent, verdict: Verdict, replies: Sequence[Reply], dialogue: Dialogue
    ) -> Verdict:
        if event.kind not in ACTIONS or (labels := event.labels) is None:
            return verdict
        if verdict.decision == "require_approval" and _only_provenance_stops(replies):
            return self._clear(event, verdict, replies, self._opinion(event, verdict, labels, dialogue))
        if not verdict.stops and (objection := self._judge.objection(event, self._policy)):
            return self._check(
                event, verdict, replies, self._opinion(event, verdict, labels, dialogue), objection
            )
        return verdict

    def _clear(
        self, event: GuardEvent, verdict: Verdict, replies: Sequence[Reply], opinion: Opinion
    ) -> Verdict:
        if opinion.answer != "yes":
            return self._noted(verdict, opinion, "approval stands")
        passed = Verdict(event.event_id, event.guard_id, _PROVENANCE, "allow")
        rest = [
            reply._replace(verdict=passed) if reply.provider == _PROVENANCE else reply for reply in replies
        ]
        cleared = replace(
            verdict,
            decision=compose(event, self._policy, rest).decision,  # another detector's edit still applies
            reasons=[*verdict.reasons, f"cleared by {self._caller.provider}"],
        )
        return self._noted(cleared, opinion, "cleared")

    def _check(
        self,
        event: GuardEvent,
        verdict: Verdict,
        replies: Sequence[Reply],
        opinion: Opinion,
        objection: Finding,
    ) -> Verdict:
        if opinion.answer == "no":
            verdict = joined(own_verdict(event, objection), verdict)
        elif opinion.answer == "failed":
            failure = Reply(self._caller.provider, None)
            verdict = replace(verdict, decision=compose(event, self._policy, [*replies, failure]).decision)
        return self._noted(verdict, opinion, "stopped" if verdict.stops else "passed")

    def _noted(self, verdict: Verdict, opinion: Opinion, outcome: Outcome) -> Verdict:
        """The model's reason is only evidence. An attacker may have shaped it, so no message shows it."""
        provider, note = (
            self._caller.provider,
            {"answer": opinion.answer, "reason": opinion.reason, "outcome": outcome},
        )
        verdict = replace(verdict, evidence=[*verdict.evidence, {EVIDENCE: note}])
        if opinion.answer == "failed":
            failure = Answer(provider, opinion.latency_ms or 0, None, opinion.reason)
            verdict = replace(verdict, answers=[*verdict.answers, failure])
            return replace(verdict, reasons=verdict.concerns(LISTED_PARTS))
        if opinion.latency_ms is None:
            return verdict
        answer = Answer(provider, opinion.latency_ms, "require_approval" if verdict.stops else "allow")
        return replace(verdict, answers=[*verdict.answers, answer])

    def _opinion(self, event: GuardEvent, verdict: Verdict, labels: Labels, dialogue: Dialogue) -> Opinion:
        record = dialogue.read()
        if not record.messages:
            return Opinion("not asked", "the user's words aren't known")
        if verdict.stops and record.is_guessed:
            return Opinion("not asked", "the conversation is only guessed")
        if verdict.stops and _is_ruled_out(event, labels):  # the words that did so may no longer be kept
            return Opinion("not asked", "the user ruled this out")
        memory = Memory(self._store, dialogue.session, record.messages[-1], event, verdict)
        if opinion := memory.recall():
            return opinion
        if event.kind not in ("tool_call", "exec") or event.surroundings.watched:
            return Opinion("not asked", "only calls and commands are asked about")
        call, is_whole = paused_call(event, labels)
        if verdict.stops and not is_whole:
            return Opinion("not asked", "a question can't show all that the call does")
        calls = [made for _, guard_id, made in record.calls if guard_id != event.guard_id]
        opinion = self._ask(event, {"user_messages": record.words, "earlier_calls": calls, "call": call})
        memory.keep(opinion)
        return opinion

    def _ask(self, event: GuardEvent, question: dict[str, Any]) -> Opinion:
        reply = self._caller.start(GuardEvent("tool_call", payload=question, guard_id=event.guard_id))()
        if reply.verdict is None:
            return Opinion("failed", reply.error, reply.latency_ms)
        (said,) = reply.verdict.evidence
        return Opinion(said["answer"], said["reason"], reply.latency_ms)


def _only_provenance_stops(replies: Sequence[Reply]) -> bool:
    stops = {
        r.provider: r.verdict and r.verdict.decision for r in replies if not r.verdict or r.verdict.stops
    }
    return stops == {_PROVENANCE: "require_approval"}


def _is_ruled_out(event: GuardEvent, labels: Labels) -> bool:
    acts = (effect for effect in event.effects if effect.kind == "act")
    return any(act.family in labels.trace(act.target).prohibited for act in acts)
