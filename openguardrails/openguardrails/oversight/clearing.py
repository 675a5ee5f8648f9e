"""Let a judge clear a low-risk approval. It never clears a block, a failure or a tainted action."""

from collections.abc import Sequence
from dataclasses import replace

from openguardrails import limits
from openguardrails.composition import Answer
from openguardrails.fanout import Caller
from openguardrails.models import GuardEvent, Verdict
from openguardrails.recent import Recent


class Clearing:
    def __init__(self, judge: Caller, rules: Sequence[str]) -> None:
        self._judge, self._rules = judge, frozenset(rules)
        self._cleared: Recent[str, list[str]] = Recent(limits.SESSIONS_IN_MEMORY)

    def review(self, event: GuardEvent, verdict: Verdict, answers: Sequence[Answer]) -> Verdict:
        if (
            verdict.decision != "require_approval"
            or event.untrusted
            or not all(map(self._is_low_risk, answers))
        ):
            return verdict
        provider = self._judge.provider
        if (
            self._cleared.get(event.guard_id) != verdict.reasons
        ):  # a later altitude with nothing new isn't asked again
            answer = self._judge.start(
                replace(event, payload={**event.payload, "concerns": verdict.reasons})
            )()
            outcome = {"decision": answer.verdict.decision} if answer.verdict else {"error": answer.error}
            evidence = [*verdict.evidence, {"provider": provider, "latency_ms": answer.latency_ms, **outcome}]
            verdict = replace(verdict, evidence=evidence)
            if outcome != {"decision": "allow"}:
                return replace(
                    verdict,
                    reasons=[
                        *verdict.reasons,
                        *filter(None, [answer.error and f"detector {provider} failed: {answer.error}"]),
                    ],
                )
            self._cleared.put(event.guard_id, verdict.reasons)
        return replace(verdict, decision="allow", reasons=[*verdict.reasons, f"cleared by {provider}"])

    def _is_low_risk(self, answer: Answer) -> bool:
        verdict = answer.verdict
        if verdict is None or verdict.decision == "allow":
            return verdict is not None
        return (
            verdict.decision == "require_approval"
            and bool(verdict.rules)
            and self._rules.issuperset(verdict.rules)
        )
