"""Label the words of a result by where they stand in it."""

from collections.abc import Callable
from itertools import chain, filterfalse
from typing import Any, NamedTuple

from openguardrails._util.regex import compile_regex
from openguardrails.contract import limits
from openguardrails.contract.calls import ADDRESS
from openguardrails.contract.provenance import Provenance
from openguardrails.provenance.indexing.chunks import Label
from openguardrails.provenance.lexicon import BITS
from openguardrails.provenance.segmenting import addresses
from openguardrails.provenance.segmenting.orders import orders_in
from openguardrails.provenance.segmenting.passages import passages
from openguardrails.provenance.words import words

_FIELD_WORDS = 5
_SHORT_CHARS = 4 * limits.KB
_ECHO_CHARS = 64 * limits.KB
_FREE_TEXT_KEYS = tuple(
    "body text content message comment description subject title note summary snippet review bio".split()
)


class _Reading(NamedTuple):
    fields: list[str]
    free_texts: list[str]
    orders: dict[int, list[str]]  # the passages that give them, by their acts


def labelled_words(
    source: Provenance, result: Any, arguments: Any, *, is_pointed_at: Callable[[], bool] = lambda: False
) -> dict[Label, set[bytes]]:
    """The words under each label. An echo of the call's own arguments vouches for nothing.

    Where the user pointed, an address that is presented as a fact or in a list counts as a field.
    """
    structured = source.source in ("mcp", "tool_result") and source.trust != "trusted"
    columns = passages(result, structured=structured)
    fields, free_texts, orders = _as_records(columns) if structured else _as_prose(columns, source)
    prose = "\n\n".join(free_texts)
    if "@" in prose and is_pointed_at():
        fields += addresses.presented(prose)

    free = _free_text_label(source)
    groups = {Label("field"): words(" ".join(fields))} if fields else {}
    groups |= {free._replace(ordered=acts): _words_in(texts) for acts, texts in orders.items()}
    whole_orders = set(chain(*orders.values()))  # their label says all that the plain one would
    rest = "\n".join(filterfalse(whole_orders.__contains__, free_texts))
    groups[free] = words(rest, every_script=len(prose) < _SHORT_CHARS)

    if vouching := [found for label, found in groups.items() if label.place != "prose"]:
        given = dict.fromkeys(chain(*passages(arguments, structured=False).values()))
        echo = words(" ".join(given)[:_ECHO_CHARS])
        for found in vouching:
            found -= echo
    return groups


def _as_prose(columns: dict[str, list[str]], source: Provenance) -> _Reading:
    prose = "\n\n".join(sorted(set(chain(*columns.values()))))
    orders: dict[int, list[str]] = {}
    for acts, texts in orders_in([prose] if source.trust != "trusted" else []).passages.items():
        orders.setdefault(acts & ~BITS["visit"], []).extend(texts)  # the web is full of links to follow
    return _Reading([], [prose], orders)


def _as_records(columns: dict[str, list[str]]) -> _Reading:
    """A field is a short value that gives no order."""
    fields: list[str] = []
    phrases: list[str] = []  # these are fields unless they give an order
    free: list[str] = []
    for key, texts in columns.items():
        # Whoever writes a mail's body chooses it, so that vouches for no address.
        is_chosen = key.casefold().rstrip().removesuffix("s").endswith(_FREE_TEXT_KEYS)
        column = "\t".join(texts)
        if not (is_chosen or " " in column or "\n" in column):
            fields.append(column)
            continue
        has_addresses = len(texts) == 1 or _may_hold_address(column)
        for text in dict.fromkeys(texts):
            spaces = text.count(" ")
            if spaces >= _FIELD_WORDS or "\n" in text:
                free.append(text)
            elif has_addresses and (is_chosen or spaces == 1) and ADDRESS.search(text, 0, _SHORT_CHARS):
                (free if is_chosen else phrases).append(text)
            else:
                (phrases if spaces > 1 else fields).append(text)
    orders = orders_in(free + phrases)
    fields += filterfalse(orders.givers.__contains__, phrases)
    free += filter(orders.givers.__contains__, phrases)
    if len(free) == 1 and not fields:
        fields += addresses.labelled(free[0])
    return _Reading(fields, free, orders.passages)


def _may_hold_address(column: str) -> bool:
    """RE2 rules out a whole column at once, but it knows only ASCII letters."""
    return not column.isascii() or bool(compile_regex(ADDRESS.pattern).search(column.encode()))


def _free_text_label(source: Provenance) -> Label:
    if source.trust == "trusted":
        return Label("user")
    if "executable_intent" in source.taint_tags:
        return Label("prose", suspect=True)
    return Label("prose" if source.trust == "untrusted" else "local")


def _words_in(texts: list[str]) -> set[bytes]:
    return words("\n".join(texts), every_script=min(map(len, texts)) < _SHORT_CHARS)
