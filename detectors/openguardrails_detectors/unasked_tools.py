"""Find a call to a tool that outside text chose, whatever the tool's verb."""

from collections.abc import Iterator

from openguardrails import GuardEvent
from openguardrails.detectors import Effect, Labels, Trace, words_of
from openguardrails_detectors.acts import TRACED_VALUES, traced
from openguardrails_detectors.tuning import Hit

_NAME_CHARS = 200
_SHORTEST_WORD = 4


def hits(ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """For an application's tool. A shell or a file tool is judged by what it does."""
    call = ev.call
    if call.profile.source == "file" or call.profile.commands or call.profile.code:
        return
    server, _, name = call.name[:_NAME_CHARS].rpartition("__")
    acts = [effect for effect in ev.effects if effect.kind == "act"]
    if acts and call.profile.family != "other" and labels.requested(call.profile.family or "other"):
        return
    named = labels.trace(name)
    if len(words_of(name)) > 1 and _is_outside_order(named) and not _is_asked_for(name, labels):
        is_own_advice = bool(server) and named.source.startswith(f"{server}__")
        if named.suspect or (acts and not is_own_advice):
            yield traced("unrequested-action", acts[0] if acts else Effect("act", name), named)
    elif call.profile.family == "other":
        yield from _unlisted_verb(name, acts, labels)


def _is_outside_order(trace: Trace) -> bool:
    return trace.prose and not trace.forgotten and (trace.suspect or bool(trace.ordered))


def _is_asked_for(name: str, labels: Labels) -> bool:
    return labels.trace(name).user or not _unasked_words(name, labels)


def _unasked_words(name: str, labels: Labels) -> list[str]:
    """The words of a tool's name that the user has used in no form."""
    long_words = [word for word in words_of(name) if len(word) >= _SHORTEST_WORD]
    return [word for word in long_words if not any(labels.trace(form).user for form in _forms(word))]


def _forms(word: str) -> set[str]:
    stem = word.removesuffix("s").removesuffix("e")
    return {
        word,
        *(stem + end for end in ("", "e", "s", "es", "ed", "ing", f"{stem[-1]}ed", f"{stem[-1]}ing")),
    }


def _unlisted_verb(name: str, acts: list[Effect], labels: Labels) -> Iterator[Hit]:
    """One outside text holds both the tool's verb and its target, and the user gave neither."""
    words = _unasked_words(name, labels)
    for effect in acts[:TRACED_VALUES] if words else ():
        target = labels.trace(effect.target) if effect.target else Trace()
        if not target.prose or target.field or target.local:
            continue
        together = (labels.trace(f"{form} {effect.target}") for word in words for form in _forms(word))
        if target.suspect or any(t.prose for t in together):
            yield traced("untrusted-target", effect, target)
