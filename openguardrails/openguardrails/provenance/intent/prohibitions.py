"""What a prohibition rules out: some values, or a whole kind of act."""

import re

from openguardrails.contract import verbs
from openguardrails.provenance.intent import consent, requests
from openguardrails.provenance.intent.clauses import Clause
from openguardrails.provenance.intent.phrases import spaced, tokens
from openguardrails.provenance.intent.vocabulary import vocabulary
from openguardrails.provenance.lexicon import BITS, ENGLISH, REQUESTS
from openguardrails.provenance.words import words

_FOLDERS = re.compile(r"(?<!\S)\S*/(?=\w)")
_NAMES_NO_VALUE = frozenset(
    "please and but so then just actually ok okay yes sure no not do don't dont never ever i we you want need to "
    "make must should stop anything nothing any of it them that this anyone anybody anywhere at all yet now".split()
)
_NO_VALUES = ENGLISH.union(REQUESTS, words(" ".join(_NAMES_NO_VALUE)))
_EXCEPTS = ("but", "except", "other", "apart", "only", "just")


def values_in(prohibition: Clause) -> set[bytes]:
    """What it is about. Ruling out a file or a page leaves its folder and its host as they were."""
    return words(_FOLDERS.sub("", prohibition.text)) - _NO_VALUES


def acts_of(prohibition: Clause) -> int:
    """As bits. Who may be sent nothing may not be shared with or paid either."""
    acts = requests.mentioned(prohibition.text.lower().replace("make sure", "")) & ~BITS["visit"]
    return acts | BITS["share"] | BITS["pay"] if acts & BITS["send"] else acts


def ruled_out_altogether(said: list[Clause]) -> int:
    """The acts that a message rules out whatever their object, as "do not delete anything" does, as bits."""
    if not any(_without_object(clause, set()) for clause in said if clause.prohibits):
        return 0
    prohibited = latest = 0
    commanded: set[str] = set()  # the words of the commands so far
    for clause in said:
        if clause.prohibits:
            latest = _without_object(clause, commanded)
            prohibited |= latest
            continue
        if requests.is_command(clause.text):
            commanded.update(tokens(clause.text))
            prohibited &= ~requests.mentioned(clause.text)
        elif clause.text.lower().startswith(_EXCEPTS):  # "...anything but the spam"
            prohibited &= ~latest
        latest = 0
    return prohibited


def _without_object(prohibition: Clause, commanded: set[str]) -> int:
    spoken, acts = set(tokens(prohibition.text)), _without_object_in_other_languages(prohibition)
    for act, listed in verbs.DOES.items():
        if (used := spoken & listed) and spoken - used <= _NAMES_NO_VALUE:
            # "Merge it, but don't push" leaves the merge standing.
            asked_with = listed & commanded
            acts |= BITS[act] if not asked_with or used & {*asked_with, act} else 0
    return acts


def _without_object_in_other_languages(prohibition: Clause) -> int:
    known, text = vocabulary(), spaced(prohibition.text)
    if not known.nothing.found_in(text):
        return 0
    rest = known.nothing.removed_from(text)
    for phrases in (*known.verbs.values(), known.no):
        rest = phrases.removed_from(rest)
    is_bare = len("".join(consent.without_courtesy(rest))) <= 1  # what is left of a verb's ending
    return requests.in_other_languages(text) if is_bare else 0
