"""What goes into the audit trail: who acted, with secrets masked and large values cut."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import orjson

from openguardrails import secrets
from openguardrails._util.recent import Recent
from openguardrails.audit import AuditLog
from openguardrails.audit.chain import FORMAT_VERSION
from openguardrails.audit.summary import CUT
from openguardrails.contract import environment, limits
from openguardrails.contract.errors import AuditError
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import MACHINE, Verdict
from openguardrails.engine.layers import MONITORED
from openguardrails.engine.second_opinion.review import EVIDENCE

_MASKING_MARGIN = 8 * limits.KB  # a secret that straddles the cut is masked first


class Trail:
    """Any failure to write raises AuditError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._logs = [AuditLog(path)]
        self._stamp: dict[str, str] = _tidy(
            {"machine": os.uname().nodename, "account": environment.account()}
        )
        self._stopped: Recent[str, Mapping[str, str]] = Recent(limits.SESSIONS_IN_MEMORY)

    def to_json(self) -> dict[str, Any]:
        """What another process needs to write as this one does."""
        return {"paths": [str(log.path) for log in self._logs], "stamp": self._stamp}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        trail = cls(Path(data["paths"][0]))
        trail.copy_to(map(Path, data["paths"]))
        trail.stamp(**data["stamp"])
        return trail

    def stamp(self, **fields: str) -> None:
        """Put these fields on every later record. An empty one is taken off."""
        self._stamp = {name: value for name, value in (self._stamp | fields).items() if value}

    def copy_to(self, paths: Iterable[Path]) -> None:
        """Write every later record to these trails too."""
        logs = {log.path: log for log in self._logs}
        self._logs = [logs.get(path) or AuditLog(path) for path in dict.fromkeys([self.path, *paths])]

    def decision(self, event: GuardEvent, verdict: Verdict, *, monitor: bool = False) -> None:
        trial = _monitored_stop(verdict)
        if trial and not verdict.stops:
            verdict, monitor, trial = replace(trial, taint_tags=verdict.taint_tags), True, None
        record = _decision_record(event, verdict)
        if trial:  # a layer in monitor mode would have stopped it too
            record["monitored"] = {"decision": trial.decision, "rules": trial.rules}
        record = _tidy_fields(record)
        record["providers"] = [a.to_wire() if a.decision else _tidy(a.to_wire()) for a in verdict.answers]
        if monitor:
            record["monitor"] = True
        if verdict.stops:
            self._stopped.put(event.guard_id, event.subject)
        self._append(record)

    def note(self, type: str, message: str, **fields: Any) -> None:
        """Record something that isn't a decision: a load, an approval, a fault.

        With the `guard_id` of an action that was stopped, it also names that action's agent.
        """
        now = datetime.now(UTC).isoformat()
        head = {"v": FORMAT_VERSION, "type": type, "timestamp": now, "message": message}
        subject = self._stopped.get(fields.get("guard_id", ""))
        self._append(_tidy_fields(head | (agent_of(subject) if subject else {}) | fields))

    def _append(self, record: dict[str, Any]) -> None:
        record.update(self._stamp)
        line, failure = orjson.dumps(record), None
        for log in self._logs:
            try:
                log.append(line)
            except AuditError as error:  # the others still get the record
                failure = error
        if failure:
            raise failure


def agent_of(subject: Mapping[str, str]) -> dict[str, str]:
    """The fields that name the host agent, and the user that it works for."""
    fields = {"agent": subject.get("agent_id", "")}
    return fields | {"agent_user": subject["principal"]} if "principal" in subject else fields


def _monitored_stop(verdict: Verdict) -> Verdict | None:
    for item in verdict.evidence:
        if MONITORED in item:
            return Verdict.from_wire(item[MONITORED])
    return None


