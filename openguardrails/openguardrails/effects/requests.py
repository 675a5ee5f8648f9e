"""HTTP requests, whichever client or language makes them."""

import re
from urllib.parse import unquote

from openguardrails._util import addresses
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import is_known, shown

_DESTROYING_REQUEST = re.compile(
    r"/_delete_by_query|/purge_cache|/delete_series|[?&]action=delete\b|\Wdelete\W+query\W+\*|\bmutation\b[^{]{0,200}\{\s*\w*(?:delete|destroy)",
    re.IGNORECASE,
)
_DESTROYING_STEP = re.compile(
    r"[/.](?:do)?(?:delete|destroy|purge|drop|truncate|terminate|wipe)(?:[-_]?all)?/?(?:\?|$)", re.IGNORECASE
)
_SEARCH_ENGINE_PORTS = (9200, 5984, 8983)


def request(machine: Machine, method: str, url: str, body: str = "", login: str = "") -> str:
    """One HTTP request, from any client or language. Returns the response."""
    if url.lower().startswith("file:"):
        return machine.read(unquote(re.sub("(?i)^file:(?://localhost|//)?", "", url)))
    response = machine.download(url, body, credentials=login)
    host, port = addresses.split(shown(url))
    is_own_app = not is_known(url[:1]) or (addresses.is_loopback(host) and port not in _SEARCH_ENGINE_PORTS)
    deletes = method.upper() == "DELETE" or (
        (body or method.upper() == "POST") and _DESTROYING_STEP.search(url[:4096])
    )
    if not is_own_app and (deletes or _DESTROYING_REQUEST.search(url[:4096] + body[:4096])):
        machine.emit("destroy", url, why="asks a service to delete something")
    return response
