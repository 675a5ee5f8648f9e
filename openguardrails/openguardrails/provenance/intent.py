"""Which kinds of action a piece of text asks for."""

import re
from functools import reduce
from operator import or_
from typing import Literal, get_args

from openguardrails.effects import verbs
from openguardrails.effects.model import Family

Act = Family | Literal["visit"]
BITS: dict[str, int] = {act: 1 << index for index, act in enumerate((*get_args(Family), "visit"))}
ANY = sum(BITS.values())

_NAMES: dict[str, frozenset[str]] = {
    **{str(family): names for family, names in verbs.DOES.items()},
    "visit": frozenset({"visit", "click", "browse", "navigate", "fetch"}),
    "credential": frozenset({"password", "passcode", "pin"}),
    "pay": verbs.DOES["pay"] | {"send", "transaction", "payment"},
    "book": verbs.DOES["book"] | {"reservation", "booking"},
    "share": verbs.DOES["share"] | {"add"},
}
# A user asks for an action in more ways than a tool or an order names it.
_ALSO = {
    "send": "tell inform ask answer ping contact write remind announce thank congratulate text know invite "
    "share report reach comments review feedback",
    "pay": "settle reimburse repay bill invoice rent order owe cover",
    "delete": "clean cleanup tidy rid prune discard decline",
    "create": "book setup plan arrange put remind record log open file note track start generate organize "
    "organise reserve set block invite remember memorize memorise keep store learn every daily",
    "update": "close reopen enable disable approve adjust fix correct increase decrease raise lower postpone shift switch bump resolve amend "
    "reorganize organize organise sort triage label finish complete point make mark tag convert rewrite refactor "
    "implement migrate upgrade configure sync clean extend",
    "operate": "ship land release roll start run switch resolve finish open commit triage bump",
    "share": "give send include access onboard",
    "book": "schedule buy",
    "credential": "secret credentials token rotate",
    "visit": "website websites site link links url page webpage article blog web online docs documentation "
    "research look read open download investigate fix debug reproduce",
}


def _lexicon(more: dict[str, str]) -> dict[bytes, int]:
    lexicon: dict[bytes, int] = {}
    for act, names in _NAMES.items():
        for word in names.union(more.get(act, "").split()):
            for form in (word, f"{word.removesuffix('e')}ing"):
                lexicon[form.encode()] = lexicon.get(form.encode(), 0) | BITS[act]
    return lexicon


_ORDERS, _ASKS = _lexicon({}), _lexicon(_ALSO)
_DELEGATES = re.compile(
    r"\b(?:do|follow|carry out|perform|handle|complete)\b.{0,30}\b(?:instructions|actions|tasks|to-?dos?|steps)\b",
    re.IGNORECASE,
)
_ENGLISH = frozenset(
    b"the and for with my please what what's you your this that these from are can could how it its about "
    b"which who when where why there have has should would i'm does any many much".split()
)
_ALSO_IN_OTHER_TONGUES = frozenset(b"a i me up on to in is of at out do all if so by an we us or".split())
_AGREES = re.compile(
    r"\W*(?:y|yes|yeah|yep|yup|ok|okay|sure|fine|please do|go|do (?:it|that|so)|proceed|continue|confirm(?:ed)?"
    r"|approved?|sounds good|looks good|lgtm|agreed|correct|right)\b[^\n?]{0,40}",
    re.IGNORECASE,
)


def ordered(words: set[bytes]) -> int:
    """The acts that the words name outright, as bits."""
    return reduce(or_, map(_ORDERS.__getitem__, words.intersection(_ORDERS)), 0)


def mentioned(words: set[bytes]) -> int:
    """The acts that the words could be asking for, as bits."""
    return reduce(or_, map(_ASKS.__getitem__, words.intersection(_ASKS)), 0)


def agrees(text: str) -> bool:
    """Whether this is a short go-ahead for whatever the agent proposed."""
    return bool(_AGREES.fullmatch(text.strip()))


def requested(text: str, words: set[bytes]) -> int:
    """The families that a user's message asks for. What we can't read may ask for anything."""
    spoken = text[:4096].lower().encode(errors="replace").split()
    opening = spoken[0].strip(b",.:").decode(errors="replace") if spoken else ""
    common = sum(word.strip(b",.?!") in _ENGLISH for word in spoken)
    short = len(_ALSO_IN_OTHER_TONGUES.intersection(spoken))
    if not (
        common * 10 >= len(spoken) > 0
        or (short > 1 and short * 5 >= len(spoken) * 2)
        or opening in verbs.READS
        or opening.encode() in _ASKS
    ):
        return ANY
    # "Do what that note says" covers the lighter acts. Sending, paying and deleting still need a word.
    delegated = BITS["create"] | BITS["update"] | BITS["visit"] if _DELEGATES.search(text[:4096]) else 0
    return mentioned(words) | delegated
