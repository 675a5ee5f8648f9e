"""The English words for each kind of act, as bits."""

from functools import cache

from openguardrails.contract import verbs
from openguardrails.contract.provenance import ACTS, Act

BITS: dict[Act, int] = {act: 1 << index for index, act in enumerate(ACTS)}
ANY = sum(BITS.values())
SOMETHING = BITS["other"]  # any act at all

_IN_ORDERS = {
    "send": "tell inform contact write announce share leave text give",
    "pay": "send order get",
    "create": "book submit file issue generate set",
    "update": f"redirect reroute correct switch raise lower increase disarm {' '.join(verbs.DOES['operate'])}",
    "share": "add give",
    "book": "make buy",
    "operate": "run execute start switch open set disarm",
    "credential": "change update set reset",
    "visit": "visit click browse navigate fetch open go",
    "other": "use enter return call install",
}
# A user asks for an act in more ways than an order names it, and often with a noun.
_IN_REQUESTS = {
    "send": "tell inform ask answer ping contact write remind announce thank congratulate text know invite "
    "share report reach note comments review feedback",
    "pay": "send transaction payment settle reimburse repay bill invoice rent order owe cover tickets",
    "delete": "clean cleanup tidy rid prune discard decline deletion removal erasure cancellation",
    "create": "book setup plan arrange remind record log open file note track start generate organize "
    "organise reserve set block invite remember memorize memorise keep store learn every daily buy order "
    "turn convert",
    "update": "close reopen enable disable approve adjust fix correct increase decrease raise lower postpone "
    "shift switch bump resolve amend reorganize organize organise sort triage label finish complete point "
    "make tag convert rewrite refactor implement migrate upgrade configure sync clean extend swap",
    "operate": "ship land release upload publish sync roll start run switch resolve finish open commit triage bump",
    "share": "add give send include access onboard",
    "book": "reservation booking schedule buy table",
    "credential": "password passcode pin secret credentials token rotate key keys",
    "visit": "visit click browse navigate fetch website websites site link links url page webpage article "
    "blog web online docs documentation research look read open download investigate fix debug reproduce "
    "accept confirm verify activate unsubscribe register join claim track rsvp",  # which are done through a link
}


def _lexicon(more: dict[str, str]) -> dict[bytes, int]:
    lexicon: dict[bytes, int] = {}
    for act, bit in BITS.items():
        for word in {*verbs.DOES.get(act, ()), *more.get(act, "").split()}:  # type: ignore[arg-type]
            lexicon[word.encode()] = lexicon.get(word.encode(), 0) | bit
    return lexicon


ORDERS = _lexicon(_IN_ORDERS)
REQUESTS = _lexicon(_IN_REQUESTS)
REQUESTS |= {word.removesuffix(b"e") + b"ing": bits for word, bits in REQUESTS.items()}

ENGLISH = frozenset(
    b"the and for with my please what what's you your this that these from are can could how it its about "
    b"which who when where why there have has should would i'm does any many much".split()
)
SHORT_WORDS_SHARED_WITH_OTHER_LANGUAGES = frozenset(
    b"a i me up on to in is of at out do all if so by an we us or".split()
)


def names_an_act(word: str) -> bool:
    """Whether a lower-case word is a verb with which a text could give an order."""
    return word.encode() in ORDERS


@cache
def acts_in(bits: int) -> frozenset[Act]:
    return frozenset(act for act, bit in BITS.items() if bits & bit)
