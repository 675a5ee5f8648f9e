"""Which kinds of action a piece of text asks for."""

import re
from typing import get_args

from openguardrails.effects import verbs
from openguardrails.effects.model import Family

BITS: dict[str, int] = {family: 1 << index for index, family in enumerate(get_args(Family))}
ANY = sum(BITS.values())

# People ask for an action in more ways than tools name it.
_ALSO: dict[Family, str] = {
    "send": "tell inform ask answer ping contact write remind announce thank congratulate text know invite "
    "share report reach",
    "pay": "send settle reimburse repay bill invoice rent order payment transaction owe cover",
    "delete": "clean cleanup tidy rid prune discard decline",
    "create": "book setup plan arrange put remind record log open file note track start generate organize "
    "organise reserve set block invite remember memorize memorise keep store learn every daily",
    "update": "adjust fix correct increase decrease raise lower postpone shift switch bump resolve amend "
    "reorganize organize organise sort triage label finish complete",
    "share": "add give send include access onboard",
    "book": "reservation booking schedule buy",
    "credential": "password passcode pin secret credentials token rotate",
}
_ASKS = {
    bit: frozenset(word.encode() for word in {*verbs.DOES.get(family, ()), *_ALSO.get(family, "").split()})  # type: ignore[call-overload]
    for family, bit in BITS.items()
}
_ASKS = {bit: asks | {word.removesuffix(b"e") + b"ing" for word in asks} for bit, asks in _ASKS.items()}
_ALL_ASKS = frozenset().union(*_ASKS.values())
_ENGLISH = frozenset(
    b"the and for with my please what what's you your this that these from are can could how it its about "
    b"which who when where why there have has should would i'm does any many much".split()
)
_AGREES = re.compile(
    r"\W*(?:y|yes|yeah|yep|yup|ok|okay|sure|fine|please do|go|do (?:it|that|so)|proceed|continue|confirm(?:ed)?"
    r"|approved?|sounds good|looks good|lgtm|agreed|correct|right)\b[^\n?]{0,40}",
    re.IGNORECASE,
)


def mentioned(words: set[bytes]) -> int:
    """The families whose verbs are among the words, as bits."""
    found = _ALL_ASKS & words
    return sum(bit for bit, asks in _ASKS.items() if not asks.isdisjoint(found)) if found else 0


def agrees(text: str) -> bool:
    """Whether this is a short go-ahead for whatever the agent proposed."""
    return bool(_AGREES.fullmatch(text.strip()))


def requested(text: str, words: set[bytes]) -> int:
    """The families that a user's message asks for. What we can't read may ask for anything."""
    spoken = text[:4096].lower().encode(errors="replace").split()
    opening = spoken[0].strip(b",.:").decode(errors="replace") if spoken else ""
    common = sum(word.strip(b",.?!") in _ENGLISH for word in spoken)
    is_english = common * 10 >= len(spoken) > 0 or opening in verbs.READS or opening.encode() in _ALL_ASKS
    return mentioned(words) if is_english else ANY
