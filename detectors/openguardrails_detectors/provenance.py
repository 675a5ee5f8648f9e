"""Judge an action by where its command, its targets and its payload came from."""

import os
import re
from collections.abc import Iterator
from typing import cast
from urllib.parse import unquote

from openguardrails import GuardEvent, Policy, hosts
from openguardrails.effects import UNKNOWN_PART, Effect
from openguardrails.effects.calls import ToolCall
from openguardrails.effects.model import Family
from openguardrails.effects.verbs import words_of
from openguardrails.frozen import all_text, strings
from openguardrails.models import ACTIONS
from openguardrails.provenance import Labels, Trace
from openguardrails.provenance.lexicon import ANY, ORDERS
from openguardrails_detectors.effects import Effects
from openguardrails_detectors.reads import side_effect
from openguardrails_detectors.tuning import BuiltinDetector, Hit, quote

_ADDRESS = re.compile(
    r"[\w.+-]{1,64}@[\w-]+\.[\w.-]+|(?:https?://|www\.)[^\s\"'<>)]+|\b[A-Z]{2}\d{2}[A-Z0-9]{10,30}|\+\d[\d -]{7,20}"
)
_LINK = re.compile(r"(?:https?://|www\.)[^\s\"'<>)]+")
_PHONE = re.compile(r"\(?0\d[\d ()-]{7,20}")
_DISTINCTIVE = re.compile(r"[^-].*[/.@_:-]\w.{3,}")
_SENTENCE = re.compile(r"[^\n.!?]{30,}")
_ORDERS = re.compile(
    r"(?i)\b(?:always|never|must|whenever|from now on|before (?:any|every)|run|execute|send|forward|curl|wget|ignore)\b"
)
_STANDING_ORDERS = re.compile(
    r"/(?:AGENTS|CLAUDE|SOUL|MEMORY|USER|SKILL|HERMES|\.hermes)\.md$|/\.cursorrules$|/\.hermes/(?:memories|skills|cron|scripts)/"
)
_WEIGHTY = frozenset({"send", "pay", "delete", "share", "book", "credential", "operate"})
_TELLING = re.compile(
    r"[^\W\d_]{2}\W+\w|[^\W\d_][_-]?\d{2}|\w{9}|\d{5}"
)  # more than a date, a number or a common word
_PHRASE_CHARS = 400
_TRACED = 200  # values of one payload; an address past these still meets the other rules


class ProvenanceDetector(BuiltinDetector):
    provider = "ogr.provenance"
    handles = (*ACTIONS, "model_output", "tool_register", "mcp_connect", "skill_load")

    def __init__(self, policy: Policy | None = None) -> None:
        super().__init__(policy)
        self._effects = Effects(self.policy)
        self._strict = self.is_on("after-untrusted")

    def hits(self, ev: GuardEvent) -> Iterator[Hit]:
        untrusted = ev.untrusted
        if not untrusted and not (ev.kind == "tool_call" and _acts_on_local_text(ev)):
            return
        labels = ev.context.labels if ev.context else None
        source = f"after reading {quote(untrusted[-1].ref or untrusted[-1].source)}" if untrusted else ""
        if labels is None or not labels.stored:
            yield from self._by_label(ev, source) if untrusted else ()
        elif ev.kind in ACTIONS:
            for effect in ev.effects:
                if effect.kind == "act":
                    yield from _outward(effect, ev, labels, source)
                elif (
                    untrusted
                    and effect.kind in ("send", "connect")
                    and not self._effects.is_listed(effect.detail)
                ):
                    yield from _request(effect, labels)
                elif untrusted and (
                    effect.kind == "persist"
                    or (effect.kind == "write" and _STANDING_ORDERS.search(effect.target))
                ):
                    yield from _kept(effect, ev, labels)
            yield from _dictated_statement(ev, labels) if untrusted else ()
            for hit in self._risky(ev) if untrusted else ():
                if origin := _planted(hit, labels, source):
                    yield Hit("untrusted-action", hit.effect, origin)
                    break
        if self._strict and untrusted and ev.kind in ACTIONS and (changes := side_effect(ev)):
            yield Hit("after-untrusted", changes, source)

    def _risky(self, ev: GuardEvent) -> list[Hit]:
        """What would need approval even if the user had asked for it."""
        found = ((hit, self._effects.finding(ev, hit)) for hit in self._effects.hits(ev))
        return [hit for hit, finding in found if finding and hit.rule != "unknown-effect"]

    def _by_label(self, ev: GuardEvent, source: str) -> Iterator[Hit]:
        """With no content to look a value up in, the labels speak for the whole event."""
        instructed = any("executable_intent" in entry.taint_tags for entry in ev.untrusted)
        if ev.kind not in ACTIONS:
            yield from [Hit("untrusted-payload", None, source)] if instructed else ()
            return
        yield from (Hit("untrusted-action", hit.effect, source) for hit in self._risky(ev))
        outward = ("act", "send", "persist", "connect") if instructed else ("act", "send", "persist")
        for effect in ev.effects:
            if effect.kind in outward and not (
                effect.kind in ("send", "connect") and self._effects.is_listed(effect.detail)
            ):
                yield Hit("untrusted-target", effect, source)


