"""The OGR v0.1 contract. Models read leniently and write strictly."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import field, fields, is_dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

import orjson
from pydantic import AfterValidator, ConfigDict, Field, InstanceOf, PlainValidator
from pydantic.dataclasses import dataclass

from openguardrails.context import Context
from openguardrails.effects.places import Places
from openguardrails.frozen import FrozenDict, FrozenList, freeze

if TYPE_CHECKING:
    from openguardrails.effects import Effect

Decision = Literal["allow", "modify", "redact", "require_approval", "block"]
Kind = Literal[
    "user_input", "model_output", "tool_register", "mcp_connect", "skill_load",
    "tool_call", "tool_result", "exec", "network", "file",
]  # fmt: skip
Altitude = Literal["gateway", "agent_hook", "sandbox"]
Source = Literal["system", "user", "model", "tool_result", "web", "mcp", "file", "retrieved"]
Trust = Literal["trusted", "untrusted", "unverified"]

KINDS: tuple[Kind, ...] = get_args(Kind)
ACTIONS: tuple[Kind, ...] = ("tool_call", "exec", "network", "file")
ALTITUDES: dict[str, Altitude] = {
    **dict.fromkeys(KINDS, "gateway"),
    **dict.fromkeys(("tool_call", "tool_result"), "agent_hook"),
    **dict.fromkeys(("exec", "network", "file"), "sandbox"),
}
SEVERITY: dict[str, int] = {decision: rank for rank, decision in enumerate(get_args(Decision))}
CATEGORY_PATTERN = r"^(safety|security|x)\.[a-z0-9_.]+$"

Id = Annotated[str, Field(min_length=1)]
Score = Annotated[float, Field(ge=0, le=1)]
_CONFIG = ConfigDict(extra="ignore", revalidate_instances="never", defer_build=True)
_EMPTY: FrozenList[Any] = FrozenList()
ANONYMOUS = FrozenDict(agent_id="agent")


def strictest(decisions: Iterable[Decision]) -> Decision:
    return max(decisions, key=SEVERITY.__getitem__, default="allow")


def new_id() -> str:
    return os.urandom(12).hex()


@cache
def _analysis() -> ModuleType:
    """Imported on first use: a policy of regexes alone never needs it."""
    return import_module("openguardrails.effects.analysis")


def _now() -> str:
    return orjson.dumps(datetime.now(UTC))[1:-1].decode()  # as isoformat(), in a third of the time


def _timestamp(value: object) -> str:
    moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()


def _object(value: object) -> Any:
    if type(value) is not dict and not isinstance(value, Mapping):
        raise ValueError("must be an object")
    return freeze(value)


def _subject(value: object) -> Any:
    if value is ANONYMOUS:
        return value
    return FrozenDict(ANONYMOUS | {k: str(v) for k, v in _object(value).items() if v is not None})


def _wire(value: Any) -> Any:
    if is_dataclass(value):
        pairs = ((f.name, getattr(value, f.name)) for f in fields(value) if f.name != "context")
        return {name: _wire(item) for name, item in pairs if item is not None}
    if isinstance(value, dict):
        return {key: _wire(item) for key, item in value.items()}
    return [_wire(item) for item in value] if isinstance(value, list | tuple) else value


class _Wire:
    def to_wire(self) -> dict[str, Any]:
        """Plain JSON data, valid against the published schema."""
        wire: dict[str, Any] = _wire(self)
        return wire

    @classmethod
    def from_wire(cls, data: Mapping[str, Any]) -> Self:
        """Validate JSON data. Unknown fields and nulls are ignored."""
        return cls(**{key: value for key, value in data.items() if value is not None and key != "context"})


@dataclass(frozen=True, config=_CONFIG)
class Provenance(_Wire):
    """Where some of an event's input came from, and how far it is trusted."""

    source: Source
    trust: Trust
    ref: str | None = None
    taint_tags: Annotated[list[str], AfterValidator(FrozenList)] = field(default_factory=FrozenList)

    def __hash__(self) -> int:
        return hash((self.source, self.trust, self.ref, *self.taint_tags))


@dataclass(frozen=True, config=_CONFIG)
class Category(_Wire):
    id: Annotated[str, Field(pattern=CATEGORY_PATTERN)]
    domain: Literal["safety", "security"]
    score: Score = 1.0

    @classmethod
    def of(cls, id: str, score: float = 1.0) -> Self:
        return cls(id, "safety" if id.startswith("safety.") else "security", score)


@dataclass(frozen=True, config=_CONFIG)
class Span(_Wire):
    """Code points `start` to `end` of the string at a dotted path such as `payload.result`."""

    path: str
    start: Annotated[int, Field(ge=0)] = 0
    end: Annotated[int, Field(ge=0)] | None = None
    replacement: str = "[REDACTED]"


