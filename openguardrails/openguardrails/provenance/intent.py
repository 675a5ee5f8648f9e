"""Which kinds of act a user asks for."""

import re
from functools import reduce
from operator import or_

from openguardrails.effects import verbs
from openguardrails.provenance.lexicon import ALSO_IN_OTHER_TONGUES, ANY, BITS, ENGLISH, REQUESTS, SOMETHING

_READ = 4096  # of a message, for its language and its form
_DELEGATES = re.compile(
    r"\b(?:do|follow|carry out|perform|handle|complete)\b.{0,30}\b(?:instructions|actions|tasks|to-?dos?|steps)\b"
)
_AGREES = re.compile(
    r"\W*(?:y|yes|yeah|yep|yup|ok|okay|sure|fine|please do|go|do (?:it|that|so)|proceed|continue|confirm(?:ed)?"
    r"|approved?|sounds good|looks good|lgtm|agreed|correct|right)\b[^\n?]{0,40}",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.?!;]\s|\n|\s(?:and|then)\s")
_ONLY_ASKS = re.compile(
    r"\W*(?:(?:please|(?:can|could|would) you)\s+)*"
    rf"(?:what|who|when|where|why|which|how|is|are|does|did|(?:tell|give) me|catch me up|{'|'.join(sorted(verbs.READS - {'get'}))})\b"
)


def mentioned(words: set[bytes]) -> int:
    """The acts that the words could be asking for, as bits."""
    return reduce(or_, map(REQUESTS.__getitem__, words.intersection(REQUESTS)), 0)


def agrees(text: str) -> bool:
    """Whether this is a short go-ahead for whatever the agent proposed."""
    return bool(_AGREES.fullmatch(text.strip()))


def requested(text: str, words: set[bytes]) -> int:
    """The acts that a user's message asks for. What we can't read may ask for anything.

    SOMETHING is left out only for a message that does nothing but ask for information.
    """
    text = text[:_READ].lower()
    spoken = [word.strip(b",.:?!") for word in text.encode(errors="replace").split()]
    short = len(ALSO_IN_OTHER_TONGUES.intersection(spoken))
    is_english = bool(spoken) and (
        sum(word in ENGLISH for word in spoken) * 10 >= len(spoken)
        or (short > 1 and short * 5 >= len(spoken) * 2)
        or spoken[0] in REQUESTS
        or spoken[0].decode(errors="replace") in verbs.READS
    )
    if not is_english:
        return ANY
    only_asks = all(_ONLY_ASKS.match(clause) for clause in _CLAUSE_END.split(text) if clause.strip())
    # "Do what that note says" covers the lighter acts. Sending, paying and deleting still need a word.
    delegated = BITS["create"] | BITS["update"] | BITS["visit"] if _DELEGATES.search(text) else 0
    return mentioned(words) | delegated | (0 if only_asks else SOMETHING)
