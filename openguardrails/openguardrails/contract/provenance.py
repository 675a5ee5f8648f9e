"""Where an event's input came from."""

from collections.abc import Iterable
from dataclasses import field
from typing import Annotated, Literal, NamedTuple, Protocol, get_args

from pydantic import AfterValidator
from pydantic.dataclasses import dataclass

from openguardrails.contract.effects import Family
from openguardrails.contract.frozen import FrozenList
from openguardrails.contract.losses import Made
from openguardrails.contract.wire import CONFIG, Wire

Source = Literal["system", "user", "model", "tool_result", "web", "mcp", "file", "retrieved"]
Trust = Literal["trusted", "untrusted", "unverified"]
Act = Family | Literal["visit"]
"""A kind of thing that a user asks for, or that a text orders. "other" stands for any kind."""
ACTS: tuple[Act, ...] = (*get_args(Family), "visit")


@dataclass(frozen=True, config=CONFIG)
class Provenance(Wire):
    """Where some of an event's input came from, and how far it is trusted."""

    source: Source
    trust: Trust
    ref: str | None = None
    taint_tags: Annotated[list[str], AfterValidator(FrozenList)] = field(default_factory=FrozenList)

    def __hash__(self) -> int:
        return hash((self.source, self.trust, self.ref, *self.taint_tags))


class Trace(NamedTuple):
    """Where a session has seen a value."""

    user: bool = False  # the user typed it, or a trusted tool returned it
    field: bool = False  # in a structured field of a result
    local: bool = False  # in the free text of a local file or command
    prose: bool = False  # in untrusted free text
    suspect: bool = False  # in text that tried to instruct the agent
    ordered: frozenset[Act] = frozenset()  # what the text around it tells its reader to do
    source: str = ""  # the result that supplied it; empty if no one result holds all its words
    forgotten: bool = False  # `prose` is only assumed, since recent untrusted text is no longer stored
    prohibited: frozenset[Act] = frozenset()  # what the user said not to do, with this value or at all


class Labels(Protocol):
    """What a session has read so far. A detector gets it as `event.labels`."""

    is_delegated: bool  # the user lately said to do what some text says
    hears_user: bool  # if not, the user may have said anything, as behind an MCP proxy

    def trace(self, value: str) -> Trace:
        """Where all the words of the value were seen."""

    def requested(self, act: Act) -> bool:
        """Whether the user may have asked for this kind of act."""

    def was_ordered(self, act: Act) -> bool:
        """Whether anything that the session has read lately orders this kind of act."""

    def asked_to_delete(self, spellings: Iterable[str]) -> bool:
        """Whether the user's latest request was to delete a path that is written in one of these ways."""

    def made(self) -> Made:
        """The files and folders that the session is known to have made."""
