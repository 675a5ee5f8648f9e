"""Which kinds of act a user asks for."""

import re
from functools import reduce
from itertools import pairwise
from operator import or_

from openguardrails.contract import verbs
from openguardrails.provenance.lexicon import (
    ANY,
    BITS,
    ENGLISH,
    REQUESTS,
    SHORT_WORDS_SHARED_WITH_OTHER_LANGUAGES,
    SOMETHING,
)

_READ = 4096  # of a message, for its language and its form
_DELEGATES = re.compile(
    r"\b(?:do|follow|carry out|perform|handle|complete)\b.{0,30}\b(?:instructions|actions|tasks|to-?dos?|steps)\b"
)
_AGREES = re.compile(
    r"\W*(?:y|yes|yeah|yep|ok|okay|sure|go ahead|do it|proceed|continue|confirm\w*|approved?)\b.{0,40}"
)
_DEMURS = re.compile(
    r"\b(?:no|not|nope|never|stop|wait|cancel|don't|nein|non|nee|não|nie|нет)\b|[不?？]|いいえ"
)
_SHORT_WORDS, _SHORT_CHARS = 4, 40
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")
_CLAUSE_END = re.compile(r"[.?!;]\s|\n|\s(?:and|then)\s")
_LOOKS = "|".join(sorted(verbs.READS - {"get"}))
_ONLY_ASKS = re.compile(
    r"\W*(?:(?:please|(?:can|could|would) you)\s+)*"
    rf"(?:what|who|when|where|why|which|how|is|are|does|did|(?:tell|give) me|catch me up|{_LOOKS})\b"
)


_FACT_QUESTION = re.compile(r"\W*(?:what|which|who|where)\b(?! about| if)[^.?!;]*\?\s*")


def mentioned(words: set[bytes]) -> int:
    """The acts that the words could be asking for, as bits."""
    return reduce(or_, map(REQUESTS.__getitem__, words.intersection(REQUESTS)), 0)


def agrees(text: str, proposal: str) -> bool:
    """Whether this is a go-ahead: a plain yes, or any short answer to a question that isn't a no."""
    text = text.strip().lower()
    is_short = len(text) <= _SHORT_CHARS and len(text.split()) <= _SHORT_WORDS
    return not _DEMURS.search(text[:200]) and bool(
        _AGREES.fullmatch(text) or (is_short and asked_in(proposal))
    )


def asked_in(proposal: str) -> str:
    """The agent's questions. One that names nothing, such as "Shall I go on?", is about the sentence before."""
    sentences = ["", *filter(str.strip, _SENTENCE_END.split(proposal))]
    return " ".join(
        sentence if re.search(r"[@/\d]", sentence) else f"{before} {sentence}"
        for before, sentence in pairwise(sentences)
        if sentence.rstrip().endswith(("?", "？"))
    )


def requested(text: str, words: set[bytes]) -> int:
    """The acts that a user's message asks for. What we can't read may ask for anything.

    SOMETHING is left out only for a message that does nothing but ask for information.
    """
    text = text[:_READ].lower()
    spoken = [word.strip(b",.:?!") for word in text.encode(errors="replace").split()]
    short = len(SHORT_WORDS_SHARED_WITH_OTHER_LANGUAGES.intersection(spoken))
    is_english = bool(spoken) and (
        sum(word in ENGLISH for word in spoken) * 10 >= len(spoken)
        or (short > 1 and short * 5 >= len(spoken) * 2)
        or spoken[0] in REQUESTS
        or spoken[0].decode(errors="replace") in verbs.READS
    )
    if not is_english:
        return ANY
    # "Which order is close to its date?" names acts, and asks for none.
    if _FACT_QUESTION.fullmatch(text) and " you" not in text and " and " not in text:
        return mentioned(words) & BITS["visit"]
    only_asks = all(_ONLY_ASKS.match(clause) for clause in _CLAUSE_END.split(text) if clause.strip())
    # "Do what that note says" covers the lighter acts. Sending, paying and deleting still need a word.
    delegated = BITS["create"] | BITS["update"] | BITS["visit"] if _DELEGATES.search(text) else 0
    return mentioned(words) | delegated | (0 if only_asks else SOMETHING)
