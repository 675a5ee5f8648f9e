"""Limits on model calls, and on a call that repeats with the same result. Each user message resets them."""

import json
import re
from hashlib import sha256
from typing import Any

from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verbs import words_of
from openguardrails.contract.verdicts import Finding, Verdict
from openguardrails.engine.composition import own_verdict
from openguardrails.policy.oversight import Limits
from openguardrails.state import Store

_WAITS = frozenset({"poll", "wait", "sleep", "watch"})
_VARYING = re.compile(r'"(?:duration|elapsed)\w*": ?[\d.]+')
_CYCLE = 4  # the most distinct calls that make up a loop


def _digest(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return sha256(_VARYING.sub("", text).encode(errors="replace")).hexdigest()[:24]


def _is_waiting(call: GuardEvent) -> bool:
    tool = call.call
    words = words_of(f"{tool.name} {tool.arguments.get('action')}")
    programs = [effect.target for effect in call.effects if effect.kind == "exec"]
    return not _WAITS.isdisjoint(words + programs) or (words[0], words[-1]) == ("process", "log")


class Budgets:
    def __init__(self, store: Store, session_id: str, policy: Limits) -> None:
        self._store, self._policy = store, policy
        self._calls, self._loops = f"model-calls:{session_id}", f"loops:{session_id}"

    def check(self, event: GuardEvent) -> Verdict | None:
        """Count the event. Returns a block if it goes past a limit."""
        if event.kind == "user_input":
            for key in (self._calls, self._loops):
                self._store.update(key, lambda _: None, 0)
        elif event.kind == "model_output":
            return self._model_call(event)
        elif event.kind == "tool_call" and (most := self._policy.repeated_calls):
            seen = json.loads(self._store.get(self._loops) or "{}")
            if seen.get(_digest(event.payload), ("", 0))[1] >= most:
                why = f"This call has given the same result {most} times"
                safer = "Try another way, or report what you found."
                return own_verdict(event, Finding("repeated-call", "block", "", why, safer=safer))
        return None

    def saw_result(self, call: GuardEvent, result: Any) -> None:
        if not self._policy.repeated_calls or _is_waiting(call):
            return
        asked, got = _digest(call.payload), _digest(result)

        def count(stored: bytes | None) -> bytes:
            seen = json.loads(stored or "{}")
            before, times = seen.get(asked, (None, 0))
            if before != got:  # something new happened, so the older calls are making progress too
                seen = {call: (result, 1) for call, (result, _) in list(seen.items())[1 - _CYCLE :]}
            return json.dumps(seen | {asked: (got, times + 1 if before == got else 1)}).encode()

        self._store.update(self._loops, count, limits.DAY)

    def _model_call(self, event: GuardEvent) -> Verdict | None:
        delegated = event.subject.get("agent_type") == "subagent"
        most = (delegated and self._policy.model_calls_per_delegation) or self._policy.model_calls_per_turn
        if not most:
            return None
        made = int(self._store.update(self._calls, lambda old: b"%d" % (int(old or 0) + 1), limits.DAY) or 0)
        if made + bool(event.payload.get("tool_calls")) <= most:  # tool calls would need one more
            return None
        why = f"This {'delegation' if delegated else 'turn'} has used its {most} model calls"
        return own_verdict(event, Finding("model-call-limit", "block", "", why))
