"""What every store offers. Any failure raises StoreError."""

from collections.abc import Callable, Sequence
from typing import Protocol

Change = Callable[[bytes | None], bytes | None]


class Store(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def put(self, key: str, value: bytes, seconds: float) -> None:
        """Keep a value that may be dropped early to save space. Its reader must cope with the loss."""

    def update(self, key: str, change: Change, seconds: float) -> bytes | None:
        """Atomically replace the value with `change(value)`, and return that. None deletes.

        `change` may run more than once, and the last run counts.
        """

    def scan(self, prefix: str) -> dict[str, bytes]:
        """Every entry whose key starts with the prefix."""
