"""Which actions are known to change nothing."""

import re

from openguardrails.contract.context import AddedSpecs
from openguardrails.contract.effects import Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verbs import words_of
from openguardrails.effects.specs import catalog as specs
from openguardrails.effects.specs.line import Line
from openguardrails.effects.specs.patterns import parse

_SELECTS = re.compile(
    r"(?:select|show|describe|explain(?! analyze))\b"
    r"(?!.*\b(?:into\b|(?:pg_(?!\w*size)\w+|setval|nextval|lo_\w+|dblink\w*) ?\())"
)
_HARMLESS = frozenset({"read", "connect", "fetch", "authenticate", "search", "script", "delegate"})
_LOOKS = frozenset("navigate snapshot scroll back vision screenshot get read list poll log wait".split())


def _is_read_only_form(name: str, args: list[str], added: AddedSpecs) -> bool:
    """Some spec must list the form, and none may rule it out."""
    known = [spec for spec in (specs.shipped(name), specs.added(name, added)) if spec]
    lines = [(spec, Line(args, spec.grammar)) for spec in known]
    if any(line.ends(parse(text)) for spec, line in lines for text in spec.not_read_only):
        return False
    return any(line.surely_fits(parse(text)) for spec, line in lines for text in spec.read_only)


def _only_reads(effect: Effect, added: AddedSpecs) -> bool:
    if effect.kind != "exec":
        return effect.kind in _HARMLESS
    name, *args = effect.argv or ("",)
    return _is_read_only_form(name, args, added)


def side_effect(ev: GuardEvent) -> Effect | None:
    """The first thing in the action that is not known to be a read."""
    if ev.kind == "tool_call":
        call = ev.call
        controls = call.name.startswith(("browser_", "computer_use", "process"))
        if controls and _LOOKS.isdisjoint(words_of(f"{call.name} {call.arguments.get('action')}")):
            return Effect("exec", call.name)
    for effect in ev.effects:
        reads_data = effect.kind == "query" and _SELECTS.match(effect.statement)
        if not (reads_data or _only_reads(effect, ev.surroundings.programs)):
            return effect
    return None
