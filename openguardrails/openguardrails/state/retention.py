"""What a full store gives up.

Entries lie on shelves. The fullest shelf gives way, stalest entry first, so a flood of one sort can't push out
another. An entry is fresh when it is written, and one written with `update` also when it is read.
"""

from collections.abc import Mapping
from enum import IntEnum

from openguardrails.contract import limits
from openguardrails.contract.errors import StoreError

# Nothing could stand in for these, so they stay until they expire. Each kind has a quota instead.
PINNED_KINDS = ("hold:", "definition:", "tool:", "server:", "posted:", "provenance-was-untrusted")
# The absence of these would read as a clean past, so each leaves `DROPPED` in its place.
MARKED_KINDS = ("session:",)


class Shelf(IntEnum):
    UPDATED = 0
    PUT = 1
    MARKS = 2
    PINNED = 3


def pinned_kind(key: str) -> str | None:
    return next(filter(key.startswith, PINNED_KINDS), None)


def fullest(sizes: Mapping[Shelf, int], bound: int) -> Shelf | None:
    """The shelf that must give way. None is ever emptied, whatever the pinned entries take up."""
    shelf = max((Shelf.PUT, Shelf.UPDATED, Shelf.MARKS), key=sizes.__getitem__)
    return shelf if sizes[shelf] > bound * limits.STORE_SHELF_MINIMUM_SHARE else None


def check_quota(kind: str, used: int, bound: int) -> None:
    """Refuse a new pinned entry, where the alternative is to lose an earlier one."""
    if used > bound * limits.STORE_PINNED_KIND_SHARE:
        advice = (
            "the user can release or drop some (`ogr held`)" if kind == "hold:" else "some must expire first"
        )
        raise StoreError(f"the store has no room for another {kind.rstrip(':')} entry; {advice}")