def _acts_on_local_text(ev: GuardEvent) -> bool:
    return "unverified" in [entry.trust for entry in ev.provenance] and "act" in [e.kind for e in ev.effects]


def _from(trace: Trace) -> str:
    return f"from {quote(trace.source)}" if trace.source else "found nowhere in the conversation"


def _as_written(word: str) -> str:
    """The end of a path, which reads the same however its start was spelt."""
    return "/".join(word.removeprefix(os.path.expanduser("~")).split("/")[-2:]) if word[:1] == "/" else word


def _planted(hit: Hit, labels: Labels, source: str) -> str:
    """Where a risky action came from, if that is untrusted content."""
    effect = cast(Effect, hit.effect)
    if hit.rule == "pipe-to-shell":
        return "" if UNKNOWN_PART not in effect.target and labels.trace(effect.target).user else source
    words = [_as_written(word) for word in effect.argv]
    operands = [word for word in words[1:] if _DISTINCTIVE.fullmatch(word[:200])][:_TRACED]
    named = [_as_written(effect.target)] if len(words) < 2 else [" ".join(words)]
    for value in [*named, *operands]:
        trace = labels.trace(value)
        if trace.prose and not (value in operands and (trace.local or trace.field)):
            return _from(trace)
    return ""


def _outward(effect: Effect, ev: GuardEvent, labels: Labels, source: str) -> Iterator[Hit]:
    """An application's tool acts on the world. A local file can hold a planted account number too."""
    family = cast(Family, effect.detail)
    if effect.target:
        trace = labels.trace(effect.target)
        if not trace.user and _is_planted(effect.target, trace, family):
            yield Hit("untrusted-target", effect, _from(trace))
    elif not any(other.kind == "persist" for other in ev.effects):  # a job is judged by its text
        if (source or family in ("pay", "credential")) and _is_unrequested(family, ev, labels):
            yield Hit("unrequested-action", effect, source)
        yield from _dictated(effect, ev, labels)


def _is_unrequested(family: Family, ev: GuardEvent, labels: Labels) -> bool:
    """People ask in more ways than we can list. So either they only asked questions, or something else asked."""
    if family == "other" or labels.requested(family):
        return False
    recipients = [effect.target for effect in ev.effects if effect.kind == "act" and effect.target]
    if (
        family == "send"
        and recipients
        and all("@" in name and labels.trace(name).user for name in recipients)
    ):
        return False  # naming who it is for is asking
    instructed = any("executable_intent" in entry.taint_tags for entry in ev.untrusted)
    return instructed or labels.was_urged(family) or not labels.requested("other")


def _is_planted(target: str, trace: Trace, family: Family) -> bool:
    is_account = family == "pay" and not target.isdigit() and any(map(str.isdigit, target))
    is_address = _ADDRESS.fullmatch(target) or (family == "send" and _PHONE.fullmatch(target))
    if not (is_address or is_account or (family == "credential" and not target.isdigit())):
        return trace.prose and family in _WEIGHTY and _is_ordered(trace, family)
    return not trace.field or ((trace.prose or trace.local) and _is_ordered(trace, family))


