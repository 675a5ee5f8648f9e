"""What goes into a record: secrets masked, large values cut."""

from hashlib import sha256
from typing import Any

import orjson

from openguardrails import limits, secrets
from openguardrails.audit.chain import FORMAT_VERSION
from openguardrails.models import GuardEvent, Verdict

CUT = "…[cut]"
_MASKING_MARGIN = 8 * limits.KB  # a secret that straddles the cut is masked first


def _cut(value: Any, chars: int, room: list[int]) -> Any:
    if isinstance(value, dict | list):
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
    if len(text) > chars:
        text = secrets.mask(text[: chars + _MASKING_MARGIN])[:chars] + CUT
    return text.encode(errors="backslashreplace").decode()


def tidy(value: Any) -> Any:
    """JSON data that is safe and small enough to keep."""
    return secrets.mask_data(_cut(value, limits.AUDIT_VALUE_CHARS, [limits.AUDIT_RECORD_CHARS]))


def encode(record: dict[str, Any]) -> bytes:
    try:
        data = orjson.dumps(record)
        if len(data) <= limits.AUDIT_VALUE_CHARS and not secrets.may_hold_secret(data):
            return data
    except orjson.JSONEncodeError:
        pass  # a lone surrogate or a huge number, which tidy() spells out
    return orjson.dumps({key: tidy(value) for key, value in record.items()})


def decision_record(event: GuardEvent, verdict: Verdict) -> dict[str, Any]:
    payload = event.payload
    if event.kind == "tool_result":  # may hold private data that no pattern knows
        text = str(payload.get("result")).encode(errors="replace")
        payload = {"name": payload.get("name"), "bytes": len(text), "sha256": sha256(text).hexdigest()}
    record = {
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
        "providers": verdict.evidence,
    }
    if event.context:
        record["cwd"] = event.context.cwd
    if len(event.subject) > 1:
        record["subject"] = event.subject
    if event.provenance:
        record["provenance"] = [vars(entry) for entry in event.provenance]
    if verdict.reasons:
        record["providers"] = verdict.providers
        record["categories"] = {category.id: category.score for category in verdict.categories}
        record["rules"] = verdict.rules
        record["reasons"] = verdict.reasons
    return record


def is_whole(record: dict[str, Any]) -> bool:
    """Whether the record holds its event's payload as it was."""
    text = orjson.dumps(record["payload"]).decode()
    return bool(record["payload"]) and CUT not in text and "[REDACTED:" not in text


def summary(record: dict[str, Any]) -> str:
    """What a record is about, in a line. It is an agent's text, so escape it before showing it."""
    payload = record.get("payload")
    if not isinstance(payload, dict):
        return " ".join(str(record[key]) for key in ("message", "hold_id", "action") if key in record)
    arguments, argv = payload.get("arguments"), payload.get("argv")
    if isinstance(arguments, dict) and isinstance(arguments.get("command"), str):
        return str(arguments["command"])
    if isinstance(argv, list):
        return " ".join(map(str, argv[2:] if argv[1:2] == ["-c"] else argv))
    if arguments is not None:
        return f"{payload.get('name')} {orjson.dumps(arguments).decode()}"
    return str(
        next((payload[key] for key in ("name", "text", "host", "path", "server") if key in payload), "")
    )
