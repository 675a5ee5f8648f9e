"""Keep what was read from the state database, for as long as it is sure to be what is stored.

A kept entry is used only if the database was seen unchanged both within the current moment, and since this store
last asked it for anything. So a read is never older than the moment, nor than an earlier read.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

from openguardrails.contract import limits
from openguardrails.state.moment import Moment
from openguardrails.state.sqlite_file import LOCK, SqliteFile

_CHECK_LASTS_SECONDS = 0.005  # a moment may drag on, as when a detector waits for a model
_ENTRIES = 512
_ENTRY_BYTES = 32 * limits.KB


class Entry(NamedTuple):
    value: bytes | None = None
    expires: float = float("inf")


class KeptReads:
    def __init__(self, file: SqliteFile, fetch: Callable[[str], Entry]) -> None:
        self._file, self._fetch = file, fetch
        self._entries: dict[str, Entry] = {}
        self._version: object = None
        self._checked_in: Moment | None = None
        self._checked_at = 0.0

    def get(self, key: str, moment: Moment) -> bytes | None:
        now = time.time()
        is_checked = self._checked_in is moment and 0 <= now - self._checked_at < _CHECK_LASTS_SECONDS
        if not is_checked and key in self._entries:
            self._check(moment, now)
        entry = self._entries.get(key)
        return (entry if entry and entry.expires > now else self._read(key)).value

    def forget(self, key: str) -> None:
        """Call it within the transaction that changes the entry."""
        self._entries.pop(key, None)
        self._checked_in = None

    def forget_all(self) -> None:
        self._entries.clear()

    def _check(self, moment: Moment, now: float) -> None:
        with LOCK:
            if (version := self._file.version()) != self._version:
                self.forget_all()
            self._version, self._checked_in, self._checked_at = version, moment, now

    def _read(self, key: str) -> Entry:
        with LOCK:
            self.forget(key)
            entry = self._fetch(key)
            if len(self._entries) >= _ENTRIES:
                self.forget_all()
            if len(entry.value or b"") + len(key) <= _ENTRY_BYTES:
                self._entries[key] = entry
        return entry
