"""Which environment variables go into the sandbox."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from openguardrails import secrets

_LOGIN_IN_URL = re.compile(r"://[^/@\s]*:[^/@\s]+@")
# These tools fail, or warn each time, when their cache in the home folder is read-only.
_CACHES = {"npm_config_cache": "npm", "PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv", "GOCACHE": "go"}


def inside(env: Mapping[str, str], passed: Sequence[str], scratch: str) -> dict[str, str]:
    """`env` without its secrets, except those that a name or glob in `passed` lets through."""
    kept = {
        name: value
        for name, value in env.items()
        if not _is_secret(name, value) or any(fnmatchcase(name, pattern) for pattern in passed)
    }
    chosen = {name.lower() for name in kept}
    return kept | {
        name: f"{scratch}/cache/{tool}" for name, tool in _CACHES.items() if name.lower() not in chosen
    }


@lru_cache(maxsize=1024)
def _is_secret(name: str, value: str) -> bool:
    text = value.encode(errors="replace").decode()
    return bool(secrets.mentions_secret(name) or _LOGIN_IN_URL.search(text) or secrets.find(text))
