"""Which actions are known to change nothing."""

from openguardrails.contract.context import AddedSpecs
from openguardrails.contract.effects import Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verbs import words_of
from openguardrails.effects.read_only_code import SCRIPTED, has_writing_script, is_reading_statement
from openguardrails.effects.specs import catalog as specs
from openguardrails.effects.specs.line import Line
from openguardrails.effects.specs.patterns import parse

_STATEMENTS_LISTED = 100  # further ones may not be among the effects
_HARMLESS = frozenset({"read", "connect", "fetch", "authenticate", "search", "script", "delegate"})
_LOOKS = frozenset("navigate snapshot scroll back vision screenshot get read list poll log wait".split())


def _is_read_only_form(name: str, args: list[str], added: AddedSpecs) -> bool:
    """Some spec must list the form, and none may rule it out."""
    is_listed = False
    for spec in filter(None, (specs.shipped(name), specs.added(name, added))):
        if spec.reads_in_any_form is not None and name not in SCRIPTED:
            is_listed |= spec.reads_in_any_form
            continue
        line = Line(args, spec.grammar)
        if has_writing_script(name, line.options) or any(map(line.ends, map(parse, spec.not_read_only))):
            return False
        is_listed = is_listed or any(map(line.surely_fits, map(parse, spec.read_only)))
    return is_listed


def _only_reads(effect: Effect, added: AddedSpecs) -> bool:
    if effect.kind == "query":
        return is_reading_statement(effect.statement)
    is_only_given = effect.kind == "open" and effect.how != "run" and len(effect.argv) > 1
    if effect.kind != "exec" and not is_only_given:
        return False
    name, *args = effect.argv or ("",)
    return _is_read_only_form(name, args, added)


def side_effect(ev: GuardEvent) -> Effect | None:
    """The first thing in the action that is not known to be a read."""
    if ev.kind == "tool_call":
        call = ev.call
        controls = call.name.startswith(("browser_", "computer_use", "process"))
        if controls and _LOOKS.isdisjoint(words_of(f"{call.name} {call.arguments.get('action')}")):
            return Effect("exec", call.name)
    queries = [effect for effect in ev.effects if effect.kind == "query"]
    if len(queries) >= _STATEMENTS_LISTED:
        return queries[-1]
    added = ev.surroundings.programs
    for effect in ev.effects:
        if effect.kind not in _HARMLESS and not _only_reads(effect, added):
            return effect
    return None
