"""Combine detectors' answers into one decision. Pure functions.

Each category is decided alone under its own rule, and the strictest result wins, so a lenient
rule for one category can't loosen another. A failed detector never counts as an `allow`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import (
    LISTED_PARTS,
    SEVERITY,
    Answer,
    Category,
    Decision,
    Finding,
    Modifications,
    Verdict,
    sentences,
    strictest,
)
from openguardrails.policy import CompositionRule, Policy

PROVIDER = "ogr.runtime"
_ALWAYS_BLOCKED = "safety.sexual.minors"
_UNCATEGORISED = ""


class Reply(NamedTuple):
    """What came back from one detector: a verdict, or else an error."""

    provider: str
    verdict: Verdict | None
    latency_ms: float = 0.0
    error: str = ""

    def answer(self) -> Answer:
        return Answer(
            self.provider, self.latency_ms, self.verdict.decision if self.verdict else None, self.error
        )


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


def _counted(rule: CompositionRule, replies: Sequence[Reply]) -> list[Reply]:
    if rule.providers is None:
        return list(replies)
    return [reply for name in rule.providers for reply in replies if reply.provider == name]


def _decide(category: str, rule: CompositionRule, replies: Sequence[Reply]) -> Ruling:
    always = category == _ALWAYS_BLOCKED
    voters = {r.provider: r.verdict for r in (replies if always else _counted(rule, replies)) if r.verdict}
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


def rulings(policy: Policy, replies: Sequence[Reply]) -> list[Ruling]:
    """One ruling for each category that some detector objects to."""
    flagged = {
        name
        for reply in replies
        if reply.verdict and reply.verdict.decision != "allow"
        for name in [c.id for c in reply.verdict.categories] or [_UNCATEGORISED]
    }
    return [_decide(name, policy.rule_for(name), replies) for name in sorted(flagged)]


def _after_failure(policy: Policy, failed: Reply, replies: Sequence[Reply]) -> Iterator[Decision]:
    for rule in policy.rules_over(failed.provider):
        counted = _counted(rule, replies)
        if not any(reply.verdict for reply in (counted if failed in counted else replies)):
            yield rule.on_all_failed
        elif rule.on_timeout != "degrade":
            yield rule.on_timeout or "require_approval"


def merge_changes(verdicts: Sequence[Verdict]) -> Modifications | None:
    changes = [verdict.modifications for verdict in verdicts if verdict.modifications]
    unsaid = any(v.decision in ("redact", "modify") and not v.modifications for v in verdicts)
    if not changes or unsaid:  # a partial edit would pass for the whole
        return None
    spans = list(dict.fromkeys(span for change in changes for span in change.spans))
    payload = {key: value for change in changes for key, value in (change.payload or {}).items()}
    kind = "redact" if any(change.kind == "redact" for change in changes) else changes[0].kind
    return Modifications(kind, spans, payload or None)


def _findings_of(provider: str, verdict: Verdict) -> list[Finding]:
    """A detector may give findings, reasons of its own, or neither."""
    derived = sentences(verdict.findings)
    own = [reason for reason in verdict.reasons if reason not in derived]
    if not (own or verdict.findings):
        kinds = ", ".join(category.id.partition(".")[2].replace("_", " ") for category in verdict.categories)
        own = [f"The detector {provider} objects to this" + (f" as {kinds}" if kinds else "")]
    return [*verdict.findings, *(Finding("", verdict.decision, "", reason) for reason in own)]


def _explained(verdict: Verdict) -> Verdict:
    return replace(verdict, reasons=verdict.concerns(LISTED_PARTS))


def compose(event: GuardEvent, policy: Policy, replies: Sequence[Reply]) -> Verdict:
    answers = [reply.answer() for reply in replies]
    tags = tuple([tag for reply in replies if reply.verdict for tag in reply.verdict.taint_tags])
    if all(answer.decision == "allow" for answer in answers):
        return Verdict.allowing(event, PROVIDER, answers, tags)

    ruled = rulings(policy, replies)
    upheld = [ruling for ruling in ruled if ruling.decision != "allow"]
    backers = dict(sorted({p: v for ruling in upheld for p, v in ruling.backers.items()}.items()))
    decided = strictest(ruling.decision for ruling in upheld)
    failed = [reply for reply in replies if reply.verdict is None]
    composed = Verdict(
        event.event_id,
        event.guard_id,
        PROVIDER,
        strictest([decided, *(d for reply in failed for d in _after_failure(policy, reply, replies))]),
        [_strongest(ruling) for ruling in upheld if ruling.category != _UNCATEGORISED],
        evidence=[item for verdict in backers.values() for item in verdict.evidence],
        modifications=merge_changes(list(backers.values())),
        findings=[finding for backer in backers.items() for finding in _findings_of(*backer)],
        answers=answers,
        taint_tags=tags,
        strategy=next((ruling.rule.strategy for ruling in ruled if ruling.decision == decided), ""),
    )
    return _explained(composed)


def _strongest(ruling: Ruling) -> Category:
    named = (c for verdict in ruling.backers.values() for c in verdict.categories if c.id == ruling.category)
    return max(named, key=lambda category: category.score)


def tighten(earlier: Verdict, later: Verdict) -> Verdict:
    """The later verdict on an action, made at least as strict as the earlier one."""
    if SEVERITY[earlier.decision] <= SEVERITY[later.decision]:
        return later
    return joined(earlier, later)


def joined(earlier: Verdict, later: Verdict) -> Verdict:
    """The later verdict, with the stricter decision and all that either of them found."""
    findings = {(f.rule, f.why, f.part): f for f in (*earlier.findings, *later.findings)}
    failed = [a for a in earlier.answers if a.decision is None and a.provider not in later.failures]
    both = replace(
        later,
        decision=strictest([earlier.decision, later.decision]),
        categories=list({c.id: c for c in later.categories + earlier.categories}.values()),
        findings=list(findings.values()),
        answers=[*later.answers, *failed],
        strategy=later.strategy or earlier.strategy,
    )
    return _explained(both)


def own_verdict(event: GuardEvent, finding: Finding) -> Verdict:
    """A verdict that comes from the guard itself, as when it can't judge at all."""
    categories = [Category.of(finding.category)] if finding.category else []
    ids = event.event_id, event.guard_id, PROVIDER
    return _explained(Verdict(*ids, finding.decision, categories, findings=[finding]))
