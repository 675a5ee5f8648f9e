"""The shape of a table's entry."""

from typing import NamedTuple

from openguardrails.contract.effects import EffectKind

Table = dict[EffectKind, list[tuple[str, str, str]]]


class Entry(NamedTuple):
    programs: str
    pattern: str  # see `subcommands`
    example: str  # arguments that match