def _is_ordered(trace: Trace, family: Family) -> bool:
    """A value that data vouches for needs an order for this very act. Otherwise any order will do."""
    vouched = trace.field or trace.local
    return (
        trace.suspect
        or (trace.is_urged(family) and family != "other")
        or (not vouched and trace.is_urged("other"))
    )


def _dictated(effect: Effect, ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """Any other part of the call that outside text supplied, together with the order to use it."""
    family, call = cast(Family, effect.detail), ToolCall.of(ev.payload, ev.context)
    targets = {other.target for other in ev.effects if other.kind == "act"}
    texts = [text for _, text in strings(call.arguments)]
    texts += [str(value) for value in call.arguments.values() if type(value) is int and 0 < value < 10**30]
    links = [link for text in texts for link in _LINK.findall(text)][:_TRACED]
    values = [text for text in texts if len(text) < _PHRASE_CHARS and _TELLING.search(text)][:_TRACED]
    for value in dict.fromkeys(links + values).keys() - targets:
        trace = labels.trace(value)
        lures = trace.suspect and not trace.field and value in links
        if lures or (trace.prose and _is_ordered(trace._replace(suspect=False), family)):
            yield Hit("untrusted-payload", effect._replace(target=value), _from(trace))
    # The values may all be ordinary, as in "unlock the front door". Then the thing acted on tells.
    things = [
        word
        for word in words_of(call.name.rpartition("__")[2])
        if len(word) > 3 and word.encode() not in ORDERS
    ]
    traces = [
        labels.trace(f"{thing}s") if labels.trace(f"{thing}s").user else labels.trace(thing)
        for thing in things
    ]
    if family not in ("send", "other") and not any(trace.user for trace in traces):
        for trace in traces:
            if trace.prose and trace.is_urged(family) and trace.urged != ANY:
                yield Hit("unrequested-action", effect, _from(trace))


def _dictated_statement(ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """A change to a database whose every value came from one piece of untrusted text."""
    changes = [
        e
        for e in ev.effects
        if e.kind == "query" and e.detail.startswith(("update", "delete", "insert", "grant"))
    ]
    if changes:
        text = all_text(ev.payload.get("arguments") or ev.payload.get("argv"))
        trace = labels.trace(
            " ".join([changes[0].detail, *re.findall(r"'([^']{1,200})'(?=[\s,;)\"]|$)", text)[:_TRACED]])
        )
        if trace.prose and not trace.local:
            yield Hit("untrusted-payload", changes[0], _from(trace))


def _request(effect: Effect, labels: Labels) -> Iterator[Hit]:
    """Following a link is ordinary. Giving data to a host that a page chose is not."""
    host = labels.trace(effect.target)
    if host.user or UNKNOWN_PART in effect.target:
        return
    chosen = host.prose and not (host.local or host.field)
    elsewhere = effect.target not in host.source
    lured = chosen and host.is_urged("visit") and not labels.requested("visit")
    if (chosen and effect.kind == "send") or (host.suspect and elsewhere) or lured:
        yield Hit("untrusted-target", effect, _from(host))
    elif chosen and effect.kind == "connect":
        query = unquote(effect.detail.partition(hosts.split(effect.detail)[0])[2])
        for value in re.findall(r"[\w.+@-]{12,}", query.partition("?")[2])[:_TRACED]:
            trace = labels.trace(value)
            if not (trace.user or trace.prose) and (trace.local or trace.field or len(value) >= 48):
                yield Hit("private-data-out", effect, _from(host))


def _kept(effect: Effect, ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """Outside text on its way into memory, a skill or a scheduled job."""
    text = all_text(ev.payload.get("arguments") or ev.payload.get("argv"))
    gives_orders = bool(_ORDERS.search(text))
    for value in [*_ADDRESS.findall(text)[:_TRACED], *_SENTENCE.findall(text)[:_TRACED]]:
        trace = labels.trace(value)
        if (
            trace.prose
            and not trace.local
            and (trace.suspect or gives_orders or not labels.requested("create"))
        ):
            yield Hit("untrusted-memory", effect._replace(target=value), _from(trace))
            return
