"""Judge the audit trail again under another policy.

The trail holds no results, so values can't be traced again. What rested on them, or on other
state of the time, stands as the new policy tunes it. Scripts are read as they are on disk now.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from openguardrails._util.recent import Recent
from openguardrails.agent import learning
from openguardrails.agent.guard import Guard
from openguardrails.agent.observer import Where
from openguardrails.agent.session import Session
from openguardrails.audit.summary import is_whole
from openguardrails.contract import limits
from openguardrails.contract.effects import UNKNOWN_PART, Origin
from openguardrails.contract.events import ACTIONS, GuardEvent
from openguardrails.contract.losses import Made
from openguardrails.contract.provenance import Act, Trace
from openguardrails.contract.shell import ShellState, Value
from openguardrails.contract.verdicts import Decision, Finding, Verdict, strictest
from openguardrails.engine.second_opinion.review import EVIDENCE
from openguardrails.oversight import waivers
from openguardrails.oversight.logged_actions import LoggedAction, Record, actions_in
from openguardrails.policy.machine import tuning_of
from openguardrails.policy.model import INTENT

_PROVENANCE, _INJECTION = "ogr.provenance", "ogr.injection"
# Each built-in rule that rests on state which the trail doesn't hold: its provider, and its default decision.
_STANDING: dict[str, tuple[str, Decision]] = {
    "untrusted-action": (_PROVENANCE, "block"),
    "untrusted-target": (_PROVENANCE, "require_approval"),
    "unrequested-action": (_PROVENANCE, "require_approval"),
    "untrusted-payload": (_PROVENANCE, "require_approval"),
    "private-data-out": (_PROVENANCE, "require_approval"),
    "untrusted-memory": (_PROVENANCE, "require_approval"),
    "untrusted-code": (_PROVENANCE, "require_approval"),
    "unneeded-action": (INTENT, "require_approval"),
    "poisoned-definition": (_INJECTION, "block"),
    "changed-definition": (_INJECTION, "require_approval"),
}
# No detector finds these, and `builtin_rules` can't tune them.
_LIMITS = ("model-call-limit", "repeated-call")
_SEEN_AT_THE_TIME = ("no-copy", "script-being-written", "sandbox-write", "sandbox-egress")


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


class Judged(NamedTuple):
    decision: Decision
    rules: list[str]
    stops: list[Finding]  # found anew
    standing: list[str]  # the rules whose findings of the time still count


class Replayer:
    """`guard` should have a store and an audit trail of its own."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._runtime, self._policy = guard, guard.runtime, guard.policy
        self._active = {detector.provider for detector in self._runtime.detectors}
        self._sessions: Recent[str, Session] = Recent(limits.REMEMBERED_EVENTS)

    def judge(self, action: LoggedAction, session_id: str) -> Judged | None:
        """The strictest verdict of its altitudes. None if it is too cut or masked to judge."""
        records = [record for record in action.decisions if record["kind"] != "tool_result"]
        if not (records and all(map(is_whole, records))):
            return None
        each = [self._judge(record, session_id) for record in records]
        return Judged(
            strictest(judged.decision for judged in each),
            list(dict.fromkeys(rule for judged in each for rule in judged.rules)),
            [finding for judged in each for finding in judged.stops],
            [rule for judged in each for rule in judged.standing],
        )

    def _judge(self, record: Record, session_id: str) -> Judged:
        session = self._sessions.get(session_id) or Session(self._guard, session_id, record.get("cwd"))
        self._sessions.put(session_id, session)
        recorded = GuardEvent.from_wire(record)
        known = session.event(recorded.kind, recorded.payload, recorded.guard_id, Where(record.get("cwd")))
        shell = _with_aims(known.surroundings.shell, record.get("aims", ()))
        event = replace(recorded, context=known.surroundings._replace(labels=_Vouching(), shell=shell))
        verdict = self._runtime.decide(event)
        standing = self._standing(record, verdict)
        decision = strictest([verdict.decision, *standing.values()])
        if event.kind in ACTIONS and event.analysed and decision != "block":
            learning.from_action(self._guard, event, verdict, is_guessed=False)
        stops = [finding for finding in verdict.findings if finding.stops]
        return Judged(
            decision,
            [*verdict.rules, *standing],
            stops,
            [rule for rule in standing if standing[rule] != "allow"],
        )

    def _tuned(self, rule: str, record: Record) -> Any:
        """What a finding of the time decides now. It is "off" if judging the record again is enough."""
        if rule in _SEEN_AT_THE_TIME or (rule in _LIMITS and self._policy.limits):
            return record["decision"]
        provider, default = _STANDING.get(rule, ("", "allow"))
        is_the_definition = provider == _INJECTION and record["kind"] not in ACTIONS  # and not a call to it
        if provider not in self._active or is_the_definition:
            return "off"
        return tuning_of(self._policy, rule, default)[0]

    def _standing(self, record: Record, verdict: Verdict) -> dict[str, Decision]:
        policy = self._policy
        tuned = {
            rule: self._tuned(rule, record)
            for rule in record.get("rules", ())
            if (verdict.stops or rule != "untrusted-action")
            and not waivers.lifts(policy, rule, waivers.recorded([record]), record["decision"])
        }
        was_cleared = policy.asks_intent and record.get(EVIDENCE, {}).get("outcome") == "cleared"
        return {
            rule: now for rule, now in tuned.items() if now != "off" and (now == "block" or not was_cleared)
        }


def _with_aims(shell: ShellState, aims: Iterable[str]) -> ShellState:
    variables: dict[str, tuple[Value, ...]] = {}
    for name, _, value in (aim.partition("=") for aim in aims):
        pieces = re.split(f"({UNKNOWN_PART})", value)
        text = tuple(Origin("output") if piece == UNKNOWN_PART else piece for piece in pieces)
        variables[name] = (*variables.get(name, ()), (text,))
    return shell._replace(
        variables={**shell.variables, **variables}, exported=shell.exported.union(variables)
    )


def replay(records: Iterable[Record], guard: Guard) -> Replay:
    """Each action counts once, whatever its altitudes."""
    result, replayer = Replay(), Replayer(guard)
    for action in actions_in(records):
        if not action.decisions or action.is_probe:
            continue
        first = action.decisions[0]
        row = {name: first.get(name) for name in ("timestamp", "session_id", "guard_id", "kind")}
        row |= {"action": action.summary(), "was": action.decision}
        if first["kind"] == "tool_result":
            result.not_stored[first["kind"]] += 1
        elif (now := replayer.judge(action, action.session_id)) is None:
            result.skipped.append(row)
        else:
            result.judged += 1
            if now.decision != action.decision:
                result.changed.append(row | {"now": now.decision, "rules": now.rules or action.rules})
    return result
