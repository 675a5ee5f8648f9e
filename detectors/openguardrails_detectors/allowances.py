"""The policy's `allow` entries."""

import shlex
from fnmatch import fnmatchcase

from openguardrails import GuardEvent
from openguardrails.detectors import UNKNOWN_PART, Allowance, Effect, matches


def waives(entry: Allowance, ev: GuardEvent, rule: str, decision: str, effect: Effect | None) -> bool:
    """Whether the entry exempts this effect from a built-in rule."""
    if rule not in entry.rules and (entry.rules or decision == "block"):
        return False
    effect = effect or Effect("exec")
    if entry.tool and not fnmatchcase(str(ev.payload.get("name", "")), entry.tool):
        return False
    if entry.target:
        pattern = ev.places.anchor(entry.target) if effect.place else entry.target
        if (
            UNKNOWN_PART in effect.target
            or "/../" in effect.target
            or not matches(pattern, effect.target, or_below=bool(effect.place))
        ):
            return False
    if entry.command:
        words = shlex.split(entry.command)
        literal = all(UNKNOWN_PART not in word and ".." not in word.split("/") for word in effect.argv)
        return literal and len(words) == len(effect.argv) and all(map(fnmatchcase, effect.argv, words))
    return True
