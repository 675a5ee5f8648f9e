"""Cut a message into clauses, and tell which of them prohibit something."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from openguardrails._util.lazy import lazy_regex
from openguardrails.provenance.intent import requests
from openguardrails.provenance.intent.phrases import is_question, sentences, spaced, tokens
from openguardrails.provenance.intent.vocabulary import vocabulary
from openguardrails.provenance.lexicon import ORDERS

# Scripts without spaces are cut where they meet ASCII, which sets an address apart.
_WORD = lazy_regex(r"(?:[\u3002-\ud7af]+|[^\s\u3001-\ud7af，；،]+)[，、；،]?")
_PAUSES = (",", ";", "，", "、", "；", "،", "—", "–", " -")
_ASIDE = lazy_regex(r"(?i)\b(do not|don['’]t|never),([^,@]{1,40}),")  # "do not, for any reason, send it"
_PLAIN = lazy_regex(r"[^@/]*")
_VERBS = "|".join(word.decode().removesuffix("e") for word in ORDERS)
_VERB = rf"(?:{_VERBS}|cc|bcc|touch|do|let|want|need)(?:e|ed|\w?ing)?\b"
_NEGATION = r"(?:do not|don'?t|never|avoid|refrain from|no need to|under no circumstances?|on no account)"
_LEAD = (
    r"(?:(?:please|and|then|also|but|so|just|actually|ok|okay|yes|sure|no|now|you|make sure|be sure|to) )*"
)
_OPENS_WITH_PROHIBITION = lazy_regex(
    rf"{_LEAD}(?:{_NEGATION}|not|nothing (?:to|for|should|must)|no more|(?:stop|quit) \w+ing|no {_VERB}|"
    r"(?:i|we) (?:(?:do not|don'?t|never) (?:want|need|allow)|forbid|refuse|won't allow)|"
    r"i(?:'d| would) rather (?:you )?(?:not|didn't))\b"
)
_HOLDS_PROHIBITION = lazy_regex(
    rf"\b{_VERB} (?:nothing|none|nobody|no one|no (?!later|more than))|\b(?:must|should|shall|may) (?:not|never)\b"
    r"|\bnothing (?:is|gets|be) (?:ever )?(?:sent|paid|\w+ed)\b"
    r"|\b(?:mustn't|shouldn't|forbidden|prohibited|off limits|not allowed|(?:are|is) not to|you (?:can't|cannot))\b"
)
_STARTS_PROHIBITION = lazy_regex(
    rf"{_NEGATION} (?:ever )?{_VERB}|(?:except|excluding|other than|instead of|rather than|apart from)\b"
    rf"|without (?:{_VERBS})\w?ing\b|(?:not|never) (?:(?:to|for|with|from) )?\S*@"
)
_REPORTS = frozenset("i we they he she who that which to".split())  # "tell Bob I don't pay" prohibits nothing
_MODALS = frozenset("must should shall may why".split())  # their whole clause is judged
_EXCEPTIONS = tuple(map(spaced, ("except", "other than", "apart from")))  # in a prohibition, they allow
_LOOK_AHEAD = 5


class Clause(NamedTuple):
    text: str
    prohibits: bool
    is_question: bool


class _Piece(NamedTuple):
    text: str
    follows_pause: bool


def clauses(text: str) -> Iterator[Clause]:
    """A prohibition runs to the end of its sentence, a "but" or a new command. A list after a colon is in it."""
    opens_list = False
    for sentence in sentences(text):
        prohibits = opens_list = opens_list and not requests.is_command(sentence)
        pieces = list(_pieces(sentence))
        for index, piece in enumerate(pieces):
            if prohibits and index and _ends_prohibition(pieces, index):
                prohibits = _prohibits(piece.text) and not spaced(piece.text).startswith(_EXCEPTIONS)
            elif not prohibits:
                prohibits = _prohibits(piece.text) or _is_object_of_next(pieces, index)
            yield Clause(piece.text, prohibits, is_question(sentence))
        opens_list = opens_list or (prohibits and sentence.rstrip().endswith((":", "：")))


def _pieces(sentence: str) -> Iterator[_Piece]:
    written = _WORD.findall(_ASIDE.sub(r"\1\2", sentence))
    start, follows_pause = 0, False
    for index in range(1, len(written)):
        is_pause = f" {written[index - 1]}".endswith(_PAUSES)
        if (
            is_pause
            or written[index][0] == "("
            or _is_conjunction(written[index])
            or _starts_prohibition(written, index)
        ):
            yield _Piece(" ".join(written[start:index]), follows_pause)
            start, follows_pause = index, is_pause
    yield _Piece(" ".join(written[start:]), follows_pause)


@lru_cache(maxsize=4096)
def _is_conjunction(word: str) -> bool:
    text = spaced(word)
    is_one_word = len(text.split()) == 1 and word not in ("just", "only")
    return is_one_word and (vocabulary().joins.start(text) or vocabulary().but.start(text))


def _starts_prohibition(written: list[str], index: int) -> bool:
    """Whether one begins in the middle of a clause, so that the words before it are still asked for."""
    before, word = written[index - 1].lower(), written[index]
    if "@" in before and _is_negation(word):
        return requests.is_command(" ".join(written[max(0, index - _LOOK_AHEAD) : index]))
    ahead = " ".join(written[index : index + _LOOK_AHEAD]).lower().replace("’", "'")
    return before not in _REPORTS and before not in _MODALS and bool(_STARTS_PROHIBITION.match(ahead))


def _is_negation(word: str) -> bool:
    return vocabulary().negations.start(spaced(word)) and not vocabulary().clause_negations.start(
        spaced(word)
    )


def _prohibits(piece: str) -> bool:
    known = vocabulary()
    text = known.idioms.removed_from(spaced(piece))
    english = " ".join(text.split())
    if _OPENS_WITH_PROHIBITION.match(english) or _STARTS_PROHIBITION.match(english):
        return True
    if (found := _HOLDS_PROHIBITION.search(english)) and not _passes_on(english[: found.start()]):
        return True
    if piece.isascii() and requests.is_english(piece):
        return False
    if not _PLAIN.fullmatch(piece):
        text = known.idioms.removed_from(spaced(" ".join(filter(_PLAIN.fullmatch, _WORD.findall(piece)))))
    return known.negations.found_in(text) or known.clause_negations.found_in(text)


def _passes_on(before: str) -> bool:
    """Whether what follows these words is a message for someone else, as in "tell Bob he must not come"."""
    return requests.is_command(before.removeprefix("please ").removeprefix("make sure"))


def _ends_prohibition(pieces: list[_Piece], index: int) -> bool:
    piece = pieces[index]
    text = spaced(piece.text)
    if vocabulary().but.start(text) or text.startswith(_EXCEPTIONS):
        return True
    # "Don't move, share or delete it" is one list of verbs.
    is_in_list = len(tokens(pieces[index - 1].text)) < 3 and pieces[index - 1].text.isascii()
    is_in_list = is_in_list or any(
        {"or", "nor"} & {*tokens(later.text)[:2]} for later in pieces[index : index + 3]
    )
    is_subordinate = vocabulary().joins.start(text) and not text.startswith((" and ", " then "))
    return piece.follows_pause and not (is_in_list or is_subordinate) and requests.is_command(piece.text)


def _is_object_of_next(pieces: list[_Piece], index: int) -> bool:
    """Addresses stand before their negation as a heading, or where the verb comes last."""
    for piece in pieces[index : index + _LOOK_AHEAD]:
        if "@" not in piece.text:
            return False
        if piece.text.endswith(":") and " " not in piece.text:
            return any(_prohibits(after.text) for after in pieces[index + 1 : index + 2])
        if len(_WORD.findall(piece.text)) > 1:
            return vocabulary().clause_negations.found_in(spaced(piece.text)) and _prohibits(piece.text)
    return False
