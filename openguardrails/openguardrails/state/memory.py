"""A bounded store for one process."""

import threading
import time
from collections.abc import Sequence

from openguardrails._util.recent import Recent
from openguardrails.contract import limits
from openguardrails.state.store import Change


class MemoryStore:
    def __init__(self) -> None:
        self._kept: Recent[str, tuple[bytes, float]] = Recent(limits.REMEMBERED_EVENTS)
        self._droppable: Recent[str, tuple[bytes, float]] = Recent(limits.REMEMBERED_EVENTS)
        self._lock = threading.Lock()

    def get(self, key: str) -> bytes | None:
        entry = self._kept.get(key) or self._droppable.get(key)
        return entry[0] if entry and entry[1] > time.time() else None

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self.get(key) for key in keys]

    def put(self, key: str, value: bytes, seconds: float) -> None:
        self._kept.pop(key)
        self._droppable.put(key, (value, time.time() + seconds))

    def update(self, key: str, change: Change, seconds: float) -> bytes | None:
        with self._lock:
            value = change(self.get(key))
            self._droppable.pop(key)
            if value is None:
                self._kept.pop(key)
            else:
                self._kept.put(key, (value, time.time() + seconds))
        return value

    def scan(self, prefix: str) -> dict[str, bytes]:
        live = (
            (key, self.get(key))
            for key, _ in (*self._kept.items(), *self._droppable.items())
            if key.startswith(prefix)
        )
        return {key: value for key, value in live if value is not None}
