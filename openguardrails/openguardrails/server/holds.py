"""What an approver may do: list, read, release and drop the holds of their tenant."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from openguardrails.agent import people
from openguardrails.agent.holds import Hold, Holds
from openguardrails.contract import limits
from openguardrails.server import wire
from openguardrails.server.frames import Ask, Frame


class _Release(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    hours: Annotated[float, Field(gt=0, le=limits.HOLD_SECONDS / limits.HOUR)] = (
        limits.GRANT_SECONDS / limits.HOUR
    )


def answer(holds: Holds, frame: Frame) -> tuple[int, dict[str, Any]]:
    """The frame's `about` is the approver's name, a newline and the hold's id. Raises OGRError."""
    approver, _, hold_id = frame.about.partition("\n")
    if frame.code == Ask.LIST_HOLDS:
        return 200, {"holds": list(map(_described, holds.listed()))}
    hold = holds.get(hold_id) if hold_id.isalnum() else None
    if hold is None:
        return 404, {"error": "no_such_hold"}
    if frame.code == Ask.SHOW_HOLD:
        return 200, _described(hold) | {"action": holds.show(hold.id).action}
    with people.acting(approver):
        if frame.code == Ask.DROP_HOLD:
            return 200, _described(holds.drop(hold.id)) | {"state": "dropped", "released_until": None}
        hours = wire.parse(_Release, frame.body.strip() or b"{}").hours
        return 200, _described(holds.release(hold.id, hours * limits.HOUR))


def _described(hold: Hold) -> dict[str, Any]:
    return {
        "id": hold.id,
        "state": "released" if hold.is_granted else "held",
        "why": hold.why,
        "rules": list(hold.rules),
        "action": hold.action,
        "session_id": hold.session_id,
        "attempts": hold.attempts,
        "created": _time(hold.created),
        "released_until": _time(hold.granted_until or 0) if hold.is_granted else None,
    }


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
