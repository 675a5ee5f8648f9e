"""What the agent last proposed, kept as fingerprints so that a "yes" can agree to it."""

from itertools import pairwise
from typing import NamedTuple

import orjson

from openguardrails.contract import limits
from openguardrails.provenance.indexing.chunks import fingerprints
from openguardrails.provenance.intent import requests
from openguardrails.provenance.intent.clauses import clauses
from openguardrails.provenance.intent.phrases import is_question, sentences, spaced
from openguardrails.provenance.intent.vocabulary import vocabulary
from openguardrails.provenance.lexicon import SOMETHING
from openguardrails.provenance.words import words

PROPOSAL_CHARS = 4 * limits.KB  # from the end of what the agent said
_OFFERS = ("let me know", "if you'd like", "if you would like", "if you want", "please confirm")


class Question(NamedTuple):
    is_open: bool = False  # whether the agent waits for a decision
    words: frozenset[int] = frozenset()  # of what it asked, and not of all that it quoted
    acts: int = 0  # those that it named in asking
    planned: int = 0  # those in all that it said, since "Shall I go on?" may follow a plan


def question_in(text: str, salt: int) -> Question:
    text = text[-PROPOSAL_CHARS:]
    asked = " ".join(clause.text for clause in clauses(_asked_in(text)) if not clause.prohibits)
    is_open = bool(asked) or any(map(text.lower().__contains__, _OFFERS))
    found = frozenset(fingerprints(words(asked), salt))
    return Question(is_open, found, requests.mentioned(asked), requests.mentioned(text) | SOMETHING)


def encode(question: Question, salt: int) -> bytes:
    return orjson.dumps([salt, question.is_open, list(question.words), question.acts, question.planned])


def decode(stored: bytes | None, salt: int) -> Question:
    """No question, if it was asked under labels that have since been replaced."""
    if not stored:
        return Question()
    own_salt, is_open, found, acts, planned = orjson.loads(stored)
    return Question(is_open, frozenset(found), acts, planned) if own_salt == salt else Question()


def _asked_in(text: str) -> str:
    """The agent's questions. One that names nothing, such as "Shall I go on?", is about the sentence before."""
    return "\n".join(
        sentence if any(char in "@/" or char.isdigit() for char in sentence) else f"{before}\n{sentence}"
        for before, sentence in pairwise(["", *sentences(text)])
        if is_question(sentence) and not vocabulary().anything_else.found_in(spaced(sentence))
    )
