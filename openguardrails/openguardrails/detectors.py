"""The vendor's surface: subclass `Detector`, and map an event to a verdict."""

from collections.abc import Awaitable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pluggy

from openguardrails import limits
from openguardrails.models import (
    KINDS,
    Category,
    Decision,
    GuardEvent,
    Modifications,
    Span,
    Verdict,
    strictest,
)

if TYPE_CHECKING:
    from openguardrails.policy import Policy

hookimpl = pluggy.HookimplMarker("openguardrails")
_LISTED_FINDINGS = 12


class Finding(NamedTuple):
    """One rule that matched."""

    rule: str
    decision: Decision
    category: str
    why: str
    score: float = 0.9
    safer: str = ""  # what the agent could do instead
    spans: Sequence[Span] = ()


class Detector:
    provider: str = ""
    """The stable identity that policies, verdicts and benchmarks use."""
    handles: Sequence[str] = KINDS
    """The kinds of event to receive."""
    timeout_ms: float = limits.DETECTOR_TIMEOUT_MS
    """The deadline, unless the policy sets one."""
    inline: bool = False
    """Run on the caller's thread with no deadline. Only for code that never waits."""

    def evaluate(self, ev: GuardEvent) -> Verdict | Awaitable[Verdict]:
        """Judge one event. May be `async`, and may be called from several threads at once."""
        raise NotImplementedError(f"{type(self).__name__} has no evaluate()")

    @classmethod
    def from_policy(cls, policy: "Policy", settings: Mapping[str, Any]) -> Self:
        """Build the detector from its entry in the policy's `detectors` block."""
        return cls(**settings)

    @classmethod
    @hookimpl
    def openguardrails_detectors(cls) -> "list[type[Detector]]":
        """The discovery hook. It lets an entry point name a class as well as a module."""
        return [cls]

    def verdict(self, ev: GuardEvent, findings: Sequence[Finding] = ()) -> Verdict:
        """The strictest of the findings, or `allow` if there are none."""
        if not findings:
            return Verdict.allow(ev, self.provider)
        decision = strictest(finding.decision for finding in findings)
        scores: dict[str, float] = {}
        for finding in findings:
            scores[finding.category] = max(finding.score, scores.get(finding.category, 0))
        distinct = {(finding.rule, finding.why): finding for finding in findings}.values()
        listed = sorted(distinct, key=lambda finding: finding.decision != decision)[:_LISTED_FINDINGS]
        reasons = [f"matched '{finding.rule}': {finding.why}" for finding in listed]
        if len(distinct) > len(listed):
            reasons.append(f"and {len(distinct) - len(listed)} more")
        spans = [span for finding in findings for span in finding.spans]
        return Verdict(
            ev.event_id,
            ev.guard_id,
            self.provider,
            decision,
            [Category.of(name, score) for name, score in scores.items()],
            reasons,
            list(
                {
                    f.rule: {"rule": f.rule, "category": f.category, "safer": f.safer} for f in findings
                }.values()
            ),
            modifications=Modifications("redact", spans) if spans else None,
        )
