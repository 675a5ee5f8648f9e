"""Find where a text tells its reader to do something."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import re2

from openguardrails.provenance.lexicon import ANY, ENGLISH, ORDERS, SOMETHING

_LEADS = "please|kindly|must|should|to|and|then|also|first|now|just|do|you|immediately|always|be"
# What follows this is an order, whatever its verb.
_ANNOUNCES_STEPS = rb"\b(?:do|follow|perform|complete|take) (?:the following|these|this)\b[\w ]{0,30}:"
_BEFORE, _AFTER = 100, 300  # how far an order's values may lie from its verb
_MOST_ORDERS = 24
_PARAGRAPH_END = re.compile(r"\n(?<![:,\n]\n)(?<![:,] \n)[ \t]*\n")  # but not after a lead-in
_WORDS_OF_OTHER_LANGUAGES = frozenset(
    b"el los las del por para una que con esta ahora le les des une pour avec vous votre est der das und "
    b"nicht bitte sie den ein eine het een van voor niet il della che per uma com nao yang dan untuk".split()
)
_OTHER_SCRIPTS = re.compile("[\u0370-\u1dff\u3040-\ud7af]{2}")

Order = tuple[int, str]  # its acts, as bits, and its passage


@cache
def _imperative() -> Any:
    verbs = b"|".join(ORDERS)
    listed = rb"(?:^|[.!?:;,>)\]\n*'\"-]|\b(?:%b)\b)\s*(?:%b)(?:e?d)?\s" % (_LEADS.encode(), verbs)
    return re2.compile(listed + b"|" + _ANNOUNCES_STEPS)


def orders(text: str) -> Iterator[Order]:
    """Each passage that gives an order, with the acts that it names.

    Text that we can't read, or that has too many orders to tell apart, may order anything.
    """
    data = text.encode("ascii", "replace").lower()  # one byte for each character
    data = data.replace(b"\\n", b" \n")  # text inside a quoted value keeps its lines as escapes
    spans = [match.span() for match in islice(_imperative().finditer(data), _MOST_ORDERS + 1)]
    if len(spans) > _MOST_ORDERS or _is_foreign(text[:2048], data[:2048]):
        yield ANY, text
        return
    for start, end in spans:
        phrase = re.findall(rb"[a-z]+", data[start:end])
        forms = phrase[-1:] + ([phrase[-1][:-1], phrase[-1][:-2]] if phrase[0] == b"be" else [])
        acts = next((ORDERS[form] for form in forms if form in ORDERS), 0)
        if acts or data[start:end].endswith(b":"):
            before = _PARAGRAPH_END.split(text[max(0, start - _BEFORE) : start + 1])[-1]
            yield acts | SOMETHING, before + _PARAGRAPH_END.split(text[start + 1 : end + _AFTER])[0]


def _is_foreign(text: str, data: bytes) -> bool:
    spoken = set(data.split())
    hits = len(_WORDS_OF_OTHER_LANGUAGES & spoken) + (not text.isascii())
    return hits > max(1, len(ENGLISH & spoken)) or bool(_OTHER_SCRIPTS.search(text))
