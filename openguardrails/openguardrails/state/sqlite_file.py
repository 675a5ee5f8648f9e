"""A connection to the state database that loses nothing to other processes, forks or a replaced file.

Before 3.51.3, SQLite can lose committed pages if one connection checkpoints while another writes (its "WAL-reset"
bug). A checkpoint runs within a commit, after SQLite has let go of its write lock. So writers take turns under a
lock of our own, on the folder, which they keep until the commit has returned.
"""

import os
import shlex
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from openguardrails._util.deadline import Deadline
from openguardrails._util.file_lock import FileLock
from openguardrails._util.lock import Lock
from openguardrails.contract import limits
from openguardrails.contract.errors import StoreError

FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, expires REAL, droppable INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS by_expiry ON entries (droppable, expires);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# On macOS, only a full fsync makes a checkpoint survive a loss of power.
_SETTINGS = f"""
PRAGMA synchronous = NORMAL;
PRAGMA checkpoint_fullfsync = ON;
PRAGMA journal_size_limit = {limits.STORE_LOG_BYTES};
"""
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
_NO_SHARED_MEMORY = ("SQLITE_PROTOCOL", "SQLITE_IOERR_SHMMAP", "SQLITE_IOERR_SHMLOCK", "SQLITE_IOERR_LOCK")

LOCK = Lock("the state database", StoreError)  # one for the process, so that a fork can wait for it
_files: "WeakSet[SqliteFile]" = WeakSet()


class SqliteFile:
    """Any failure raises StoreError."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._name, self._log, self._index = (f"{self._path}{end}" for end in ("", "-wal", "-shm"))
        self._turn = FileLock(self._path.parent, limits.STORE_WAIT_SECONDS)
        self._deadline = Deadline(limits.STORE_WAIT_SECONDS)  # for a writer that doesn't take turns
        self._db: sqlite3.Connection | None = None
        self._opened = (0, 0)
        self._process = self._connections = 0

    @property
    def is_writing(self) -> bool:
        with LOCK:
            return self._db is not None and self._db.in_transaction

    def read(self, query: str, values: Sequence[object]) -> list[Any]:
        with LOCK:
            try:
                db = self._current()
                if db is None:
                    with self._take_turn():
                        db = self._connect()
                return db.execute(query, values).fetchall()
            except (sqlite3.Error, OSError) as error:
                raise self._failed(error) from error

    def version(self) -> object:
        """It changes when anyone else writes, and when the file is opened again."""
        return self.read("PRAGMA data_version", ()), self._connections

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with LOCK:
            try:
                with self._take_turn():
                    with self._current() or self._connect() as db:
                        db.execute("BEGIN IMMEDIATE")
                        yield db
                    if _inode(self._name) != self._opened[0]:
                        raise OSError("it was removed or replaced during a write")
                if self._deadline.was_missed:
                    self._deadline.was_missed = False
                    db.execute(f"PRAGMA busy_timeout = {self._deadline.seconds * 1000:.0f}")
            except (sqlite3.Error, OSError) as error:
                raise self._failed(error) from error

    def close(self) -> None:
        if self._db is not None and self._process == os.getpid() and not self._db.in_transaction:
            self._db.close()
            self._db = None

    def _take_turn(self) -> FileLock:
        if not os.access(self._name, os.F_OK):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._turn

    def _current(self) -> sqlite3.Connection | None:
        """The connection, if its files are still the ones that other processes would open."""
        if self._db is None:
            return None
        if self._process != os.getpid():
            raise OSError("this process was forked in the middle of a write")
        return self._db if (_inode(self._name), _inode(self._log)) == self._opened else None

    def _connect(self) -> sqlite3.Connection:
        if self._db is not None and (_inode(self._name), _inode(self._log)) == (self._opened[0], 0):
            self._db.execute("PRAGMA wal_checkpoint(FULL)").fetchall()  # save what the deleted log holds
        self.close()
        self._remove_strays()
        if not self._path.exists():  # closing a file would drop this process's SQLite locks on it
            self._path.touch(mode=0o600)
        db = sqlite3.connect(
            self._name, self._deadline.allowance(), isolation_level=None, check_same_thread=False
        )
        try:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise StoreError(f"{self._path} was written by a newer OpenGuardrails; upgrade this one")
            db.executescript(_SETTINGS + (_SCHEMA if version == 0 else ""))
            self._note_owner()
        except BaseException:
            db.close()
            raise
        self._db, self._process = db, os.getpid()
        self._connections += 1
        self._opened = _inode(self._name), _inode(self._log)
        _files.add(self)
        return db

    def _remove_strays(self) -> None:
        """SQLite pairs its files by name, and would apply the log of a replaced database to the new one."""
        database, *others = self._inodes()
        owner, *owned = (
            self._owner_file.read_text("latin-1").split(" ") if self._owner_file.exists() else [""]
        )
        was_replaced = owned == others and owner != database
        if was_replaced or not (_inode(self._name) and _inode(self._log)):
            Path(self._log).unlink(missing_ok=True)
            Path(self._index).unlink(missing_ok=True)

    def _note_owner(self) -> None:
        self._owner_file.touch(mode=0o600)
        self._owner_file.write_text(" ".join(self._inodes()))

    @property
    def _owner_file(self) -> Path:
        """It says which database the log belongs to. It lists itself too, so that a copy of it says nothing."""
        return Path(f"{self._name}-owner")

    def _inodes(self) -> list[str]:
        return [str(_inode(name)) for name in (self._name, self._log, self._index, str(self._owner_file))]

    def _failed(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorname", "")
        message = f"the state database {self._path} can't be used: {error}"
        if code.startswith("SQLITE_BUSY"):
            self._deadline.was_missed = True
            message += " by another process. It may be suspended, and the user can resume or end it"
        elif code.startswith(_DAMAGED):
            repair = shlex.join(["mv", self._name, f"{self._name}.damaged"])
            message += (
                f". The user can start an empty one by running `{repair}` in their own terminal. "
                "That forgets the holds and what each session has read, so start new conversations afterwards"
            )
        elif code.startswith(_NO_SHARED_MEMORY):
            message += ". If it is on a network file system, set OGR_HOME to a local folder, or use OGR_STORE"
        if isinstance(error, sqlite3.Error):
            self.close()  # the file may be repaired by the next call
        return StoreError(message)


def _inode(name: str) -> int:
    try:
        return os.stat(name).st_ino
    except FileNotFoundError:
        return 0


def _close_before_fork() -> None:
    """A child would inherit SQLite's belief that it holds the parent's locks, and others could delete its log."""
    LOCK.__enter__()
    for file in _files:
        file.close()


os.register_at_fork(before=_close_before_fork, after_in_parent=LOCK.__exit__, after_in_child=LOCK.__exit__)
