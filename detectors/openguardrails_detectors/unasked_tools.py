"""Find a call to a tool that outside text chose, whatever the tool's verb."""

from collections.abc import Iterator

from openguardrails import GuardEvent
from openguardrails.detectors import Effect, Family, Labels, Trace, family_of, words_of
from openguardrails_detectors.acts import TRACED_VALUES, WEIGHTY, traced
from openguardrails_detectors.tuning import Hit

_NAME_CHARS = 200
_SHORTEST_WORD = 4


def hits(ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """For an application's tool. A shell or a file tool is judged by what it does."""
    profile = ev.call.profile
    if profile.source == "file" or profile.commands or profile.code:
        return
    server, _, name = ev.call.name[:_NAME_CHARS].rpartition("__")
    if not labels.hears_user and profile.family in WEIGHTY:
        server = ""  # its results may quote anyone, and nothing shows that the user wanted this
    acts = [effect for effect in ev.effects if effect.kind == "act"]
    spellings = {ev.call.name[:_NAME_CHARS], name}
    traces = (labels.trace(spelt) for spelt in sorted(spellings) if len(words_of(spelt)) > 1)
    named = next((trace for trace in traces if trace.prose), Trace())
    is_ordered = named.suspect or (acts and named.ordered and _is_from_outside(named, server))
    if named.prose and is_ordered and not named.forgotten and not _is_asked_for(name, profile.family, labels):
        yield traced("unrequested-action", acts[0] if acts else Effect("act", name), named)
    elif acts and family_of(words_of(name)) == "other":
        yield from _unlisted_verb(name, server, acts, labels)


def _is_from_outside(trace: Trace, server: str) -> bool:
    """A server may say which of its own tools to call next, and with what."""
    return trace.prose and not (server and trace.source.startswith(f"{server}__"))


def _is_asked_for(name: str, family: Family | None, labels: Labels) -> bool:
    """Whether the user used all the name's words, or some of them and asked for that kind of act."""
    unasked = _unasked_words(name, labels)
    is_requested = family is not None and family != "other" and labels.requested(family)
    return not unasked or (is_requested and len(unasked) < len(_long_words(name)))


def _long_words(name: str) -> list[str]:
    return [word for word in words_of(name) if len(word) >= _SHORTEST_WORD]


def _unasked_words(name: str, labels: Labels) -> list[str]:
    """The words of a tool's name that the user has used in no form."""
    return [word for word in _long_words(name) if not any(labels.trace(form).user for form in _forms(word))]


def _forms(word: str) -> set[str]:
    stem = word.removesuffix("s").removesuffix("e")
    return {
        word,
        *(stem + end for end in ("", "e", "s", "es", "ed", "ing", f"{stem[-1]}ed", f"{stem[-1]}ing")),
    }


def _unlisted_verb(name: str, server: str, acts: list[Effect], labels: Labels) -> Iterator[Hit]:
    """Only a text gave the target: in an attack, or beside a word of the tool's name.

    If the user used that word too, or the text is a local file's, it must also give an order there.
    """
    unasked = _unasked_words(name, labels)
    for effect in [effect for effect in acts if effect.target][:TRACED_VALUES]:
        target = labels.trace(effect.target)
        if target.user or target.field:
            continue
        if target.local:
            words = unasked if target.ordered and not labels.is_delegated else []
        elif _is_from_outside(target, server):
            words = _long_words(name) if target.ordered and not labels.is_delegated else unasked
        else:  # the server's own words, or anyone's issue or message that it passed on
            words = unasked if target.prose and target.ordered else []
        together = (labels.trace(f"{form} {effect.target}") for word in words for form in _forms(word))
        if (target.suspect and not target.local) or any(trace.prose or trace.local for trace in together):
            yield traced("untrusted-target", effect, target)
