"""The default store: one SQLite file, shared by every process of one user."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

from openguardrails.contract import limits
from openguardrails.state import moment, retention
from openguardrails.state import sqlite_keys as keys
from openguardrails.state.sqlite_file import SqliteFile
from openguardrails.state.sqlite_reads import Entry, KeptReads
from openguardrails.state.sqlite_sweep import SIZE, sweep
from openguardrails.state.store import Change

_SWEEPS_PER_FILL = 256
_SMALLEST_WRITE_BYTES = 4 * limits.KB
_FRESH_WRITES = 128  # an entry that is read after this many later writes is written again, to be fresh
_GET = f"""SELECT value, expires, NOT droppable AND rowid + {_FRESH_WRITES} < (SELECT max(rowid) FROM entries)
           FROM entries WHERE key = ? AND expires > ?"""
_SET = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)"
_REFRESH = "INSERT OR REPLACE INTO entries SELECT * FROM entries WHERE key = ?"
_WITH_PREFIX = "FROM entries WHERE key >= ? AND key < ? AND expires > ?"
_ABSENT = Entry()


class SqliteStore:
    def __init__(self, path: Path, namespace: str = "") -> None:
        self.path = path
        self.namespace = namespace
        self._file = SqliteFile(path)
        self._kept = KeptReads(self._file, self._fetch)
        self._bytes_until_sweep = 0

    def get(self, key: str) -> bytes | None:
        now = moment.CURRENT.get()
        return self._kept.get(key, now) if now else self._fetch(key).value

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self.get(key) for key in keys]

    def put(self, key: str, value: bytes, seconds: float) -> None:
        with self._file.writing() as db:
            self._set(db, key, value, seconds, droppable=True)

    def update(self, key: str, change: Change, seconds: float) -> bytes | None:
        with self._file.writing() as db:
            rows = db.execute(_GET, (self._key(key), time.time())).fetchall()
            value = change(rows[0][0] if rows else None)
            if value is None:
                self._kept.forget(key)
                db.execute("DELETE FROM entries WHERE key = ?", (self._key(key),))
                return None
            if not rows and (kind := retention.pinned_kind(key)):
                used = db.execute(f"SELECT total({SIZE}) {_WITH_PREFIX}", self._range(kind)).fetchone()[0]
                retention.check_quota(kind, used, limits.STORE_BYTES)
            self._set(db, key, value, seconds, droppable=False)
        return value

    def scan(self, prefix: str) -> dict[str, bytes]:
        rows = self._file.read(f"SELECT key, value {_WITH_PREFIX}", self._range(prefix))
        return {keys.split(key)[1]: value for key, value in rows}

    def namespaces(self, prefix: str) -> set[str]:
        """Those that may have an entry with the prefix."""
        rows = self._file.read("SELECT key FROM entries WHERE instr(key, ?)", (f":{prefix}".encode(),))
        found = (keys.split(key) for (key,) in rows)
        return {namespace for namespace, key in found if key.startswith(prefix)}

    def _fetch(self, key: str) -> Entry:
        rows = self._file.read(_GET, (self._key(key), time.time()))
        if not rows:
            return _ABSENT
        value, expires, is_getting_stale = rows[0]
        if is_getting_stale and not retention.pinned_kind(key) and not self._file.is_writing:
            with self._file.writing() as db:
                db.execute(_REFRESH, (self._key(key),))
        return Entry(bytes(value), expires)

    def _key(self, key: str) -> bytes:
        return keys.join(self.namespace, key)

    def _range(self, prefix: str) -> tuple[bytes, bytes, float]:
        return *keys.starting_with(self.namespace, prefix), time.time()

    def _set(
        self, db: sqlite3.Connection, key: str, value: bytes, seconds: float, *, droppable: bool
    ) -> None:
        self._kept.forget(key)
        db.execute(_SET, (self._key(key), time.time() + seconds, droppable, value))
        self._bytes_until_sweep -= max(len(key) + len(value), _SMALLEST_WRITE_BYTES)
        if self._bytes_until_sweep < 0:
            self._bytes_until_sweep = limits.STORE_BYTES // _SWEEPS_PER_FILL
            self._kept.forget_all()  # so that what is still read is made fresh again, too
            sweep(db)
