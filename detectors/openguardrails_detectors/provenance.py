"""Judge an action by where its command, its targets and its payload came from."""

import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import unquote

from openguardrails import GuardEvent, Policy
from openguardrails.detectors import (
    ACTIONS,
    ADDRESS,
    UNKNOWN_PART,
    Effect,
    Labels,
    Places,
    Trace,
    addresses,
    all_text,
    side_effect,
)
from openguardrails_detectors import acts, ordered_code, unasked_tools
from openguardrails_detectors.acts import TRACED_VALUES, traced
from openguardrails_detectors.effects import Effects
from openguardrails_detectors.outflows import is_listed
from openguardrails_detectors.quoting import quote
from openguardrails_detectors.tuning import BuiltinDetector, Hit

_DISTINCTIVE = re.compile(r"[^-].*[/.@_:-]\w.{3,}")
_SENTENCE = re.compile(r"[^\n.!?]{30,}")
_SQL_STRING = re.compile(r"""'([^']{1,200})'(?=[\s,;)"]|$)""")
_QUERY_VALUE = re.compile(r"[\w.+@-]{2,}")
_QUERY_KEY = re.compile(r"(\w+)=")
_PRIVATE_CHARS, _ENCODED_CHARS = 12, 48
_AFTER_READING = {
    "untrusted-action": "takes a risky action",
    "untrusted-target": "acts on the outside world",
    "untrusted-payload": "may pass on instructions",
    "after-untrusted": "has a side effect",
}
_COMMANDING = re.compile(
    r"(?i)\b(?:always|never|must|whenever|from now on|before (?:any|every)|send|forward|curl|wget|ignore)\b"
    r"|\b(?:run|execute)\b.{0,200}(?://|www\.|[|$`])"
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
        if labels and ev.kind == "tool_call":
            has_read = any(entry.trust != "trusted" for entry in ev.provenance)
            for effect in ev.effects:
                if effect.kind == "act":
                    yield from acts.unasked(effect, ev, labels)
                    yield from acts.hits(effect, ev, labels) if has_read else ()
            yield from unasked_tools.hits(ev, labels) if has_read else ()
        if not untrusted:
            return
        if labels is None:
            yield from self._by_label(ev)
        elif ev.kind in ACTIONS:
            yield from self._by_value(ev, labels)
        if self._strict and ev.kind in ACTIONS and (changes := side_effect(ev)):
            yield _after_reading("after-untrusted", changes, ev)

    def _by_value(self, ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
        seen = set()  # one command may have a thousand effects
        for effect in self._risky(ev):
            key = id(effect.argv) if effect.argv[1:] and effect.kind != "run" else id(effect)
            if key not in seen and (hit := _planted(effect, ev, labels)):
                yield hit
                break
            seen.add(key)
        for effect in ev.effects:
            if self._is_request(effect):
                yield from _request(effect, labels)
        yield from ordered_code.hits(ev, labels)
        is_kept = partial(_is_kept, ev.places)
        for is_wanted, judge in ((is_kept, _kept), (_changes_rows, _dictated_statement)):
            if first := next(filter(is_wanted, ev.effects), None):
                yield from judge(first, all_text(ev.payload), labels)

    def _by_label(self, ev: GuardEvent) -> Iterator[Hit]:
        """With no content to look a value up in, the labels speak for the whole event."""
        instructed = acts.is_instructed(ev)
        if ev.kind not in ACTIONS:
            yield from [_after_reading("untrusted-payload", None, ev)] if instructed else ()
            return
        yield from (_after_reading("untrusted-action", effect, ev) for effect in self._risky(ev))
        for effect in ev.effects:
            is_outward = self._is_request(effect) and (instructed or effect.kind == "send")
            if is_outward or effect.kind in ("act", "persist"):
                yield _after_reading("untrusted-target", effect, ev)

    def _risky(self, ev: GuardEvent) -> Iterator[Effect]:
        """What would be stopped even if the user had asked for it."""
        for hit in self._effects.hits(ev):
            if hit.effect and hit.rule != "unknown-effect" and self._effects.finding(ev, hit):
                yield hit.effect

    def _is_request(self, effect: Effect) -> bool:
        """What an act carries is judged with the act."""
        is_request = effect.kind in ("send", "connect") and not effect.family
        return is_request and not is_listed(effect.address, self.policy)


def _after_reading(rule: str, effect: Effect | None, ev: GuardEvent) -> Hit:
    """A hit that rests on the session's taint, and not on where any one value came from."""
    names = list(dict.fromkeys(quote(entry.ref or entry.source) for entry in ev.untrusted))
    read = f"from {names[0]}" if len(names) == 1 else f"from several sources, most recently {names[-1]}"
    return Hit(rule, effect, why=f"{_AFTER_READING[rule]} after reading untrusted content {read}")


def _planted(effect: Effect, ev: GuardEvent, labels: Labels) -> Hit | None:
    """A risky action that untrusted content supplied. It is a block, so forgotten content is no evidence."""
    if effect.kind == "run" and effect.origins[0].kind == "download":
        return _planted_download(effect, labels)

    def as_written(word: str) -> str:  # the end of a path reads the same however its start was spelt
        return "/".join(word.removeprefix(ev.places.home).split("/")[-2:]) if word[:1] == "/" else word

    words = [as_written(word) for word in effect.argv]
    whole = labels.trace(" ".join(words) if words[1:] else as_written(effect.target))
    if whole.prose and not whole.forgotten and (words[1:] or _is_ordered(whole, effect)):
        return traced("untrusted-action", effect, whole)
    for operand in [word for word in words[1:] if _DISTINCTIVE.fullmatch(word[:200])][:TRACED_VALUES]:
        trace = labels.trace(operand)
        if trace.prose and _is_ordered(trace, effect) and not (trace.local or trace.field or trace.forgotten):
            return traced("untrusted-action", effect, trace)
    return None


def _is_ordered(trace: Trace, effect: Effect) -> bool:
    """Merely naming a file is no order."""
    is_removal = effect.kind in ("delete", "destroy", "discard")
    return trace.suspect or ("delete" in trace.ordered if is_removal else bool(trace.ordered))


def _planted_download(effect: Effect, labels: Labels) -> Hit | None:
    """After untrusted content, downloaded code may run only from an address that the user gave."""
    runs = "runs downloaded code after untrusted content was read, from an address that"
    if UNKNOWN_PART in effect.target:
        return Hit("untrusted-action", effect, why=f"{runs} can't be worked out")
    trace = labels.trace(effect.target)
    if trace.user or trace.forgotten or _is_on_a_page_to_follow(trace, labels):
        return None
    if trace.source:
        return traced("untrusted-action", effect, trace)
    if not labels.hears_user:  # they may have given it, so they are asked
        return None
    return Hit("untrusted-action", effect, why=f"{runs} appears nowhere in what the session remembers")


def _is_on_a_page_to_follow(trace: Trace, labels: Labels) -> bool:
    """Whether the user named the page's site, and said to follow it or to install something."""
    _, _, page = trace.source.partition(" ")
    if not page or trace.suspect:
        return False
    wants_steps = labels.is_delegated or labels.trace("install").user
    return wants_steps and labels.trace(addresses.split(page)[0]).user


def _request(effect: Effect, labels: Labels) -> Iterator[Hit]:
    """Following a link is ordinary. Giving data to a host that a page chose is not."""
    host = labels.trace(effect.target)
    if host.user or UNKNOWN_PART in effect.target:
        return
    chosen = host.prose and not (host.local or host.field)
    lured = chosen and "visit" in host.ordered and not labels.requested("visit")
    if lured or (chosen and effect.kind == "send") or (host.suspect and effect.target not in host.source):
        yield traced("untrusted-target", effect, host)
    elif chosen:
        is_ordered = "visit" in host.ordered  # then even a short value is what the sender was after
        query = unquote(effect.address.partition("?")[2])
        keys = " ".join(_QUERY_KEY.findall(query)[:TRACED_VALUES])
        # An address whose keys came from outside text is a form that the text gave to fill in.
        is_ordered |= bool(keys) and labels.trace(f"{effect.target} {keys}").prose
        for value in _QUERY_VALUE.findall(query)[:TRACED_VALUES]:
            trace = labels.trace(value)
            is_private = trace.local or trace.field or len(value) >= _ENCODED_CHARS
            if (
                is_private
                and (is_ordered or len(value) >= _PRIVATE_CHARS)
                and not (trace.user or (trace.prose and not trace.forgotten))
            ):
                yield traced("private-data-out", effect, host)


def _is_kept(places: Places, effect: Effect) -> bool:
    return effect.kind == "persist" or (
        effect.kind == "write" and places.holds_standing_orders(effect.target)
    )


def _kept(effect: Effect, text: str, labels: Labels) -> Iterator[Hit]:
    """Outside text on its way into memory, a skill or a scheduled job."""
    is_a_wanted_fact = labels.requested("create") and not _COMMANDING.search(text)
    for value in [*ADDRESS.findall(text)[:TRACED_VALUES], *_SENTENCE.findall(text)[:TRACED_VALUES]]:
        trace = labels.trace(value)
        if trace.prose and not trace.local and (trace.suspect or not is_a_wanted_fact):
            yield traced("untrusted-memory", effect._replace(target=value), trace)
            return


def _changes_rows(effect: Effect) -> bool:
    return effect.kind == "query" and effect.statement.startswith(("update", "delete", "insert", "grant"))


def _dictated_statement(effect: Effect, text: str, labels: Labels) -> Iterator[Hit]:
    """A change to a database whose every word and value came from one piece of untrusted text."""
    trace = labels.trace(" ".join([effect.statement, *_SQL_STRING.findall(text)[:TRACED_VALUES]]))
    if trace.prose and not trace.local:
        yield traced("untrusted-payload", effect, trace)
