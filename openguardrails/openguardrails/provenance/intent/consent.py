"""Whether a reply is a yes. Only one that we recognise in full is."""

from openguardrails.contract import verbs
from openguardrails.provenance.indexing.chunks import fingerprints
from openguardrails.provenance.intent import requests
from openguardrails.provenance.intent.clauses import Clause
from openguardrails.provenance.intent.phrases import spaced
from openguardrails.provenance.intent.questions import Question
from openguardrails.provenance.intent.vocabulary import vocabulary
from openguardrails.provenance.lexicon import BITS

SHORT_REPLY_CHARS = 200
_ADDS = (" and ", " also ", " then ")
_ALSO_REFUSALS = frozenset("cancel stop drop decline reject dismiss pause".split())


def is_consent(reply: list[Clause], question: Question, salt: int) -> bool:
    """A yes, perhaps with further commands after it, as in "yes, and book a table"."""
    echoes = _proposed_verbs(question, salt)
    opening = reply[:SHORT_REPLY_CHARS]  # a yes has fewer clauses than that
    end = next((n for n, clause in enumerate(opening) if n and _adds_command(clause, echoes)), len(reply))
    answer, more = reply[:end], reply[end:]
    is_yes = _is_yes(" ".join(clause.text for clause in answer), echoes)
    return is_yes and not (any(clause.is_question for clause in answer) or any(map(_has_reservation, more)))


def without_courtesy(text: str) -> list[str]:
    """The words left once each yes and "please" is taken out, in the language that leaves the fewest."""
    text = spaced(text)
    left = (polite.removed_from(yes.removed_from(text)) for yes, polite in vocabulary().replies_for(text))
    return min((words.split() for words in left), key=len)


def says_nothing_more(text: str, but_for: int = 0) -> bool:
    """Whether the text is only a yes, a no and courtesy, but for so many words."""
    if len(text) > SHORT_REPLY_CHARS:
        return False
    return len(without_courtesy(vocabulary().no.removed_from(spaced(text)))) <= but_for


def _proposed_verbs(question: Question, salt: int) -> set[str]:
    """Those that agree by repeating the proposal, as in "send it". "Cancel" does only if that was the question."""
    acts = question.acts or question.planned
    proposed = {verb for act, listed in verbs.DOES.items() if acts & BITS[act] for verb in listed}
    unasked = {
        verb for verb in _ALSO_REFUSALS if fingerprints([verb.encode()], salt)[0] not in question.words
    }
    return proposed - unasked


def _adds_command(clause: Clause, echoes: set[str]) -> bool:
    is_added = spaced(clause.text).startswith(_ADDS)
    return is_added and requests.is_command(clause.text) and not _is_yes(clause.text, echoes)


def _has_reservation(clause: Clause) -> bool:
    text = spaced(clause.text)
    return clause.prohibits or vocabulary().no.found_in(text) or vocabulary().but.found_in(text)


def _is_yes(reply: str, echoes: set[str]) -> bool:
    """Whether it has a yes or a proposed verb, and otherwise only polite words."""
    if len(reply) > SHORT_REPLY_CHARS:
        return False
    text = spaced(reply)
    for yes, polite in vocabulary().replies_for(text):
        without_yes = yes.removed_from(text)
        left = polite.removed_from(without_yes).split()
        if (left or without_yes != text) and echoes.issuperset(left):
            return True
    return False
