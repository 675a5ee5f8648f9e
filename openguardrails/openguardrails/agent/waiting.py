"""Calls that wait for a person, whose yes may arrive in another process."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from openguardrails.agent import grants
from openguardrails.agent.approvals import digest
from openguardrails.contract import limits
from openguardrails.contract.frozen import freeze
from openguardrails.state import Store, entries

FORMAT_VERSION = 1


class Waiting(NamedTuple):
    guard_id: str
    rules: Sequence[str]
    hold_id: str | None = None


class WaitingCall:
    """The store's record of one call of one session."""

    def __init__(self, store: Store, session_id: str, tool: str, arguments: Any) -> None:
        call = json.dumps(grants.essential(freeze(arguments)), sort_keys=True)
        self._store, self._key = store, f"waiting:{digest(session_id, tool, call)}"

    def put(self, waiting: Waiting) -> None:
        self._store.put(self._key, entries.encode(waiting._asdict(), FORMAT_VERSION), limits.QUESTION_SECONDS)

    def get(self) -> Waiting | None:
        fields = entries.decode(self._store.get(self._key), FORMAT_VERSION)
        return Waiting(**fields) if fields else None

    def take(self) -> Waiting | None:
        if waiting := self.get():
            self._store.update(self._key, lambda _: None, 0)
        return waiting
