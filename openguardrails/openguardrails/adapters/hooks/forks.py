"""A fork of a conversation has a new id, but its model still knows all that was read before."""

import time

from openguardrails._util.recent import Recent
from openguardrails.adapters.hooks.events import Event
from openguardrails.adapters.hooks.hosts import Host
from openguardrails.agent.session import Session
from openguardrails.contract import limits

WAIT_SECONDS = 3
_UNKNOWN_PAST = "the conversation that this one was forked from"


class Forks:
    def __init__(self) -> None:
        self._settled: Recent[str, bool] = Recent(limits.SESSIONS_IN_MEMORY)

    def follow(self, host: Host, session: Session, event: Event) -> None:
        """Share labels with the session that it came from. If that can't be found, its past is untrusted."""
        if event.parent_id or self._settled.get(session.id):
            return
        store, key = session.guard.store, f"fork:{session.id}"
        if event.kind == "start" and event.data.get("source") == "fork":
            store.put(key, b"1", limits.SESSION_SECONDS)
        first = host.first_session(event)
        if not first and event.kind == "call" and store.get(key):
            first = _wait_for_first_session(host, event) or session.id
            if first == session.id:
                session.content(_UNKNOWN_PAST, _UNKNOWN_PAST, trust="untrusted")
        if first:
            if first != session.id:
                session.inherit(first)
            self._settled.put(session.id, True)


def _wait_for_first_session(host: Host, event: Event) -> str | None:
    """Claude Code writes a fork's record only after its first prompt, and in the background."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not (first := host.first_session(event)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return first
