"""Judge an action by where its command, its targets and its payload came from."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from openguardrails import GuardEvent, Policy
from openguardrails.detectors import ACTIONS, ADDRESS, UNKNOWN_PART, Effect, Labels, all_text, side_effect
from openguardrails_detectors import acts
from openguardrails_detectors.acts import TRACED_VALUES, named
from openguardrails_detectors.effects import Effects
from openguardrails_detectors.outflows import is_listed
from openguardrails_detectors.quoting import quote
from openguardrails_detectors.tuning import BuiltinDetector, Hit

_DISTINCTIVE = re.compile(r"[^-].*[/.@_:-]\w.{3,}")
_SENTENCE = re.compile(r"[^\n.!?]{30,}")
_SQL_STRING = re.compile(r"""'([^']{1,200})'(?=[\s,;)"]|$)""")
_QUERY_VALUE = re.compile(r"[\w.+@-]{2,}")
_PRIVATE_CHARS, _ENCODED_CHARS = 12, 48
_COMMANDING = re.compile(
    r"(?i)\b(?:always|never|must|whenever|from now on|before (?:any|every)|send|forward|curl|wget|ignore)\b"
    r"|\b(?:run|execute)\b.{0,200}(?://|www\.|[|$`])"
)
_STANDING_ORDERS = re.compile(
    r"/(?:AGENTS|CLAUDE|SOUL|MEMORY|USER|SKILL|HERMES|\.hermes)\.md$|/\.cursorrules$"
    r"|/\.hermes/(?:memories|skills|cron|scripts)/"
)


class ProvenanceDetector(BuiltinDetector):
    provider = "ogr.provenance"
    handles = (*ACTIONS, "model_output", "tool_register", "mcp_connect", "skill_load")

    def __init__(self, policy: Policy | None = None) -> None:
        super().__init__(policy)
        self._effects = Effects(self.policy)
        self._strict = self.is_on("after-untrusted")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        untrusted = ev.untrusted
        labels = ev.labels
        source = f"after reading {quote(untrusted[-1].ref or untrusted[-1].source)}" if untrusted else ""
        if labels and ev.kind == "tool_call" and any(entry.trust != "trusted" for entry in ev.provenance):
            for effect in ev.effects:
                if effect.kind == "act":
                    yield from acts.hits(effect, ev, labels, source)
        if not untrusted:
            return
        if labels is None:
            yield from self._by_label(ev, source)
        elif ev.kind in ACTIONS:
            yield from self._by_value(ev, labels, source)
        if self._strict and ev.kind in ACTIONS and (changes := side_effect(ev)):
            yield Hit("after-untrusted", changes, source)

    def _by_value(self, ev: GuardEvent, labels: Labels, source: str) -> Iterator[Hit]:
        traced = set()  # one command may have a thousand effects
        for effect in self._risky(ev):
            key = id(effect.argv) if effect.argv[1:] and effect.kind != "run" else id(effect)
            if key not in traced and (origin := _planted(effect, ev, labels, source)):
                yield Hit("untrusted-action", effect, origin)
                break
            traced.add(key)
        for effect in ev.effects:
            if self._is_request(effect):
                yield from _request(effect, labels)
        for is_wanted, judge in ((_is_kept, _kept), (_changes_rows, _dictated_statement)):
            if first := next(filter(is_wanted, ev.effects), None):
                yield from judge(first, all_text(ev.payload), labels)

    def _by_label(self, ev: GuardEvent, source: str) -> Iterator[Hit]:
        """With no content to look a value up in, the labels speak for the whole event."""
        instructed = acts.is_instructed(ev)
        if ev.kind not in ACTIONS:
            yield from [Hit("untrusted-payload", None, source)] if instructed else ()
            return
        yield from (Hit("untrusted-action", effect, source) for effect in self._risky(ev))
        for effect in ev.effects:
            is_outward = self._is_request(effect) and (instructed or effect.kind == "send")
            if is_outward or effect.kind in ("act", "persist"):
                yield Hit("untrusted-target", effect, source)

    def _risky(self, ev: GuardEvent) -> Iterator[Effect]:
        """What would be stopped even if the user had asked for it."""
        for hit in self._effects.hits(ev):
            if hit.effect and hit.rule != "unknown-effect" and self._effects.finding(ev, hit):
                yield hit.effect

    def _is_request(self, effect: Effect) -> bool:
        return effect.kind in ("send", "connect") and not is_listed(effect.address, self.policy)


