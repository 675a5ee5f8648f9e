"""Judge the audit trail again under another policy.

The trail holds no results, so values can't be traced again. What provenance found at the time
stands, as the new policy tunes it. Scripts are read as they are on disk now.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from openguardrails._util.recent import Recent
from openguardrails.agent import learning
from openguardrails.agent.guard import Guard
from openguardrails.agent.observer import Where
from openguardrails.agent.session import Session
from openguardrails.audit.summary import is_whole, summary
from openguardrails.contract import limits
from openguardrails.contract.events import ACTIONS, GuardEvent
from openguardrails.contract.losses import Made
from openguardrails.contract.provenance import Act, Trace
from openguardrails.contract.verdicts import Decision, strictest
from openguardrails.engine.second_opinion.review import EVIDENCE
from openguardrails.policy.model import INTENT

# Each rule that rests on state which the trail doesn't hold: its provider, and its default decision.
_STANDING: dict[str, tuple[str, Decision]] = {
    "untrusted-action": ("ogr.provenance", "block"),
    "unneeded-action": (INTENT, "require_approval"),
    "model-call-limit": ("limits", "block"),
    "repeated-call": ("limits", "block"),
    **dict.fromkeys(
        (
            "untrusted-target",
            "unrequested-action",
            "untrusted-payload",
            "private-data-out",
            "untrusted-memory",
        ),
        ("ogr.provenance", "require_approval"),
    ),
}


class _Vouching:
    """Labels under which provenance finds nothing new."""

    is_delegated, hears_user = False, True

    def trace(self, value: str) -> Trace:
        return Trace(user=True)

    def requested(self, act: Act) -> bool:
        return True

    def was_ordered(self, act: Act) -> bool:
        return False

    def asked_to_delete(self, spellings: Iterable[str]) -> bool:
        return False

    def made(self) -> Made:
        return Made()


@dataclass
class Replay:
    judged: int = 0
    changed: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[dict[str, Any]] = field(default_factory=list)  # too cut or masked to judge
    not_stored: Counter[str] = field(default_factory=Counter)  # kinds whose content the trail leaves out


def replay(records: Iterable[dict[str, Any]], guard: Guard) -> Replay:
    """`guard` should have a store and an audit trail of its own."""
    result, runtime, policy = Replay(), guard.runtime, guard.policy
    active = {detector.provider for detector in runtime.detectors} | ({"limits"} if policy.limits else set())
    sessions: Recent[str, Session] = Recent(limits.REMEMBERED_EVENTS)
    for record in records:
        if record["type"] != "decision":
            continue
        row = {name: record.get(name) for name in ("timestamp", "session_id", "guard_id", "kind")}
        row |= {"action": summary(record), "was": record["decision"]}
        if record["kind"] == "tool_result":
            result.not_stored[record["kind"]] += 1
            continue
        if not is_whole(record):
            result.skipped.append(row)
            continue
        name = record.get("session_id") or ""
        session = sessions.get(name) or Session(guard, name, record.get("cwd"))
        sessions.put(name, session)
        recorded = GuardEvent.from_wire(record)
        known = session.event(recorded.kind, recorded.payload, recorded.guard_id, Where(record.get("cwd")))
        event = replace(recorded, context=known.surroundings._replace(labels=_Vouching()))
        verdict = runtime.decide(event)
        standing = {
            rule: policy.config_rules.builtin_rules.get(rule, _STANDING[rule][1])
            for rule in record.get("rules", ())
            if rule in _STANDING
            and _STANDING[rule][0] in active
            and (verdict.stops or rule != "untrusted-action")
        }
        if policy.asks_intent and record.get(EVIDENCE, {}).get("outcome") == "cleared":
            standing = {rule: tuned for rule, tuned in standing.items() if tuned == "block"}
        decision = strictest([verdict.decision, *(d for d in standing.values() if d != "off")])
        if event.kind in ACTIONS and event.analysed and decision != "block":
            learning.from_action(guard, event, verdict, is_guessed=False)
        result.judged += 1
        if decision != record["decision"]:
            result.changed.append(
                row | {"now": decision, "rules": [*verdict.rules, *standing] or record.get("rules", [])}
            )
    return result
