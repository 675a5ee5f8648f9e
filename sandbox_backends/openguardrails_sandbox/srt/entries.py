"""The paths that a boundary closes, and those that every boundary closes."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from openguardrails.contract import environment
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


def kept_copies() -> Entry:
    """What `ogr undo` can restore. It may hold files that a policy denies, so no setting opens it."""
    return Entry(str(environment.copies()))


def make_folder_for_copies() -> None:
    """A mask needs something to cover, and the first copy may be made while a command runs."""
    with suppress(OSError):  # then no copy can be made there either
        environment.home().mkdir(0o700, parents=True, exist_ok=True)
        environment.copies().mkdir(0o700, exist_ok=True)


def credential_stores(places: Places) -> Iterator[Entry]:
    """Every store that the table of places gives a path for."""
    stores = place_table.paths("credentials")
    yield from map(entry_for, on_this_machine(stores))
    # A Windows drive is slow to look at, so only the stores that are there now are checked for each command.
    for home in sorted(set(glob.glob(place_table.WINDOWS_HOMES)) - {places.home}):
        entries = (entry_for(home + store[1:]) for store in stores if store.startswith("~/"))
        yield from (entry for entry in entries if os.path.exists(entry.path))
