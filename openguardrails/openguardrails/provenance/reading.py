"""Label the words of a result by where they stand in it."""

import re
from collections.abc import Iterable
from typing import Any

from openguardrails.contract import limits
from openguardrails.contract.provenance import Provenance
from openguardrails.provenance.chunks import Label
from openguardrails.provenance.lexicon import ANY, BITS
from openguardrails.provenance.orders import orders
from openguardrails.provenance.passages import scalars
from openguardrails.provenance.words import words

_FIELD_WORDS = 5
_SHORT_CHARS = 4 * limits.KB
_ECHO_CHARS = 64 * limits.KB
# A record that a tool prints as plain text, such as `owner: ann@example.com | ...`
_LABELLED_ADDRESS = re.compile(
    r"(?m)(?:^|[|;\t*] ?)\w{1,20} ?[:=] ?([\w.+-]{1,64}@[\w.-]{1,100}) *(?=$|[|;\t])"
)


def labelled_words(source: Provenance, result: Any, arguments: Any) -> dict[Label, set[bytes]]:
    """The words under each label. An echo of the call's own arguments vouches for nothing."""
    structured = source.source in ("mcp", "tool_result") and source.trust != "trusted"
    texts = set(scalars(result, structured=structured))
    fields = set(filter(_is_field, texts)) if structured else set()
    free_texts = texts - fields
    prose = "\n\n".join(free_texts)
    if structured and len(texts) == 1 and "@" in prose:
        fields.update(_LABELLED_ADDRESS.findall(prose))

    free, free_words = _free_text_label(source), words(prose, every_script=len(prose) < _SHORT_CHARS)
    ordering: dict[Label, set[bytes]] = {}
    if source.trust != "trusted":
        heeded = ANY if structured else ~BITS["visit"]  # the web is full of links to follow
        for acts, passages in _orders_by_act(free_texts if structured else [prose], heeded).items():
            found = free_words if passages == [prose] else _words_in(passages)
            ordering[free._replace(ordered=acts)] = found
    groups = {Label("field"): words(" ".join(fields)), **ordering} if fields else dict(ordering)
    if free_words not in ordering.values():
        groups[free] = free_words

    if all(label.place == "prose" for label in groups):
        return groups
    echo = words(" ".join(scalars(arguments, structured=False))[:_ECHO_CHARS])
    return {label: found if label.place == "prose" else found - echo for label, found in groups.items()}


def _is_field(text: str) -> bool:
    spaces = text.count(" ")
    return spaces < _FIELD_WORDS and "\n" not in text and (spaces < 2 or not any(orders(text)))


def _free_text_label(source: Provenance) -> Label:
    if source.trust == "trusted":
        return Label("user")
    if "executable_intent" in source.taint_tags:
        return Label("prose", suspect=True)
    return Label("prose" if source.trust == "untrusted" else "local")


def _orders_by_act(texts: Iterable[str], heeded: int) -> dict[int, list[str]]:
    passages: dict[int, list[str]] = {}
    for text in texts:
        for acts, passage in orders(text):
            passages.setdefault(acts & heeded, []).append(passage)
    return passages


def _words_in(passages: list[str]) -> set[bytes]:
    return words("\n".join(passages), every_script=min(map(len, passages)) < _SHORT_CHARS)
