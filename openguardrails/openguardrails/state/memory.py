"""A bounded store for one process."""

import time
from collections import Counter, OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from openguardrails._util.lock import Lock
from openguardrails.contract import limits
from openguardrails.contract.errors import StoreError
from openguardrails.state import retention
from openguardrails.state.retention import Shelf
from openguardrails.state.store import DROPPED, Change

_OVERHEAD_BYTES = 320  # Python's objects for one entry


class _Entry(NamedTuple):
    value: bytes
    expires: float
    shelf: Shelf


class MemoryStore:
    """A value changes in one step, so a child that is forked in the middle of a write misses nothing older."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._shelves: dict[Shelf, OrderedDict[str, int]] = {shelf: OrderedDict() for shelf in Shelf}
        self._sizes: Counter[Shelf] = Counter()
        self._lock = Lock("the store", StoreError)

    def get(self, key: str) -> bytes | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry.expires <= time.time():
                return None
            if key in (updated := self._shelves[Shelf.UPDATED]):
                updated.move_to_end(key)
            return entry.value

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self.get(key) for key in keys]

    def put(self, key: str, value: bytes, seconds: float) -> None:
        with self._lock:
            self._set(key, _Entry(value, time.time() + seconds, Shelf.PUT))
            self._make_room()

    def update(self, key: str, change: Change, seconds: float) -> bytes | None:
        with self._lock:
            old = self.get(key)
            value, kind = change(old), retention.pinned_kind(key)
            if value is None:
                self._set(key, None)
                return None
            if kind and old is None:
                self._check_quota(kind)
            self._set(key, _Entry(value, time.time() + seconds, Shelf.PINNED if kind else Shelf.UPDATED))
            self._make_room()
        return value

    def scan(self, prefix: str) -> dict[str, bytes]:
        now, entries = time.time(), self._entries.copy()
        return {key: e.value for key, e in entries.items() if key.startswith(prefix) and e.expires > now}

    def _set(self, key: str, entry: _Entry | None) -> None:
        if old := self._entries.get(key):
            self._sizes[old.shelf] -= self._shelves[old.shelf].pop(key, 0)
        if entry is None:
            self._entries.pop(key, None)
            return
        self._entries[key] = entry
        size = self._shelves[entry.shelf][key] = len(key) + len(entry.value) + _OVERHEAD_BYTES
        self._sizes[entry.shelf] += size

    def _check_quota(self, kind: str) -> None:
        now, pinned = time.time(), self._shelves[Shelf.PINNED]
        for key in [key for key in pinned if self._entries[key].expires <= now]:
            self._set(key, None)
        used = sum(size for key, size in pinned.items() if key.startswith(kind))
        retention.check_quota(kind, used, limits.MEMORY_STORE_BYTES)

    def _make_room(self) -> None:
        while self._sizes.total() > limits.MEMORY_STORE_BYTES:
            shelf = retention.fullest(self._sizes, limits.MEMORY_STORE_BYTES)
            if shelf is None:
                return
            key = next(iter(self._shelves[shelf]))
            is_marked = shelf is Shelf.UPDATED and key.startswith(retention.MARKED_KINDS)
            self._set(key, _Entry(DROPPED, self._entries[key].expires, Shelf.MARKS) if is_marked else None)
