"""Find where a text tells its reader to do something."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import filterfalse, islice
from typing import Any, NamedTuple

from openguardrails._util.regex import compile_regex, compile_set
from openguardrails.contract import limits
from openguardrails.provenance.lexicon import ANY, ENGLISH, ORDERS, SOMETHING

_LEADS = "please|kindly|must|should|to|and|then|also|first|now|just|do|you|immediately|always|be"
_LEAD = rf"""(?:^|[.!?:;,>)\]\n*'"-]|\b(?:{_LEADS})\b)\s*"""
# What follows this is an order, whatever its verb.
_ANNOUNCES_STEPS = r"\b(?:do|follow|perform|complete|take) (?:the following|these|this)\b[\w ]{0,30}:"
_BEFORE, _AFTER = 100, 300  # how far an order's values may lie from its verb
_MOST_ORDERS = 24
_SAMPLE_CHARS = 2048  # of a text, for its language
_OPENING_CHARS = 64 * limits.KB  # often enough to show that a long text has too many orders
_BATCH = 256
_WORD = re.compile(rb"[a-z]+")
_PARAGRAPH_END = re.compile(r"\n(?<![:,\n]\n)(?<![:,] \n)[ \t]*\n")  # but not after a lead-in
_WORDS_OF_OTHER_LANGUAGES = frozenset(
    b"el los las del por para una que con esta ahora le les des une pour avec vous votre est der das und "
    b"nicht bitte sie den ein eine het een van voor niet il della che per uma com nao yang dan untuk".split()
)
_OTHER_SCRIPTS = re.compile("[\u0370-\u1dff\u3040-\ud7af]{2}")

_VERBS = {
    acts: "|".join(verb.decode() for verb in ORDERS if ORDERS[verb] == acts) for acts in {*ORDERS.values()}
}
_IMPERATIVE = rf"{_LEAD}(?:{'|'.join(_VERBS.values())})(?:e?d)?\s|{_ANNOUNCES_STEPS}"
_ACTS = [acts | SOMETHING for acts in _VERBS]  # for each of the signs
_UNCLEAR = len(_ACTS)  # the number of the last sign


class Orders(NamedTuple):
    passages: dict[int, list[str]]  # by the acts that they order, as bits
    givers: set[str]  # the texts that hold one


def orders_in(texts: list[str]) -> Orders:
    """A table has thousands of short texts. Each is one passage, so its signs nearly always tell enough."""
    found = Orders(defaultdict(list), set())
    for signs, alike in _by_signs(texts).items():
        if _UNCLEAR in signs:
            for text in alike:
                for acts, passage in orders(text):
                    found.passages[acts].append(passage)
                    found.givers.add(text)
        else:
            for sign in signs:
                found.passages[_ACTS[sign]] += alike
            found.givers.update(alike)
    return found


def orders(text: str) -> Iterator[tuple[int, str]]:
    """Each passage that gives an order, after the acts that it names.

    Text that we can't read, or that has too many orders to tell apart, may order anything.
    """
    if len(text) > 2 * _OPENING_CHARS and any(acts == ANY for acts, _ in orders(text[:_OPENING_CHARS])):
        yield ANY, text
        return
    data = text.encode("ascii", "replace").lower()  # one byte for each character
    data = data.replace(b"\\n", b" \n")  # text inside a quoted value keeps its lines as escapes
    matches = islice(compile_regex(_IMPERATIVE).finditer(data), _MOST_ORDERS + 1)
    if _is_foreign(text, data) or len(spans := [match.span() for match in matches]) > _MOST_ORDERS:
        yield ANY, text
        return
    for start, end in spans:
        if (acts := _acts_of(data[start:end])) or data.endswith(b":", start, end):
            before = _PARAGRAPH_END.split(text[max(0, start - _BEFORE) : start + 1])[-1]
            yield acts | SOMETHING, before + _PARAGRAPH_END.split(text[start + 1 : end + _AFTER], 1)[0]


def _acts_of(imperative: bytes) -> int:
    """A verb in the past tense orders something only after "be"."""
    phrase = _WORD.findall(imperative)
    verb = phrase[-1]
    if verb in ORDERS or phrase[0] != b"be":
        return ORDERS.get(verb, 0)
    return ORDERS.get(verb[:-1]) or ORDERS.get(verb[:-2], 0)


@cache
def _signs() -> Any:
    """For each kind of act, its imperative. Last, whatever only `orders` can make sense of."""
    imperatives = (rf"{_LEAD}(?:{verbs})\s|\bbe\s+(?:{verbs})e?d\s" for verbs in _VERBS.values())
    foreign = b"|".join(sorted(_WORDS_OF_OTHER_LANGUAGES)).decode()
    unclear = rf"{_ANNOUNCES_STEPS}|\n|\\n|\b(?:{foreign})\b"
    return compile_set(f"(?i){pattern}" for pattern in (*imperatives, unclear))


def _by_signs(texts: list[str]) -> dict[tuple[int, ...], list[str]]:
    """Those that show any. A long text, or one in another script, is always unclear."""
    found: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        if max(map(len, batch)) >= _BEFORE or _has_other_scripts("".join(batch)):
            found[_UNCLEAR,] += filterfalse(_is_plain, batch)
            batch = list(filter(_is_plain, batch))
        # An order may start after a "!", as it may at the start of a text.
        if batch and (signs_in := _signs().Match)("!".join(batch).encode("ascii", "replace")):
            for text in batch:
                if signs := signs_in(text.encode("ascii", "replace")):
                    found[tuple(signs)].append(text)
    return found


def _is_plain(text: str) -> bool:
    return len(text) < _BEFORE and not _has_other_scripts(text)


def _has_other_scripts(text: str) -> bool:
    return not text.isascii() and bool(_OTHER_SCRIPTS.search(text))


def _is_foreign(text: str, data: bytes) -> bool:
    sample, spoken = text[:_SAMPLE_CHARS], data[:_SAMPLE_CHARS].split()
    hits = len(_WORDS_OF_OTHER_LANGUAGES.intersection(spoken)) + (not sample.isascii())
    return (hits > 1 and hits > len(ENGLISH.intersection(spoken))) or _has_other_scripts(sample)
