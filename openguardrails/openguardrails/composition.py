"""Combine detectors' answers into one decision. Pure functions.

Each category is decided alone under its own rule, and the strictest result wins, so a lenient
rule for one category can't loosen another. A failed detector never counts as an `allow`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from openguardrails.models import (
    SEVERITY,
    Category,
    Decision,
    GuardEvent,
    Modifications,
    Verdict,
    strictest,
)
from openguardrails.policy import CompositionRule, Policy

PROVIDER = "ogr.runtime"
_ALWAYS_BLOCKED = "safety.sexual.minors"
_UNCATEGORISED = ""


class Answer(NamedTuple):
    """What came back from one detector: a verdict, or else an error."""

    provider: str
    verdict: Verdict | None
    latency_ms: float = 0.0
    error: str = ""


class Ruling(NamedTuple):
    category: str
    rule: CompositionRule
    decision: Decision
    backers: dict[str, Verdict]


def _score(verdict: Verdict, category: str) -> float | None:
    """How strongly the verdict objects to this category, if it does."""
    if verdict.decision == "allow":
        return None
    if not verdict.categories:
        return 1.0 if category == _UNCATEGORISED else None
    return max((c.score for c in verdict.categories if c.id == category), default=None)


def _counted(rule: CompositionRule, answers: Sequence[Answer]) -> list[Answer]:
    if rule.providers is None:
        return list(answers)
    return [answer for name in rule.providers for answer in answers if answer.provider == name]


def _decide(category: str, rule: CompositionRule, answers: Sequence[Answer]) -> Ruling:
    always = category == _ALWAYS_BLOCKED
    voters = {a.provider: a.verdict for a in (answers if always else _counted(rule, answers)) if a.verdict}
    if rule.strategy == "first-available" and not always:
        voters = dict(list(voters.items())[:1])
    floor = rule.quorum.min_score if rule.quorum and not always else 0
    backers = {p: v for p, v in voters.items() if (s := _score(v, category)) is not None and s >= floor}
    decision = strictest(verdict.decision for verdict in backers.values())
    if always:
        decision = "block"
    elif rule.quorum and len(backers) < rule.quorum.count:
        decision = "allow"
    elif rule.strategy == "weighted":
        totals: dict[Decision, float] = {"allow": 0}
        for provider in sorted(voters):
            vote = backers[provider].decision if provider in backers else "allow"
            totals[vote] = totals.get(vote, 0) + rule.weights.get(provider, 1)
        decision = max(totals, key=lambda vote: (round(totals[vote], 9), SEVERITY[vote]))
    return Ruling(category, rule, decision, backers)


def rulings(policy: Policy, answers: Sequence[Answer]) -> list[Ruling]:
    """One ruling for each category that some detector objects to."""
    flagged = {
        name
        for answer in answers
        if answer.verdict and answer.verdict.decision != "allow"
        for name in [c.id for c in answer.verdict.categories] or [_UNCATEGORISED]
    }
    return [_decide(name, policy.rule_for(name), answers) for name in sorted(flagged)]


def _after_failure(policy: Policy, failed: Answer, answers: Sequence[Answer]) -> Iterator[Decision]:
    for rule in policy.rules_over(failed.provider):
        counted = _counted(rule, answers)
        if not any(answer.verdict for answer in (counted if failed in counted else answers)):
            yield rule.on_all_failed
        elif rule.on_timeout != "degrade":
            yield rule.on_timeout or "require_approval"


def _merge_changes(verdicts: Sequence[Verdict]) -> Modifications | None:
    changes = [verdict.modifications for verdict in verdicts if verdict.modifications]
    unsaid = any(v.decision in ("redact", "modify") and not v.modifications for v in verdicts)
    if not changes or unsaid:  # a partial edit would pass for the whole
        return None
    spans = list(dict.fromkeys(span for change in changes for span in change.spans))
    payload = {key: value for change in changes for key, value in (change.payload or {}).items()}
    kind = "redact" if any(change.kind == "redact" for change in changes) else changes[0].kind
    return Modifications(kind, spans, payload or None)


def compose(event: GuardEvent, policy: Policy, answers: Sequence[Answer]) -> Verdict:
    evidence: list[dict[str, Any]] = []
    quiet = True
    for provider, verdict, latency_ms, error in answers:
        if verdict is None:
            evidence.append({"provider": provider, "error": error, "latency_ms": latency_ms})
        else:
            evidence.append({"provider": provider, "decision": verdict.decision, "latency_ms": latency_ms})
            if verdict.decision == "allow" and verdict.evidence:  # taint raised without a stop
                evidence += [item for item in verdict.evidence if "taint_tags" in item]
        quiet = quiet and verdict is not None and verdict.decision == "allow"
    if quiet:
        allowed = Verdict.allow(event, PROVIDER)
        allowed.evidence.extend(evidence)
        return allowed

    ruled = rulings(policy, answers)
    upheld = [ruling for ruling in ruled if ruling.decision != "allow"]
    backers = {provider: verdict for ruling in upheld for provider, verdict in ruling.backers.items()}
    verdicts = [backers[provider] for provider in sorted(backers)]
    decisions = [ruling.decision for ruling in upheld]
    reasons = [
        f"{ruling.rule.strategy} → {ruling.decision}"
        for ruling in ruled
        if ruling.decision == strictest(decisions)
    ]
    for provider in sorted(backers):
        reasons += backers[provider].reasons or [f"{provider} says {backers[provider].decision}"]
        evidence += backers[provider].evidence
    for answer in answers:
        if answer.verdict is None:
            decisions += _after_failure(policy, answer, answers)
            reasons.append(f"detector {answer.provider} failed: {answer.error}")
    categories = [
        max((c for v in ruling.backers.values() for c in v.categories if c.id == ruling.category), key=_rank)
        for ruling in upheld
        if ruling.category != _UNCATEGORISED
    ]
    return Verdict(
        event.event_id,
        event.guard_id,
        PROVIDER,
        strictest(decisions),
        categories,
        list(dict.fromkeys(reasons)),
        evidence,
        modifications=_merge_changes(verdicts),
    )


def _rank(category: Category) -> float:
    return category.score


def tighten(earlier: Verdict, later: Verdict) -> Verdict:
    """The later verdict on an action, made at least as strict as the earlier one."""
    if SEVERITY[earlier.decision] <= SEVERITY[later.decision]:
        return later
    return replace(
        later,
        decision=earlier.decision,
        categories=list({c.id: c for c in later.categories + earlier.categories}.values()),
        reasons=list(dict.fromkeys(earlier.reasons + later.reasons)),
        evidence=later.evidence + [e for e in earlier.evidence if "rule" in e and e not in later.evidence],
    )


def refusal(event_id: str, guard_id: str, rule: str, why: str) -> Verdict:
    """The guard's own block, for when it can't judge at all."""
    return Verdict(event_id, guard_id, PROVIDER, "block", [], [f"{rule}: {why}"], [{"rule": rule}])
