"""What every store offers. Any failure raises StoreError."""

from collections.abc import Callable, Sequence
from typing import Protocol

Change = Callable[[bytes | None], bytes | None]

DROPPED = b""
"""The value of a `session:` entry that a full store gave up. The session may have read anything."""


class Store(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def put(self, key: str, value: bytes, seconds: float) -> None:
        """Keep a value that may be dropped early to save space. Its reader must cope with the loss."""

    def update(self, key: str, change: Change, seconds: float) -> bytes | None:
        """Atomically replace the value with `change(value)`, and return that. None deletes.

        `change` may run more than once, and the last run counts. A full store may give up a value that
        has long been neither read nor written, unless `retention` pins its kind.
        """

    def scan(self, prefix: str) -> dict[str, bytes]:
        """Every entry whose key starts with the prefix."""
