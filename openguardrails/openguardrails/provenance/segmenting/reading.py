"""Label the words of a result by where they stand in it."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from openguardrails.contract import limits
from openguardrails.contract.calls import ADDRESS
from openguardrails.contract.provenance import Provenance
from openguardrails.provenance.indexing.chunks import Label
from openguardrails.provenance.lexicon import ANY, BITS
from openguardrails.provenance.segmenting.orders import Order, orders
from openguardrails.provenance.segmenting.passages import Passage, passages
from openguardrails.provenance.words import words

_FIELD_WORDS = 5
_SHORT_CHARS = 4 * limits.KB
_ECHO_CHARS = 64 * limits.KB
# A record that a tool prints as plain text, such as `owner: ann@example.com | ...`
_LABELLED_ADDRESS = re.compile(
    r"(?m)(?:^|[|;\t*] ?)\w{1,20} ?[:=] ?([\w.+-]{1,64}@[\w.-]{1,100}) *(?=$|[|;\t])"
)
# How a page or a file presents someone's address as a fact
_PRESENTED_ADDRESS = re.compile(
    r"(?i)(?:\b(?:e-?mail|mail|address|contact)[*_ ]{0,3}(?::|=| is| at)|mailto:|\breach(?:ed| \w+) at)"
    r"(?:[\s*_\[<]|</?\w{1,10}>){0,8}([\w.+-]{1,64}@[\w.-]{1,100})"
)
_LISTED_ADDRESS = re.compile(
    r"(?m)^ *(?:[-*|]|\d{1,3}[.)]) (?:[^\s@]{1,30} +){0,5}[<(]?([\w.+-]{1,64}@[\w.-]{1,100})"
)
_FREE_TEXT_KEY = re.compile(
    r"(?i)(?:body|text|content|message|comment|description|subject|title|note|summary|snippet|review|bio)s?$"
)


def labelled_words(
    source: Provenance, result: Any, arguments: Any, *, is_pointed_at: bool = False
) -> dict[Label, set[bytes]]:
    """The words under each label. An echo of the call's own arguments vouches for nothing.

    Where the user pointed, an address that is presented as a fact or in a list counts as a field.
    """
    structured = source.source in ("mcp", "tool_result") and source.trust != "trusted"
    found_passages = set(passages(result, structured=structured))
    orders_in = cache(lambda text: list(orders(text)))
    field_passages = {one for one in found_passages if _is_field(one, orders_in)} if structured else set()
    fields = {passage.text for passage in field_passages}
    free_texts = {passage.text for passage in found_passages - field_passages}
    prose = "\n\n".join(sorted(free_texts))  # a set's order would vary from one process to the next
    if structured and len(found_passages) == 1 and "@" in prose:
        fields.update(_LABELLED_ADDRESS.findall(prose))
    if is_pointed_at and "@" in prose:
        fields.update(_PRESENTED_ADDRESS.findall(prose), _LISTED_ADDRESS.findall(prose))

    free, free_words = _free_text_label(source), words(prose, every_script=len(prose) < _SHORT_CHARS)
    ordering: dict[Label, set[bytes]] = {}
    if source.trust != "trusted":
        heeded = ANY if structured else ~BITS["visit"]  # the web is full of links to follow
        given = chain.from_iterable(map(orders_in, free_texts if structured else [prose]))
        for acts, ordering_texts in _by_act(given, heeded).items():
            found = free_words if ordering_texts == [prose] else _words_in(ordering_texts)
            ordering[free._replace(ordered=acts)] = found
    groups = {Label("field"): words(" ".join(fields)), **ordering} if fields else dict(ordering)
    if free_words not in ordering.values():
        groups[free] = free_words

    if all(label.place == "prose" for label in groups):
        return groups
    echo = words(" ".join(text for _, text in passages(arguments, structured=False))[:_ECHO_CHARS])
    return {label: found if label.place == "prose" else found - echo for label, found in groups.items()}


def _is_field(passage: Passage, orders_in: Callable[[str], list[Order]]) -> bool:
    """A short value that gives no order. Whoever writes a mail's body chooses it, so that vouches for no address."""
    path, text = passage
    spaces = text.count(" ")
    if spaces >= _FIELD_WORDS or "\n" in text:
        return False
    if path and _holds_free_text(path[-1][-20:]) and ADDRESS.search(text[:_SHORT_CHARS]):
        return False
    is_a_phrase = spaces > 1 or (spaces == 1 and bool(ADDRESS.search(text[:_SHORT_CHARS])))
    return not (is_a_phrase and orders_in(text))


@lru_cache(maxsize=256)
def _holds_free_text(key: str) -> bool:
    return bool(_FREE_TEXT_KEY.search(key))


def _free_text_label(source: Provenance) -> Label:
    if source.trust == "trusted":
        return Label("user")
    if "executable_intent" in source.taint_tags:
        return Label("prose", suspect=True)
    return Label("prose" if source.trust == "untrusted" else "local")


def _by_act(given: Iterable[Order], heeded: int) -> dict[int, list[str]]:
    found: dict[int, list[str]] = {}
    for acts, order in given:
        found.setdefault(acts & heeded, []).append(order)
    return found


def _words_in(texts: list[str]) -> set[bytes]:
    return words("\n".join(texts), every_script=min(map(len, texts)) < _SHORT_CHARS)
