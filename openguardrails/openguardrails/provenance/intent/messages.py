"""What a user's message gives, asks for and rules out."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from openguardrails.provenance.indexing.chunks import fingerprints
from openguardrails.provenance.indexing.typed import GIVEN
from openguardrails.provenance.intent import consent, prohibitions, requests
from openguardrails.provenance.intent.clauses import Clause, clauses
from openguardrails.provenance.intent.phrases import spaced, tokens
from openguardrails.provenance.intent.questions import Question
from openguardrails.provenance.intent.vocabulary import vocabulary
from openguardrails.provenance.lexicon import ANY, BITS, REQUESTS, SOMETHING
from openguardrails.provenance.words import words


class Message(NamedTuple):
    """Acts are bits."""

    words: dict[int, int]  # for each fingerprint, GIVEN or the acts that are ruled out for it
    requested: int  # what it may be asking for
    named: int  # what it asks for in so many words, which lifts a prohibition
    prohibited: int  # what it rules out altogether
    delegates: bool = False  # it says to do what some other text says
    is_consent: bool = False


def understand(text: str, question: Question, salt: int) -> Message:
    said = list(clauses(text))
    if consent.is_consent(said, question, salt):
        given = dict.fromkeys([*fingerprints(words(text), salt), *question.words], GIVEN)
        named = requests.mentioned(text) | question.acts
        return Message(given, named | question.planned, named, prohibited=0, is_consent=True)

    hesitates = question.is_open and _hesitates(text)
    if question.is_open:
        requested = named = _requested_in_reply(said, question, hesitates)
    else:
        wanted = _wanted_text(text, said)
        requested = requests.requested(wanted)
        named = requests.mentioned(wanted) & requested
    labelled = _words(text, said, question, hesitates, salt)
    delegates = any(requests.delegates(clause.text) for clause in said if not clause.prohibits)
    return Message(labelled, requested, named, prohibitions.ruled_out_altogether(said), delegates)


def _wanted_text(text: str, said: list[Clause]) -> str:
    """The message without its prohibitions. A bare "cancel" or "sure, don't" leaves nothing."""
    if any(clause.prohibits for clause in said):
        text = " ".join(clause.text for clause in said if not clause.prohibits)
    is_command = requests.is_command(text) and len(text.split()) > 1
    return "" if consent.says_nothing_more(text) and not is_command else text


def _requested_in_reply(said: list[Clause], question: Question, hesitates: bool) -> int:
    """A reply that is no yes asks for what was proposed only by a command of its own."""
    acts = 0
    for clause in said:
        if requests.only_asks(clause.text):
            acts |= requests.mentioned(clause.text) & BITS["visit"]
        elif _commands(clause, hesitates):
            acts |= requests.mentioned(clause.text) | SOMETHING
        elif not (clause.prohibits or clause.is_question or consent.says_nothing_more(clause.text)):
            named = (REQUESTS.get(word, 0) for word in words(clause.text))
            acts |= reduce(
                or_, (bits | SOMETHING for bits in named if bits and not bits & question.planned), 0
            )
    return acts


def _hesitates(text: str) -> bool:
    return vocabulary().no.found_in(vocabulary().idioms.removed_from(spaced(text)))


def _commands(clause: Clause, hesitates: bool) -> bool:
    """Whether it is a command for now, as "send it to Ann" is and "send it later" is not."""
    if clause.prohibits or (clause.is_question and "you" not in tokens(clause.text)[:2]):
        return False
    is_empty = consent.says_nothing_more(clause.text, but_for=1 if hesitates else 0)
    return requests.is_command(clause.text) and not is_empty


def _takes_up(clause: Clause, question: Question, hesitates: bool) -> bool:
    """Whether it commands what was proposed, with no reservation. "Block that address" doesn't."""
    acts = requests.mentioned(clause.text)
    is_proposed = not acts or question.planned == SOMETHING or bool(acts & question.planned)
    is_reserved = _hesitates(clause.text) or requests.only_asks(clause.text)
    return is_proposed and _commands(clause, hesitates) and not is_reserved


def _words(text: str, said: list[Clause], question: Question, hesitates: bool, salt: int) -> dict[int, int]:
    """The last mention of a word counts. Merely repeating the agent's question gives none of its words."""
    in_clauses = [words(clause.text) for clause in said]
    between_clauses = words(text).difference(*in_clauses)
    labelled = dict.fromkeys(fingerprints(between_clauses, salt), GIVEN)
    is_choice = question.is_open and not hesitates and _is_choice(said, question, salt)
    acts = ANY
    for clause, its_words in zip(said, in_clauses, strict=True):
        if clause.prohibits:
            acts = prohibitions.acts_of(clause) or acts  # the items of a list share its verb
            labelled |= dict.fromkeys(fingerprints(prohibitions.values_in(clause), salt), acts)
            continue
        acts, found = ANY, set(fingerprints(its_words, salt))
        if found & question.words and not (is_choice or _takes_up(clause, question, hesitates)):
            found -= question.words
        labelled |= dict.fromkeys(found, GIVEN)
    return labelled


def _is_choice(said: list[Clause], question: Question, salt: int) -> bool:
    """Whether the reply only picks from the question, as "ann@example.com, please" does."""
    if any(clause.is_question for clause in said):
        return False
    text = " ".join(clause.text for clause in said)
    picked = [word for word in text.split() if not question.words.issuperset(fingerprints(words(word), salt))]
    return {"to", "the", "one"}.issuperset(consent.without_courtesy(" ".join(picked)))
