"""Answers that still hold, so that an action is asked about once and trying again wins no new answer."""

import json
from hashlib import sha256
from typing import Literal, NamedTuple

from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.state import Store, entries

FORMAT_VERSION = 1


class Opinion(NamedTuple):
    answer: Literal["yes", "no", "unsure", "failed", "not asked"]
    reason: str
    latency_ms: float | None = None  # None if the model wasn't asked just now


class Memory:
    """The answers that bear on one event. `turn` stands for the user's latest message."""

    def __init__(self, store: Store, session: str, turn: object, event: GuardEvent, verdict: Verdict) -> None:
        self._store, self._is_paused, self._is_call = store, verdict.stops, event.kind == "tool_call"
        self._call = _digest(event.kind, event.payload)
        self._concerns = [_digest(found.rule, found.why, found.part) for found in verdict.findings]
        outward = (e for e in event.effects if e.kind in ("act", "send") and e.target)
        targets = sorted({(e.family or e.kind, e.target.lower()) for e in outward})
        self._action_key = f"opinion:{_digest(session, event.guard_id)}"
        self._retry_key = f"opinion:{_digest(session, turn, targets or self._call)}"

    def recall(self) -> Opinion | None:
        own = entries.decode(self._store.get(self._action_key), FORMAT_VERSION)
        if own and (own["call"] == self._call or not self._is_call):  # edited arguments make another call
            if own["answer"] == "yes" and self._is_paused and not set(self._concerns) <= set(own["concerns"]):
                return Opinion("not asked", "this was found after the action's one question")
            return Opinion(own["answer"], own["reason"])
        tried = entries.decode(self._store.get(self._retry_key), FORMAT_VERSION)
        return Opinion(tried["answer"], tried["reason"]) if tried and self._stops(tried["answer"]) else None

    def keep(self, opinion: Opinion) -> None:
        said = {"answer": opinion.answer, "reason": opinion.reason}
        own = entries.encode(said | {"call": self._call, "concerns": self._concerns}, FORMAT_VERSION)
        self._store.put(self._action_key, own, limits.CORRELATION_SECONDS)
        if self._stops(opinion.answer):
            self._store.put(self._retry_key, entries.encode(said, FORMAT_VERSION), limits.DIALOGUE_SECONDS)

    def _stops(self, answer: str) -> bool:
        return answer == "no" or (answer == "unsure" and self._is_paused)


def _digest(*values: object) -> str:
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]
