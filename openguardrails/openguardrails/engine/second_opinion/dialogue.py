"""A session's latest user messages and calls, as a question shows them. It is the only text kept for this."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from openguardrails import secrets
from openguardrails.contract import limits
from openguardrails.state import Store, entries

FORMAT_VERSION = 1


@dataclass
class Record:
    messages: list[tuple[float, str]] = field(default_factory=list)  # each with its time
    calls: list[tuple[float, str, Mapping[str, Any]]] = field(default_factory=list)  # and its `guard_id`
    agent: str = ""  # whom the user talks to
    is_guessed: bool = False  # whether any of it may be from another conversation

    @property
    def words(self) -> list[str]:
        return [text for _, text in self.messages]


class Dialogue:
    """`session` is the one that owns the labels, so a subagent's calls join its parent's."""

    def __init__(self, store: Store, session: str, *, is_guessed: bool = False) -> None:
        self.session = session
        self._store, self._key, self._is_guessed = store, f"dialogue:{session}", is_guessed

    def read(self) -> Record:
        return self._decode(self._store.get(self._key))

    def add_message(self, text: str, agent: str) -> None:
        """A message to a second agent of the session is left out, since the first agent may have written it."""
        text, end = secrets.mask(text).encode(errors="replace").decode(), limits.DIALOGUE_MESSAGE_CHARS // 2
        if len(text) > limits.DIALOGUE_MESSAGE_CHARS:
            text = f"{text[:end]} [cut] {text[-end:]}"

        def add(record: Record) -> None:
            if record.agent == agent or not record.agent:
                record.agent = agent
                record.messages = [*record.messages, (time.time(), text)][-limits.DIALOGUE_MESSAGES :]

        self._change(add)

    def add_call(self, guard_id: str, call: Mapping[str, Any]) -> None:
        def add(record: Record) -> None:
            others = [entry for entry in record.calls if entry[1] != guard_id]
            record.calls = [*others, (time.time(), guard_id, call)][-limits.DIALOGUE_CALLS :]

        self._change(add)

    def forget(self) -> None:
        if self._store.get(self._key):
            self._store.update(self._key, lambda _: None, 0)

    def _change(self, change: Callable[[Record], None]) -> None:
        def apply(stored: bytes | None) -> bytes:
            record = self._decode(stored)
            change(record)
            return entries.encode(asdict(record), FORMAT_VERSION)

        self._store.update(self._key, apply, limits.DIALOGUE_SECONDS)

    def _decode(self, stored: bytes | None) -> Record:
        record, oldest = (
            Record(**entries.decode(stored, FORMAT_VERSION)),
            time.time() - limits.DIALOGUE_SECONDS,
        )
        record.messages = [entry for entry in record.messages if entry[0] > oldest]
        record.calls = [entry for entry in record.calls if entry[0] > oldest]
        record.is_guessed |= self._is_guessed
        return record
