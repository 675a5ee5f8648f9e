"""Tell what the person typed from what a host only passes off as their message."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from openguardrails.contract.provenance import Trust
from openguardrails.effects.hosts import catalog


class Piece(NamedTuple):
    text: str
    trust: Trust
    ref: str = ""


def split(host: str, message: str) -> Iterator[Piece]:
    """The parts that the host's profile lists as `not_typed`, and then the rest, which is trusted.

    Each pattern sees the whole message, so that a forged part can't cut off the ending of a real one.
    Where two overlap, the first counts.
    """
    unclaimed = [(0, len(message))]
    for part in catalog.profiles()[host].get("not_typed", []):
        if (match := re.search(part["pattern"], message, re.DOTALL)) and re.search(
            part.get("when", ""), message
        ):
            first, last = match.span()
            for start, end in unclaimed:
                if text := message[max(start, first) : min(end, last)]:
                    yield Piece(text, part["trust"], part["ref"])
            sides = [[(start, min(end, first)), (max(start, last), end)] for start, end in unclaimed]
            unclaimed = [(start, end) for pair in sides for start, end in pair if start < end]
    yield from (Piece(text, "trusted") for start, end in unclaimed if (text := message[start:end].strip()))
