"""Let a judge clear a low-risk approval. It never clears a block, a failure or a tainted action."""

from collections.abc import Sequence
from dataclasses import replace

from openguardrails._util.recent import Recent
from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import LISTED_PARTS, Verdict
from openguardrails.engine.composition import Reply
from openguardrails.engine.fanout import Caller


class Clearing:
    def __init__(self, judge: Caller, rules: Sequence[str]) -> None:
        self._judge, self._rules = judge, frozenset(rules)
        self._cleared: Recent[str, list[str]] = Recent(limits.SESSIONS_IN_MEMORY)

    def review(self, event: GuardEvent, verdict: Verdict, replies: Sequence[Reply]) -> Verdict:
        if (
            verdict.decision != "require_approval"
            or event.untrusted
            or not all(map(self._is_low_risk, replies))
        ):
            return verdict
        provider = self._judge.provider
        # A later altitude with nothing new isn't asked about again.
        if self._cleared.get(event.guard_id) != verdict.reasons:
            reply = self._judge.start(
                replace(event, payload={**event.payload, "concerns": verdict.reasons})
            )()
            answer = reply.answer()
            verdict = replace(verdict, answers=[*verdict.answers, answer])
            if answer.decision != "allow":
                return replace(verdict, reasons=verdict.concerns(LISTED_PARTS))
            self._cleared.put(event.guard_id, verdict.reasons)
        return replace(verdict, decision="allow", reasons=[*verdict.reasons, f"cleared by {provider}"])

    def _is_low_risk(self, reply: Reply) -> bool:
        verdict = reply.verdict
        if verdict is None or verdict.decision == "allow":
            return verdict is not None
        return (
            verdict.decision == "require_approval"
            and bool(verdict.rules)
            and self._rules.issuperset(verdict.rules)
        )
