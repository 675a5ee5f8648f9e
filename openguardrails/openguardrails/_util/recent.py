"""A bounded map that forgets what was set longest ago."""

from collections import OrderedDict
from typing import Generic, TypeVar

from openguardrails._util.lock import Lock

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: OrderedDict[K, V] = OrderedDict()
        self._lock = Lock("a cache")
        self.get = self._items.get

    def put(self, key: K, value: V) -> V | None:
        """Set a value, and return the one that had to make room."""
        with self._lock:
            self._items[key] = value
            self._items.move_to_end(key)
            return self._items.popitem(last=False)[1] if len(self._items) > self._capacity else None

    def pop(self, key: K) -> V | None:
        with self._lock:
            return self._items.pop(key, None)

    def items(self) -> list[tuple[K, V]]:
        with self._lock:
            return list(self._items.items())