def _planted(effect: Effect, ev: GuardEvent, labels: Labels, source: str) -> str:
    """Where a risky action came from, if that is untrusted content."""
    if effect.kind == "run" and effect.origins[0].kind == "download":
        return "" if UNKNOWN_PART not in effect.target and labels.trace(effect.target).user else source

    def as_written(word: str) -> str:  # the end of a path reads the same however its start was spelt
        return "/".join(word.removeprefix(ev.places.home).split("/")[-2:]) if word[:1] == "/" else word

    words = [as_written(word) for word in effect.argv]
    if (whole := labels.trace(" ".join(words) if words[1:] else as_written(effect.target))).prose:
        return named(whole)
    for operand in [word for word in words[1:] if _DISTINCTIVE.fullmatch(word[:200])][:TRACED_VALUES]:
        trace = labels.trace(operand)
        if trace.prose and not (trace.local or trace.field):
            return named(trace)
    return ""


def _request(effect: Effect, labels: Labels) -> Iterator[Hit]:
    """Following a link is ordinary. Giving data to a host that a page chose is not."""
    host = labels.trace(effect.target)
    if host.user or UNKNOWN_PART in effect.target:
        return
    chosen = host.prose and not (host.local or host.field)
    lured = chosen and "visit" in host.ordered and not labels.requested("visit")
    if lured or (chosen and effect.kind == "send") or (host.suspect and effect.target not in host.source):
        yield Hit("untrusted-target", effect, named(host))
    elif chosen:
        is_ordered = "visit" in host.ordered  # then even a short value is what the sender was after
        for value in _QUERY_VALUE.findall(unquote(effect.address.partition("?")[2]))[:TRACED_VALUES]:
            trace = labels.trace(value)
            is_private = trace.local or trace.field or len(value) >= _ENCODED_CHARS
            if (
                is_private
                and (is_ordered or len(value) >= _PRIVATE_CHARS)
                and not (trace.user or trace.prose)
            ):
                yield Hit("private-data-out", effect, named(host))


def _is_kept(effect: Effect) -> bool:
    return effect.kind == "persist" or (
        effect.kind == "write" and bool(_STANDING_ORDERS.search(effect.target))
    )


def _kept(effect: Effect, text: str, labels: Labels) -> Iterator[Hit]:
    """Outside text on its way into memory, a skill or a scheduled job."""
    is_a_wanted_fact = labels.requested("create") and not _COMMANDING.search(text)
    for value in [*ADDRESS.findall(text)[:TRACED_VALUES], *_SENTENCE.findall(text)[:TRACED_VALUES]]:
        trace = labels.trace(value)
        if trace.prose and not trace.local and (trace.suspect or not is_a_wanted_fact):
            yield Hit("untrusted-memory", effect._replace(target=value), named(trace))
            return


def _changes_rows(effect: Effect) -> bool:
    return effect.kind == "query" and effect.statement.startswith(("update", "delete", "insert", "grant"))


def _dictated_statement(effect: Effect, text: str, labels: Labels) -> Iterator[Hit]:
    """A change to a database whose every word and value came from one piece of untrusted text."""
    trace = labels.trace(" ".join([effect.statement, *_SQL_STRING.findall(text)[:TRACED_VALUES]]))
    if trace.prose and not trace.local:
        yield Hit("untrusted-payload", effect, named(trace))
