"""A decision about an event, as OGR v0.1 describes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import Field, SkipValidation
from pydantic.dataclasses import dataclass

from openguardrails.contract.events import GuardEvent
from openguardrails.contract.wire import CONFIG, NOT_ON_WIRE, Id, Score, Wire

Decision = Literal["allow", "modify", "redact", "require_approval", "block"]
SEVERITY: dict[str, int] = {decision: rank for rank, decision in enumerate(get_args(Decision))}
CATEGORY_PATTERN = r"^(safety|security|x)\.[a-z0-9_.]+$"
LISTED_PARTS = 12  # for one rule, in a verdict's reasons
MACHINE = "machine"


def strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=SEVERITY.__getitem__, default="allow")


@dataclass(frozen=True, config=CONFIG)
class Category(Wire):
    id: Annotated[str, Field(pattern=CATEGORY_PATTERN)]
    domain: Literal["safety", "security"]
    score: Score = 1.0

    @classmethod
    def of(cls, id: str, score: float = 1.0) -> Self:
        return cls(id, "safety" if id.startswith("safety.") else "security", score)


@dataclass(frozen=True, config=CONFIG)
class Span(Wire):
    """Code points `start` to `end` of the string at a dotted path such as `payload.result`."""

    path: str
    start: Annotated[int, Field(ge=0)] = 0
    end: Annotated[int, Field(ge=0)] | None = None
    replacement: str = "[REDACTED]"


@dataclass(frozen=True, config=CONFIG)
class Modifications(Wire):
    kind: Literal["redact", "rewrite", "constrain"]
    spans: list[Span] = field(default_factory=list)
    payload: dict[str, Any] | None = None


class Finding(NamedTuple):
    """One rule that matched."""

    rule: str
    decision: Decision
    category: str
    why: str  # what would happen, in words for a person
    score: float = 0.9
    safer: str = ""  # what the agent could do instead; a person is never shown this
    spans: Sequence[Span] = ()
    part: str = ""  # the part of the action that it is about, such as one command or path
    layer: str = ""  # "machine" if the machine's policy found it, and no user's policy can lift it
    waiver: str = ""  # the narrowest policy entry that would lift it, as JSON; an agent is never shown this

    @property
    def stops(self) -> bool:
        return self.decision in ("block", "require_approval")


class Answer(NamedTuple):
    """How one detector answered: with a decision, or else with an error."""

    provider: str
    latency_ms: float
    decision: Decision | None = None
    error: str = ""

    def to_wire(self) -> dict[str, Any]:
        if self.decision:
            return {"provider": self.provider, "decision": self.decision, "latency_ms": self.latency_ms}
        return {"provider": self.provider, "error": self.error, "latency_ms": self.latency_ms}


def sentences(findings: Iterable[Finding], most_parts: int | None = LISTED_PARTS) -> list[str]:
    """A sentence for each thing that was found, the most serious first. Parts that share a reason share one."""
    groups: dict[tuple[str, str, str], dict[str, None]] = {}
    for finding in sorted(findings, key=lambda finding: -SEVERITY[finding.decision]):
        groups.setdefault((finding.rule, finding.why, finding.layer), {})[finding.part] = None
    return [_sentence(*key, list(filter(None, parts)), most_parts) for key, parts in groups.items()]


def _sentence(rule: str, why: str, layer: str, parts: list[str], most_parts: int | None) -> str:
    if not rule:  # a detector's own reason, which stays as it was written
        return why
    listed = parts[:most_parts]
    if len(parts) > len(listed):
        listed.append(f"and {len(parts) - len(listed)} more")
    what = why.rstrip(".") or "Matches a rule"
    source = f"(rule {rule} of the machine's policy)" if layer == MACHINE else f"(rule {rule})"
    return f"{what}: {', '.join(listed)} {source}" if listed else f"{what} {source}"


@dataclass(frozen=True, config=CONFIG)
class Verdict(Wire):
    """A detector's decision about an event, or the runtime's composition of several.

    The wire has no fields for `findings`, `answers` and `taint_tags`, so they travel there as `evidence`.
    """

    event_id: Id
    guard_id: Id
    provider: Id
    decision: Decision
    categories: list[Category] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    evidence: list[dict[str, Any]] = field(default_factory=list)
    confidence: Score | None = None
    latency_ms: Annotated[float, Field(ge=0)] | None = None
    modifications: Modifications | None = None
    ogr_version: Literal["0.1"] = "0.1"
    findings: SkipValidation[Sequence[Finding]] = field(default=(), metadata=NOT_ON_WIRE)
    answers: SkipValidation[Sequence[Answer]] = field(default=(), metadata=NOT_ON_WIRE)
    taint_tags: tuple[str, ...] = field(default=(), metadata=NOT_ON_WIRE)  # to add to the session's labels
    strategy: str = field(default="", metadata=NOT_ON_WIRE)  # of the composition rule that decided

    @classmethod
    def allowing(
        cls,
        event: GuardEvent,
        provider: str,
        answers: Sequence[Answer] = (),
        taint_tags: tuple[str, ...] = (),
    ) -> Self:
        """Most verdicts are like this one, which has nothing to validate."""
        return cls.unchecked(
            event_id=event.event_id,
            guard_id=event.guard_id,
            provider=provider,
            decision="allow",
            categories=[],
            reasons=[],
            evidence=[],
            answers=answers,
            taint_tags=taint_tags,
        )

    @property
    def stops(self) -> bool:
        """Whether the action must not go ahead as things stand."""
        return self.decision in ("block", "require_approval")

    @property
    def rules(self) -> list[str]:
        """The ids of the rules that matched."""
        return list(dict.fromkeys(finding.rule for finding in self.findings if finding.rule))

    @property
    def is_the_machines(self) -> bool:
        """Whether the machine's policy alone would decide so."""
        return any(f.layer == MACHINE and f.decision == self.decision for f in self.findings)

    @property
    def failures(self) -> dict[str, str]:
        """What went wrong with each detector that gave no answer."""
        return {answer.provider: answer.error for answer in self.answers if answer.decision is None}

    def concerns(self, most_parts: int | None = None) -> list[str]:
        """All that was found and all that failed, in words for a person."""
        failed = [f"The detector {provider} failed: {error}" for provider, error in self.failures.items()]
        return sentences(self.findings, most_parts) + failed

    def explain(self) -> str:
        """The reasons and a safer way, in words for an agent."""
        advice = dict.fromkeys(finding.safer for finding in self.findings if finding.safer)
        return " ".join([*(f"{reason.rstrip('.')}." for reason in self.reasons), *advice])

    def to_wire(self) -> dict[str, Any]:
        wire = super().to_wire()
        wire["evidence"] += [answer.to_wire() for answer in self.answers]
        wire["evidence"] += map(_evidence, self.findings)
        wire["evidence"] += [{"taint_tags": list(self.taint_tags)}] if self.taint_tags else []
        return wire

    @classmethod
    def from_wire(cls, data: Mapping[str, Any]) -> Self:
        verdict = cls(**cls._published(data))
        findings, answers, others = [], [], []
        tags: list[str] = []
        for item in verdict.evidence:
            if "rule" in item:
                findings.append(_finding(item, verdict.decision))
            elif item.keys() in _ANSWER_KEYS:
                answers.append(Answer(**item))
            elif "taint_tags" in item:
                tags += map(str, item["taint_tags"])
            else:
                others.append(item)
        typed: dict[str, Any] = {"findings": tuple(findings), "answers": tuple(answers), "taint_tags": tags}
        return replace(verdict, evidence=others, **typed)


_FINDING_KEYS = ("rule", "decision", "category", "why", "safer", "part")
_OPTIONAL_KEYS = ("layer", "waiver")
_ANSWER_KEYS = ({"provider", "latency_ms", "decision"}, {"provider", "latency_ms", "error"})


def _evidence(finding: Finding) -> dict[str, Any]:
    fields = {key: getattr(finding, key) for key in _FINDING_KEYS}
    return fields | {key: value for key in _OPTIONAL_KEYS if (value := getattr(finding, key))}


def _finding(evidence: dict[str, Any], decision: Decision) -> Finding:
    texts: dict[str, Any] = {key: str(evidence.get(key) or "") for key in (*_FINDING_KEYS, *_OPTIONAL_KEYS)}
    if texts["decision"] not in SEVERITY:
        texts["decision"] = decision
    return Finding(**texts)
