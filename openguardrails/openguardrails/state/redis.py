"""The fleet's store: Redis or Valkey, alone or as a cluster.

Every write touches one key and gives it a lifetime. A write is never resent, since it may have landed.
"""

import logging
import os
import random
import re
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from openguardrails._util.lock import Lock
from openguardrails.contract import limits
from openguardrails.contract.errors import StoreError
from openguardrails.state import sqlite_keys
from openguardrails.state.store import Change

T = TypeVar("T")
log = logging.getLogger("openguardrails")

_REPLY_SECONDS = limits.STORE_WAIT_SECONDS / 2
_REST_SECONDS = 1.0  # after a slow failure, calls fail at once for this long
_LOCKS = 64
# Compare and set. A value travels as "=" and its bytes, and no value as "". A conflict returns what is there.
_SWAP = """
local found = redis.call('GET', KEYS[1])
found = found and '=' .. found or ''
if found ~= ARGV[1] then return found end
if ARGV[2] == '' then redis.call('DEL', KEYS[1])
else redis.call('SET', KEYS[1], string.sub(ARGV[2], 2), 'PX', ARGV[3]) end
return 1
"""


class RedisStore:
    """It connects on first use, so a guard can start while the server is down."""

    def __init__(self, url: str, namespace: str = "") -> None:
        self._url, self._name = url.strip(), _without_credentials(url.strip())
        self.namespace = namespace
        self._prefix = f"ogr:{len(namespace)}:{namespace}:"
        self._clients: dict[int, Any] = {}  # by process, since a fork may catch a client's own locks held
        self._failure = (0.0, "")
        self._locks = [Lock(f"an entry of the store {self._name}", StoreError) for _ in range(_LOCKS)]

    def get(self, key: str) -> bytes | None:
        value: bytes | None = self._ask(lambda client: client.get(self._key(key)))
        return value

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return self._get_many([self._key(key) for key in keys])

    def put(self, key: str, value: bytes, seconds: float) -> None:
        self._ask(lambda client: client.set(self._key(key), value, px=_milliseconds(seconds)))

    def update(self, key: str, change: Change, seconds: float) -> bytes | None:
        name = self._key(key)
        with self._locks[hash(key) % _LOCKS]:  # threads take turns, so only processes race
            give_up = time.monotonic() + limits.STORE_WAIT_SECONDS
            old, conflicts = self.get(key), 0
            while True:
                new = change(old)
                found = self._swap(name, old, new, seconds)
                if found == 1:
                    return new
                if time.monotonic() > give_up:
                    raise StoreError(f"the store {self._name} is too busy: others keep changing one entry")
                old, conflicts = found[1:] if found else None, conflicts + 1
                if conflicts % 3 == 0:
                    time.sleep(random.uniform(0, 0.005))

    def scan(self, prefix: str) -> dict[str, bytes]:
        pattern = re.sub(rb"[][*?\\]", rb"\\\g<0>", self._key(prefix)) + b"*"
        names = self._ask(lambda client: list(client.scan_iter(match=pattern, count=1000)))
        return {
            name.decode(errors="surrogatepass")[len(self._prefix) :]: value
            for name, value in zip(names, self._get_many(names), strict=True)
            if value is not None
        }

    def namespaces(self, prefix: str) -> set[str]:
        """Those that may have an entry with the prefix."""
        names = self._ask(lambda client: list(client.scan_iter(match=f"ogr:*:{prefix}*", count=1000)))
        found = (sqlite_keys.split(name.removeprefix(b"ogr:")) for name in names)
        return {namespace for namespace, key in found if key.startswith(prefix)}

    def _key(self, key: str) -> bytes:
        return (self._prefix + key).encode(errors="surrogatepass")

    def _get_many(self, names: list[bytes]) -> list[bytes | None]:
        def read(client: Any) -> Any:
            return client.mget(names) if isinstance(client, redis.Redis) else client.mget_nonatomic(names)

        return self._ask(read) if names else []

    def _swap(self, name: bytes, old: bytes | None, new: bytes | None, seconds: float) -> Any:
        values = [b"" if value is None else b"=" + value for value in (old, new)]
        return self._ask(lambda client: client.eval(_SWAP, 1, name, *values, _milliseconds(seconds)))

    def _ask(self, command: Callable[[Any], T]) -> T:
        start = time.monotonic()
        until, why = self._failure
        if start < until:
            raise StoreError(why)
        try:
            if (process := os.getpid()) not in self._clients:
                self._clients[process] = self._connect()
            return command(self._clients[process])
        except (redis.RedisError, RedisClusterException, OSError) as error:
            why = f"the store {self._name} can't be used: {error}"
            if time.monotonic() - start > _REPLY_SECONDS / 2:
                self._failure = time.monotonic() + _REST_SECONDS, why
            raise StoreError(why) from error

    def _connect(self) -> Any:
        options: dict[str, Any] = {
            "socket_timeout": _REPLY_SECONDS,
            "socket_connect_timeout": _REPLY_SECONDS,
            "retry": Retry(NoBackoff(), 0),
        }
        try:
            client: Any = redis.Redis.from_url(self._url, **options)
            info = client.info()
        except redis.exceptions.NoPermissionError:
            return client
        except (TypeError, ValueError) as error:
            raise StoreError(f"OGR_STORE has an option that Redis doesn't take: {error}") from None
        if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
            log.warning(
                "OpenGuardrails: %s may evict taint and holds; set its maxmemory-policy to noeviction",
                self._name,
            )
        if not info.get("cluster_enabled"):
            return client
        client.close()
        return redis.RedisCluster.from_url(self._url, **options)


def _milliseconds(seconds: float) -> int:
    return max(1, round(seconds * 1000))


def _without_credentials(url: str) -> str:
    """The URL as messages may show it. Agents read those messages."""
    try:
        parts = urlsplit(url)
        if parts.scheme == "unix" and parts.path:
            return f"unix://{parts.path}"
        if parts.scheme in ("redis", "rediss") and parts.hostname and re.fullmatch(r"/?\d*", parts.path):
            return f"{parts.scheme}://{parts.hostname}:{parts.port or 6379}"
    except ValueError:
        pass
    raise StoreError(
        "OGR_STORE must look like redis://[:PASSWORD@]HOST[:PORT][/DB], rediss://... or unix:///PATH, "
        "with any punctuation in the password percent-encoded"
    )
