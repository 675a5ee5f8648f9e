"""Keep the state database within its bound, by the rules in `retention`.

Every write gives its row the highest rowid, so the order of rowids is the order of staleness.
"""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from openguardrails.contract import limits
from openguardrails.state import retention
from openguardrails.state import sqlite_keys as keys
from openguardrails.state.retention import Shelf
from openguardrails.state.store import DROPPED

SIZE = "2 * length(key) + length(value) + 48"  # the key is in an index too
# Making room starts a little below the bound, and frees enough to be rare.
_START_SHARE, _STOP_SHARE = 0.98, 0.96
_ROWS_PER_READ = 256
_USED = """SELECT (page_count - freelist_count) * page_size
           FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
# These take in pinned entries too, since telling them apart in SQL would make a scan much slower.
_IS_ON = {
    Shelf.PUT: "+droppable",
    Shelf.UPDATED: "NOT droppable AND length(value) > 0",
    Shelf.MARKS: "NOT droppable AND length(value) = 0",
}
_MARK = "INSERT OR REPLACE INTO entries SELECT key, expires, droppable, ? FROM entries WHERE rowid = ?"


class _Row(NamedTuple):
    rowid: int
    size: int
    key: str


def sweep(db: sqlite3.Connection) -> None:
    """Drop what has expired, and then make room if the file is nearly full."""
    db.execute("DELETE FROM entries WHERE droppable IN (0, 1) AND expires <= ?", (time.time(),))
    if (used := _used(db)) > limits.STORE_BYTES * _START_SHARE:
        _make_room(db, used)


def _used(db: sqlite3.Connection) -> int:
    return int(db.execute(_USED).fetchone()[0])


def _make_room(db: sqlite3.Connection, used: int) -> None:
    sizes = _sizes(db)
    rows = {shelf: _stalest_first(db, shelf) for shelf in _IS_ON}
    while (excess := used - limits.STORE_BYTES * _STOP_SHARE) > 0:
        goal = sizes.total() - excess / 2  # rows take up more than their size, so look again halfway
        while sizes.total() > goal:
            shelf = retention.fullest(sizes, limits.STORE_BYTES)
            if shelf is None or (row := next(rows[shelf], None)) is None:
                return
            sizes[shelf] -= row.size
            if shelf is Shelf.UPDATED and row.key.startswith(retention.MARKED_KINDS):
                db.execute(_MARK, (DROPPED, row.rowid))
            else:
                db.execute("DELETE FROM entries WHERE rowid = ?", (row.rowid,))
        used = _used(db)


def _sizes(db: sqlite3.Connection) -> Counter[Shelf]:
    totals = ", ".join(f"total(CASE WHEN {is_on} THEN {SIZE} END)" for is_on in _IS_ON.values())
    sizes = Counter(dict(zip(_IS_ON, db.execute(f"SELECT {totals} FROM entries").fetchone(), strict=True)))
    pinned = f"SELECT total({SIZE}) FROM entries WHERE key >= ? AND key < ? AND {_IS_ON[Shelf.UPDATED]}"
    for namespace in _namespaces(db):
        for kind in retention.PINNED_KINDS:
            sizes[Shelf.UPDATED] -= db.execute(pinned, keys.starting_with(namespace, kind)).fetchone()[0]
    return sizes


def _namespaces(db: sqlite3.Connection) -> Iterator[str]:
    after = b""
    while key := db.execute("SELECT min(key) FROM entries WHERE key > ?", (after,)).fetchone()[0]:
        namespace, _ = keys.split(key)
        yield namespace
        _, after = keys.starting_with(namespace, "")


def _stalest_first(db: sqlite3.Connection, shelf: Shelf) -> Iterator[_Row]:
    query = f"""SELECT rowid, {SIZE}, key FROM entries
                WHERE rowid > ? AND {_IS_ON[shelf]} ORDER BY rowid LIMIT {_ROWS_PER_READ}"""
    last = 0
    while rows := db.execute(query, (last,)).fetchall():
        for rowid, size, stored_key in rows:
            _, key = keys.split(stored_key)
            if shelf is Shelf.PUT or not retention.pinned_kind(key):
                yield _Row(rowid, size, key)
        last = rows[-1][0]
