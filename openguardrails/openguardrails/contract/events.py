"""One thing that an agent does or reads, as OGR v0.1 describes it."""

from collections.abc import Callable, Mapping
from dataclasses import field
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, get_args

import orjson
from pydantic import AfterValidator, InstanceOf, PlainValidator
from pydantic.dataclasses import dataclass

from openguardrails._util.lazy import lazy
from openguardrails.contract.calls import ToolCall
from openguardrails.contract.context import Analysis, Context
from openguardrails.contract.effects import Effect
from openguardrails.contract.frozen import FrozenDict, FrozenList, freeze
from openguardrails.contract.places import Places
from openguardrails.contract.provenance import Labels, Provenance
from openguardrails.contract.wire import CONFIG, NOT_ON_WIRE, Id, Wire, new_id

Kind = Literal[
    "user_input", "model_output", "tool_register", "mcp_connect", "skill_load",
    "tool_call", "tool_result", "exec", "network", "file",
]  # fmt: skip
Altitude = Literal["gateway", "agent_hook", "sandbox"]

KINDS: tuple[Kind, ...] = get_args(Kind)
ACTIONS: tuple[Kind, ...] = ("tool_call", "exec", "network", "file")
ALTITUDES: dict[str, Altitude] = {
    **dict.fromkeys(KINDS, "gateway"),
    **dict.fromkeys(("tool_call", "tool_result"), "agent_hook"),
    **dict.fromkeys(("exec", "network", "file"), "sandbox"),
}
ANONYMOUS = FrozenDict(agent_id="agent")
_EMPTY: FrozenList[Any] = FrozenList()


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
    if type(value) is FrozenDict and len(value) == 1 and type(value.get("agent_id")) is str:
        return value
    return FrozenDict(ANONYMOUS | {k: str(v) for k, v in _object(value).items() if v is not None})


@dataclass(frozen=True, config=CONFIG)
class GuardEvent(Wire):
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
    context: InstanceOf[Context] | None = field(default=None, repr=False, compare=False, metadata=NOT_ON_WIRE)
    # Those of the agent's environment and of its project's env files, so that they are found in any shape.
    secret_values: InstanceOf[frozenset[str]] = field(
        default=frozenset(), repr=False, compare=False, metadata=NOT_ON_WIRE
    )

    default_context: ClassVar[Callable[[], Context]]
    """For an event that was built with no context. The package sets it, since analysis lies above this layer."""

    @lazy
    def surroundings(self) -> Context:
        return self.context or GuardEvent.default_context()

    @lazy
    def analysis(self) -> Analysis:
        return self.surroundings.analyse(self.kind, self.payload, self.surroundings)

    @lazy
    def effects(self) -> tuple[Effect, ...]:
        """What the action would do. Worked out on first use, and shared by every detector."""
        return self.analysis.effects

    @property
    def analysed(self) -> bool:
        """Whether some detector has asked for the effects."""
        return "analysis" in vars(self)

    @lazy
    def call(self) -> ToolCall:
        """The name and arguments of a `tool_call`, with the role of each argument."""
        return self.surroundings.read_call(self.payload)

    @property
    def places(self) -> Places:
        """The landmarks of the machine where the action happens."""
        return self.surroundings.places

    @property
    def labels(self) -> Labels | None:
        """What the session has read. None if there is only `provenance`, with no text to look a value up in."""
        return self.context.labels if self.context else None

    @property
    def untrusted(self) -> list[Provenance]:
        return [entry for entry in self.provenance if entry.trust == "untrusted"]
