"""The session that a proxy judges in. One client's proxies share what was read, and nothing else."""

import os
import time
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from openguardrails.adapters.mcp.servers import Server, plain_name
from openguardrails.agent import learning
from openguardrails.agent.guard import Guard
from openguardrails.agent.session import Session
from openguardrails.contract import limits
from openguardrails.contract.frozen import FrozenDict
from openguardrails.effects.places import Places
from openguardrails.state import entries

FORMAT_VERSION = 1
_STAMP_SECONDS = 60  # how often the store is told that the client is at work


class Sessions:
    def __init__(self, guard: Guard, server: Server, client: str | None) -> None:
        self._guard, self._server = guard, server
        self._client, self._folders = client, server.folders
        self._session: Session | None = None
        self._stamped = 0.0

    def client_is(self, name: object) -> None:
        """The first name that it gives stays."""
        if not self._client and isinstance(name, str) and plain_name(name):
            self._client, self._session = plain_name(name), None

    def roots_are(self, uris: Iterable[object]) -> None:
        """A server that is given roots works in them."""
        paths = (unquote(urlsplit(uri).path) for uri in uris if isinstance(uri, str) and uri[:5] == "file:")
        if self._server.is_local and (roots := tuple(filter(os.path.isdir, paths))):
            self._folders, self._session = tuple(dict.fromkeys((*roots, *self._server.folders))), None

    def current(self) -> Session:
        now = time.time()
        if self._session is None or abs(now - self._stamped) > _STAMP_SECONDS:
            client = self._client or "mcp-client"
            shared = self._shared_id(client, now)
            if self._session is None or self._session.labels.session != shared:
                self._session = self._open(client, shared)
            self._stamped = now
        return self._session

    def _shared_id(self, client: str, now: float) -> str:
        """No conversation's end is ever seen, so a long rest stands for it.

        That is not so while the client may still hold text that tried to instruct its agent.
        """
        store, key = self._guard.store, f"mcp-client:{client}"
        last = entries.decode(store.get(key), FORMAT_VERSION).get("session")
        sources = self._guard.ledger.labels(last).provenance if last else []
        was_attacked = any("executable_intent" in source.taint_tags for source in sources)

        def stamp(stored: bytes | None) -> bytes:
            entry = entries.decode(stored, FORMAT_VERSION)
            if not entry or (now - entry["time"] > limits.MCP_IDLE_SECONDS and not was_attacked):
                entry = {"session": f"{client}@{time.strftime('%Y-%m-%dT%H:%M', time.localtime(now))}"}
            return entries.encode(entry | {"time": now}, FORMAT_VERSION)

        return str(
            entries.decode(store.update(key, stamp, limits.CONTENT_SECONDS), FORMAT_VERSION)["session"]
        )

    def _open(self, client: str, shared: str) -> Session:
        folders = self._working_folders()
        session = self._guard.session(
            f"{shared}/{self._server.name}/{os.getpid()}", cwd=next(iter(folders), None)
        )
        session.subject, session.hears_user = FrozenDict(agent_id=client), False
        session.other_folders = folders[1:]
        session.keep_secret(self._server.secrets)
        session.inherit(shared)
        learning.from_definitions(self._guard, session.id)
        return session

    def _working_folders(self) -> tuple[str, ...]:
        """Where a relative path may start. Desktop clients start every server in `/` or the home folder."""
        if not self._server.is_local:
            return ()
        here = os.getcwd()
        is_chance = self._folders and Places(None).is_vital(here)
        return self._folders if is_chance else tuple(dict.fromkeys((*self._folders, here)))
