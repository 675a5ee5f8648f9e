"""Shared state: bytes under text keys, each with a lifetime."""

from openguardrails.contract import environment
from openguardrails.contract.errors import StoreError, missing_extra
from openguardrails.state.memory import MemoryStore
from openguardrails.state.store import DROPPED, Store

__all__ = ["DROPPED", "MemoryStore", "Store", "open_store"]


def open_store(namespace: str = "") -> Store:
    """The store that the environment names. Stores with different namespaces share nothing."""
    url = environment.store()
    if url is None:
        from openguardrails.state.sqlite import SqliteStore

        return SqliteStore(environment.home() / "state.db", namespace)
    try:
        from openguardrails.state.redis import RedisStore
    except ImportError as error:
        raise StoreError(f"OGR_STORE needs {missing_extra('redis')}") from error
    return RedisStore(url, namespace)
