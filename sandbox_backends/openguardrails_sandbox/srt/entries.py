"""The paths that a boundary closes, and those that every boundary closes."""

import glob
import os
from collections.abc import Iterator
from typing import NamedTuple

from openguardrails.effects import place_table
from openguardrails.effects.places import Places, on_this_machine


class Entry(NamedTuple):
    """A literal path, or with `glob` what matches below it."""

    path: str
    glob: str = ""


def entry_for(path: str) -> Entry:
    before, star, _ = path.partition("*")
    folder = os.path.dirname(before)
    return Entry(folder, path[len(folder) :].lstrip("/")) if star else Entry(path)


def credential_stores(places: Places) -> Iterator[Entry]:
    """Every store that the table of places gives a path for."""
    stores = place_table.paths("credentials")
    yield from map(entry_for, on_this_machine(stores))
    # A Windows drive is slow to look at, so only the stores that are there now are checked for each command.
    for home in sorted(set(glob.glob(place_table.WINDOWS_HOMES)) - {places.home}):
        entries = (entry_for(home + store[1:]) for store in stores if store.startswith("~/"))
        yield from (entry for entry in entries if os.path.exists(entry.path))