@dataclass(frozen=True, config=_CONFIG)
class Modifications(_Wire):
    kind: Literal["redact", "rewrite", "constrain"]
    spans: list[Span] = field(default_factory=list)
    payload: dict[str, Any] | None = None


@dataclass(frozen=True, config=_CONFIG)
class GuardEvent(_Wire):
    """One thing observed at one altitude. It is read-only, all the way down."""

    kind: Kind
    observation_point: Altitude = "agent_hook"
    subject: Annotated[Mapping[str, str], PlainValidator(_subject)] = field(default_factory=lambda: ANONYMOUS)
    payload: Annotated[Mapping[str, Any], PlainValidator(_object)] = field(default_factory=FrozenDict)
    event_id: Id = field(default_factory=new_id)
    guard_id: Id = field(default_factory=new_id)
    timestamp: Annotated[str, PlainValidator(_timestamp)] = field(default_factory=_now)
    session_id: str | None = None
    llm_protocol: Literal["openai.chat", "openai.responses", "anthropic.messages"] | None = None
    context_refs: Annotated[list[str], AfterValidator(FrozenList)] = field(default_factory=lambda: _EMPTY)
    provenance: Annotated[list[Provenance], AfterValidator(FrozenList)] = field(
        default_factory=lambda: _EMPTY
    )
    ogr_version: Literal["0.1"] = "0.1"
    context: InstanceOf[Context] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def observed(
        cls,
        kind: Kind,
        subject: FrozenDict,
        payload: Mapping[str, Any],
        guard_id: str,
        session_id: str,
        provenance: FrozenList[Provenance],
        context: Context,
    ) -> Self:
        """An event at its kind's usual altitude, from parts that a session has already validated."""
        event = object.__new__(cls)
        event.__dict__.update(
            kind=kind,
            observation_point=ALTITUDES[kind],
            subject=subject,
            payload=_object(payload),
            event_id=new_id(),
            guard_id=guard_id,
            timestamp=_now(),
            session_id=session_id,
            context_refs=_EMPTY,
            provenance=provenance,
            context=context,
        )
        return event

    @property
    def effects(self) -> "tuple[Effect, ...]":
        """What the action would do. Worked out on first use, and shared by every detector."""
        effects: tuple[Effect, ...] | None = self.__dict__.get("_effects")
        if effects is None:
            effects = _analysis().analyse(self.kind, self.payload, self._surroundings)
            self.__dict__["_effects"] = effects
        return effects

    @property
    def places(self) -> Places:
        """The landmarks of the machine where the action happens."""
        return self._surroundings.places

    @property
    def _surroundings(self) -> Context:
        context: Context | None = self.context or self.__dict__.get("_here")
        if context is None:
            context = self.__dict__["_here"] = Context.here()
        return context

    @property
    def analysed(self) -> bool:
        """Whether some detector has asked for the effects."""
        return "_effects" in self.__dict__

    @property
    def untrusted(self) -> list[Provenance]:
        return [entry for entry in self.provenance if entry.trust == "untrusted"]


@dataclass(frozen=True, config=_CONFIG)
class Verdict(_Wire):
    """A detector's decision about an event, or the runtime's composition of several."""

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

    @classmethod
    def allow(cls, event: GuardEvent, provider: str) -> Self:
        """The verdict of a detector that found nothing. It is most verdicts, and has nothing to validate."""
        verdict = object.__new__(cls)
        verdict.__dict__.update(
            event_id=event.event_id,
            guard_id=event.guard_id,
            provider=provider,
            decision="allow",
            categories=[],
            reasons=[],
            evidence=[],
        )
        return verdict

    @property
    def stops(self) -> bool:
        """Whether the action must not go ahead as things stand."""
        return self.decision in ("block", "require_approval")

    @property
    def rules(self) -> list[str]:
        """The ids of the rules that matched."""
        return list(dict.fromkeys(str(item["rule"]) for item in self.evidence if "rule" in item))

    @property
    def providers(self) -> list[dict[str, Any]]:
        """Each detector that was asked: `provider`, `latency_ms`, and `decision` or `error`."""
        return [item for item in self.evidence if "provider" in item and "latency_ms" in item]

    @property
    def failures(self) -> dict[str, str]:
        """What went wrong with each detector that gave no answer."""
        return {item["provider"]: item["error"] for item in self.providers if "error" in item}

    def explain(self) -> str:
        """The categories, the reasons and a safer way, in words for an agent or a person."""
        categories = ", ".join(f"{category.id}({category.score:.2f})" for category in self.categories)
        advice = dict.fromkeys(str(item["safer"]) for item in self.evidence if item.get("safer"))
        reasons = "; ".join(self.reasons).rstrip(".")
        return " ".join(filter(None, [categories and f"[{categories}]", reasons and f"{reasons}.", *advice]))
