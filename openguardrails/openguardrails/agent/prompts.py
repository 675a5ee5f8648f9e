"""Tell what the person typed from what a host only passes off as their message."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from openguardrails.contract.provenance import Trust
from openguardrails.effects.hosts import catalog


class Piece(NamedTuple):
    text: str
    trust: Trust
    ref: str = ""


@cache
def _not_typed(host: str) -> list[tuple[re.Pattern[str], Trust, str]]:
    parts = catalog.profiles()[host].get("not_typed", [])
    return [(re.compile(part["pattern"], re.DOTALL), part["trust"], part["ref"]) for part in parts]


def split(host: str, message: str) -> Iterator[Piece]:
    """The parts that the host's profile lists as `not_typed`, and then the rest, which is trusted."""
    rest = [message]
    for pattern, trust, ref in _not_typed(host):
        remaining = []
        for text in rest:
            if match := pattern.search(text):
                yield Piece(match[0], trust, ref)
            remaining += [text[: match.start()], text[match.end() :]] if match else [text]
        rest = remaining
    yield from (Piece(text.strip(), "trusted") for text in rest if text.strip())