def _waivers(verdict: Verdict) -> list[dict[str, Any]]:
    """For `ogr allow`: each rule that stops the action, with the policy entry that would lift it, if any."""
    found = dict.fromkeys((f.rule, f.waiver, f.layer) for f in verdict.findings if f.stops)
    return [{"rule": rule, "entry": _entry(waiver), "layer": layer} for rule, waiver, layer in found]


def _exported_aims(event: GuardEvent) -> list[str]:
    """Those that earlier calls set. Without them, the action can't be judged again by itself."""
    exported = event.context.shell.exported if event.context and event.analysed else ()
    aims = {aim for effect in event.effects for aim in effect.aims} if exported else ()
    return sorted(aim for aim in aims if aim.partition("=")[0] in exported)


def _entry(waiver: str) -> Any:
    try:
        return orjson.loads(waiver)
    except orjson.JSONDecodeError:
        return None


def _cut(value: Any, chars: int, room: list[int]) -> Any:
    if isinstance(value, dict | list | tuple):
        pairs = []
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if room[0] <= 0:
                pairs.append((CUT, CUT))
                break
            pairs.append((_cut(str(key), chars, room), _cut(item, chars, room)))
        return dict(pairs) if isinstance(value, dict) else [item for _, item in pairs]
    room[0] -= 4
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 1 << 63):
        return value
    text = hex(value) if isinstance(value, int) else str(value)
    room[0] -= min(len(text), chars)
    is_long, text = len(text) > chars, secrets.mask_phrases(text[: chars + _MASKING_MARGIN])
    if is_long:
        text = secrets.mask(text)[:chars] + CUT
    return text.encode(errors="backslashreplace").decode()


def _tidy(value: Any) -> Any:
    """JSON data that is safe and small enough to keep."""
    return secrets.mask_data(_cut(value, limits.AUDIT_VALUE_CHARS, [limits.AUDIT_RECORD_CHARS]))


def _is_tidy(value: Any) -> bool:
    try:
        data = orjson.dumps(value)
    except orjson.JSONEncodeError:
        return False  # a lone surrogate or a huge number, which _tidy() spells out
    return len(data) <= limits.AUDIT_VALUE_CHARS and not secrets.may_hold_secret(data)


def _tidy_fields(record: dict[str, Any]) -> dict[str, Any]:
    if _is_tidy(record):
        return record
    return {key: value if _is_tidy(value) else _tidy(value) for key, value in record.items()}


def _decision_record(event: GuardEvent, verdict: Verdict) -> dict[str, Any]:
    payload = event.payload
    if event.kind == "tool_result":  # may hold private data that no pattern knows
        text = str(payload.get("result")).encode(errors="replace")
        payload = {"name": payload.get("name"), "bytes": len(text), "sha256": sha256(text).hexdigest()}
    record: dict[str, Any] = {
        "v": FORMAT_VERSION,
        "type": "decision",
        "timestamp": event.timestamp,
        "event_id": event.event_id,
        "guard_id": event.guard_id,
        "session_id": event.session_id,
        "observation_point": event.observation_point,
        "kind": event.kind,
        "decision": verdict.decision,
        "payload": payload,
        **agent_of(event.subject),
    }
    if event.context:
        record["cwd"] = event.context.cwd
    if len(event.subject) > 1:
        record["subject"] = event.subject
    if event.provenance:
        record["provenance"] = [vars(entry) for entry in event.provenance]
    if verdict.taint_tags:
        record["taint_tags"] = verdict.taint_tags
    for item in verdict.evidence:
        if EVIDENCE in item:
            record[EVIDENCE] = item[EVIDENCE]
    if verdict.stops:
        record["waivers"] = _waivers(verdict)
        if aims := _exported_aims(event):
            record["aims"] = aims
    if verdict.reasons:
        record["strategy"] = verdict.strategy
        record["categories"] = {category.id: category.score for category in verdict.categories}
        record["rules"] = verdict.rules
        record["reasons"] = verdict.reasons
        if verdict.is_the_machines:
            record["layer"] = MACHINE
    return record
