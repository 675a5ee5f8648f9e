"""The default store: one SQLite file, shared by every process of one user."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from openguardrails.contract import limits
from openguardrails.contract.errors import StoreError
from openguardrails.state.store import Change

FORMAT_VERSION = 1
_WRITES_PER_SWEEP = 256
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, expires REAL, droppable INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS by_expiry ON entries (droppable, expires);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_GET = "SELECT value FROM entries WHERE key = ? AND expires > ?"
_SET = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)"


class SqliteStore:
    def __init__(self, path: Path, namespace: str = "") -> None:
        self.path = path
        self._prefix = f"{len(namespace)}:{namespace}:"
        self._lock = threading.RLock()
        self._connections: dict[int, sqlite3.Connection] = {}  # by process, since one can't cross a fork
        self._unswept = 0

    def get(self, key: str) -> bytes | None:
        try:
            with self._lock:
                rows = self._db().execute(_GET, (self._key(key), time.time())).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise self._failed(error) from error
        return rows[0][0] if rows else None

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self.get(key) for key in keys]

    def put(self, key: str, value: bytes, seconds: float) -> None:
        with self._writing() as db:
            db.execute(_SET, (self._key(key), time.time() + seconds, True, value))
            self._unswept -= len(value) // (64 * limits.KB)

    def update(self, key: str, change: Change, seconds: float) -> bytes | None:
        with self._writing() as db:
            value = change(self.get(key))
            if value is None:
                db.execute("DELETE FROM entries WHERE key = ?", (self._key(key),))
            else:
                db.execute(_SET, (self._key(key), time.time() + seconds, False, value))
        return value

    def scan(self, prefix: str) -> dict[str, bytes]:
        start = self._key(prefix)
        query = "SELECT key, value FROM entries WHERE key >= ? AND key < ? AND expires > ?"
        try:
            with self._lock:
                rows = self._db().execute(query, (start, start + b"\xff", time.time())).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise self._failed(error) from error
        return {key.decode(errors="surrogatepass")[len(self._prefix) :]: value for key, value in rows}

    def _key(self, key: str) -> bytes:
        return (self._prefix + key).encode(errors="surrogatepass")

    def _db(self) -> sqlite3.Connection:
        return self._connections.get(os.getpid()) or self._connect()

    def _connect(self) -> sqlite3.Connection:
        import fcntl

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)  # SQLite doesn't wait its turn when it switches to WAL
            if not self.path.exists():  # closing a file would drop this process's SQLite locks on it
                self.path.touch(mode=0o600)
            db = sqlite3.connect(
                self.path, timeout=limits.STORE_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise StoreError(f"{self.path} was written by a newer OpenGuardrails; upgrade this one")
            if version == 0:
                db.executescript("PRAGMA journal_mode = WAL;" + _SCHEMA)
            db.execute("PRAGMA synchronous = NORMAL")
        finally:
            os.close(folder)
        self._connections[os.getpid()] = db
        return db

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db() as db:
                db.execute("BEGIN IMMEDIATE")
                yield db
                self._unswept -= 1
                if self._unswept < 0:
                    self._unswept = _WRITES_PER_SWEEP
                    _sweep(db)
        except (sqlite3.Error, OSError) as error:
            raise self._failed(error) from error

    def _failed(self, error: Exception) -> StoreError:
        self._connections.pop(os.getpid(), None)  # the file may be repaired or replaced by the next call
        return StoreError(f"the state database {self.path} can't be used: {error}")


def _sweep(db: sqlite3.Connection) -> None:
    """Drop what has expired, then the oldest droppable entries until the file is within its limit."""
    db.execute("DELETE FROM entries WHERE droppable IN (0, 1) AND expires <= ?", (time.time(),))
    used = """SELECT (page_count - freelist_count) * page_size
              FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    oldest = "SELECT rowid FROM entries WHERE droppable = 1 ORDER BY expires LIMIT 64"
    while db.execute(used).fetchone()[0] > limits.STORE_BYTES:
        if not db.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})").rowcount:
            break
