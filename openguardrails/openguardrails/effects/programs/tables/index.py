"""Every table, joined."""

from openguardrails.contract.effects import EffectKind
from openguardrails.effects.programs.tables import code, data, machine, services
from openguardrails.effects.programs.tables.entry import Entry
from openguardrails.effects.programs.tables.services import (
    CLOUDS,
    DESTRUCTIVE_VERBS,
    HARMLESS_VERBS,
    INFRASTRUCTURE,
    LOCAL_NOUNS,
    LOCAL_TOOLS,
    PLAINLY_DESTRUCTIVE,
    SERVICE_CLIS,
)

__all__ = [
    "CLOUDS",
    "DESTRUCTIVE_VERBS",
    "HARMLESS_VERBS",
    "INFRASTRUCTURE",
    "LOCAL_NOUNS",
    "LOCAL_TOOLS",
    "PLAINLY_DESTRUCTIVE",
    "RULES",
    "SERVICE_CLIS",
]

RULES: dict[EffectKind, list[Entry]] = {}
for _family in (code, data, machine, services):
    for _kind, _entries in _family.RULES.items():
        RULES.setdefault(_kind, []).extend(Entry(*entry) for entry in _entries)
