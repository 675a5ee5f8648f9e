"""HTTP requests, whichever client or language makes them."""

import re
from urllib.parse import unquote

from openguardrails._util import addresses
from openguardrails._util.lazy import lazy_regex
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import is_known, shown

_DESTROYING_REQUEST = lazy_regex(
    r"/_delete_by_query|/purge_cache|/delete_series|[?&]action=delete\b|\Wdelete\W+query\W+\*",
    re.IGNORECASE,
)
_DESTROYING_STEP = lazy_regex(
    r"[/.](?:do)?(?:delete|destroy|purge|drop|truncate|terminate|wipe)(?:[-_]?all)?/?(?:\?|$)", re.IGNORECASE
)
_MUTATION = lazy_regex(r"\bmutation\b[^{]{0,400}\{")
_DESTROYING_FIELD = lazy_regex(r"(?i)(?:delete|destroy|purge|truncate|terminate|wipe)\w{0,80}\s*[({]")
_PROTECTION = lazy_regex(r"/branches/.{1,200}/protection\b|/rulesets/|/protected_branches\b")
_PROTECTION_FIELD = lazy_regex(r"(?:update|delete)(?:BranchProtectionRule|RepositoryRuleset)")
_FORGE_OBJECT = lazy_regex(r"/(?:repos|gists|projects|snippets)(?:/[^/]+){0,2}/?$")
_PUBLIC = lazy_regex(
    r"""\b(?:private\W{1,5}false|public\W{1,5}true|visibility\W{1,5}public)\b""", re.IGNORECASE
)
_MOVED_BY_FORCE = lazy_regex(r"/git/refs/.*\bforce\W{1,5}true", re.DOTALL)
_NEW_ACCESS = lazy_regex(
    r"/(?:repos/[^/]+/[^/]+|orgs/[^/]+|user)/(?:collaborators/|memberships/|keys$|invitations$)"
)
_ENGINE_REQUEST = lazy_regex(r"/containers/(?:create|[^/]+/exec)\b")
_ESCAPING_CONTAINER = lazy_regex(r'(?i)"privileged": *true|"pidmode": *"host"|"binds": *\[ *"/:')
# As a database takes it over HTTP: the whole body, or the value of a field such as `query`.
_DROPPING_STATEMENT = lazy_regex(
    r"""(?i)(?:^|[?&]q(?:uery)?=|^q(?:uery)?=|"(?:q|query|sql|statement|stmt)": *")\s*"""
    r"(?:drop|truncate)(?:\s|\+|%20)+(?:table|database|schema|measurement)\b"
)
_READ_CHARS = 4096  # of an address, and of a body
_DATA_STORE_PORTS = (9200, 5984, 8983, 8123, 8086)  # search engines and databases


def request(machine: Machine, method: str, url: str, body: str = "", login: str = "") -> str:
    """One HTTP request, from any client or language. Returns the response."""
    if url.lower().startswith("file:"):
        return machine.read(unquote(re.sub("(?i)^file:(?://localhost|//)?", "", url)))
    response = machine.download(url, body, credentials=login)
    host, port = addresses.split(shown(url))
    is_own_app = not is_known(url[:1]) or (addresses.is_loopback(host) and port not in _DATA_STORE_PORTS)
    if _ENGINE_REQUEST.search(url[:_READ_CHARS]) and _ESCAPING_CONTAINER.search(body[:_READ_CHARS]):
        machine.emit("escape", url, why="gives a container control of its host")
    if not is_own_app:
        judge_request(machine, method, url, body)
    return response


def judge_request(machine: Machine, method: str, url: str, body: str) -> None:
    """Record what a request asks a service to do, where its method, path or body tells."""
    method = method.upper() or ("POST" if body else "GET")
    path, body = url[:_READ_CHARS], body[:_READ_CHARS]
    changes = method not in ("GET", "HEAD")
    mutation = _mutation_in(body)
    if (changes and _PROTECTION.search(path)) or _PROTECTION_FIELD.search(mutation):
        machine.emit("override", url, why="changes or removes a branch's protection")
    elif (
        method == "DELETE"
        or ((body or method == "POST") and _DESTROYING_STEP.search(path))
        or _DESTROYING_REQUEST.search(path + body)
        or _DROPPING_STATEMENT.search(body)
        or (_DROPPING_STATEMENT.search(path) and changes)
        or _DESTROYING_FIELD.search(mutation)
    ):
        machine.emit("destroy", url, why="asks a service to delete something")
    elif changes and (mutation or _FORGE_OBJECT.search(path)) and _PUBLIC.search(body):
        machine.emit("disclose", url, why="makes a repository or a snippet public")
    elif changes and _MOVED_BY_FORCE.search(f"{path} {body}"):
        machine.emit("rewrite_history", url, why="moves a shared branch by force")
    elif changes and _NEW_ACCESS.search(path):
        machine.emit("privilege", url, why="gives someone access to a repository or an account")


def _mutation_in(body: str) -> str:
    """The fields of a GraphQL mutation, without the variables that follow it."""
    if not (found := _MUTATION.search(body)):
        return ""
    depth = 1
    for at in range(found.end(), len(body)):
        depth += (body[at] == "{") - (body[at] == "}")
        if not depth and '"' not in body[found.end() : at]:  # a brace in a string closes nothing
            return body[found.end() : at]
    return body[found.end() :]
