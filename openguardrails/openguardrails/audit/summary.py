"""What a record is about."""

from typing import Any

import orjson

CUT = "…[cut]"
"""Ends a value that was too long to keep."""
_SAID = ("message", "hold_id", "scope", "by", "action")


def is_whole(record: dict[str, Any]) -> bool:
    """Whether the record holds its event's payload as it was."""
    text = orjson.dumps(record["payload"]).decode()
    return bool(record["payload"]) and CUT not in text and "[REDACTED:" not in text


def summary(record: dict[str, Any]) -> str:
    """What a record is about, in a line. It is an agent's text, so escape it before showing it."""
    payload = record.get("payload")
    if not isinstance(payload, dict):
        words = [f"by {record[key]}" if key == "by" else str(record[key]) for key in _SAID if key in record]
        return " ".join(words)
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
