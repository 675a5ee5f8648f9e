"""Shared state: bytes under text keys, each with a lifetime."""

from typing import TYPE_CHECKING

from openguardrails.contract import environment
from openguardrails.contract.errors import StoreError, missing_extra
from openguardrails.state.memory import MemoryStore
from openguardrails.state.moment import Moment
from openguardrails.state.store import DROPPED, Store

if TYPE_CHECKING:
    from openguardrails.state.redis import RedisStore
    from openguardrails.state.sqlite import SqliteStore

__all__ = ["DROPPED", "MemoryStore", "Moment", "Store", "open_store", "tenant_of", "tenants_with"]


def open_store(namespace: str = "") -> Store:
    """The store that the environment names. Stores with different namespaces share nothing."""
    return _shared_store(namespace)


def tenant_of(store: Store) -> str:
    return getattr(store, "namespace", "")


def tenants_with(prefix: str) -> list[str]:
    """The tenants of the decision server that may have an entry with the prefix."""
    return sorted(_shared_store("").namespaces(prefix) - {""})


def _shared_store(namespace: str) -> "SqliteStore | RedisStore":
    url = environment.store()
    if url is None:
        from openguardrails.state.sqlite import SqliteStore

        return SqliteStore(environment.home() / "state.db", namespace)
    try:
        from openguardrails.state.redis import RedisStore
    except ImportError as error:
        raise StoreError(f"OGR_STORE needs {missing_extra('redis')}") from error
    return RedisStore(url, namespace)
