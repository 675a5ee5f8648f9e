"""Actions that wait for a person. Releasing one lets the agent do it once; the guard never does it."""

import json
import time
from collections.abc import Callable
from datetime import datetime
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from openguardrails import environment, limits
from openguardrails.audit.record import tidy
from openguardrails.display import printable
from openguardrails.errors import OGRError, StoreError
from openguardrails.models import GuardEvent, Verdict
from openguardrails.state import Store

if TYPE_CHECKING:
    from openguardrails.session import Session

FORMAT_VERSION = 1
_ID_CHARS = 10
_SHOWN_CHARS = 1500
_INCIDENTAL = frozenset(
    {"timeout", "description", "notify_on_complete"}
)  # of a command; a retry may vary them


class Hold(NamedTuple):
    id: str
    fingerprint: str
    action: str
    why: str
    session_id: str
    guard_id: str
    created: float
    attempts: int = 1
    granted_until: float | None = None

    @property
    def is_granted(self) -> bool:
        return self.granted_until is not None and self.granted_until > time.time()

    def line(self) -> str:
        tries = f", tried {self.attempts} times" if self.attempts > 1 else ""
        return printable(f"{self.id}  {self.action}  ({_when(self.created)}{tries})  {self.why}")

    def released_line(self) -> str:
        return printable(
            f"Released {self.id} for one run, until {_when(self.granted_until or 0)}: {self.action}"
        )


def _when(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M")


def shown(name: str, value: Any) -> str:
    """An action for a person to decide on: masked, on one line, and plain about anything left out."""
    value = tidy(value)
    if name == "terminal" and isinstance(value, dict) and isinstance(value.get("command"), str):
        where = {key: item for key, item in value.items() if key in ("workdir", "background")}
        text = f"{value['command']} {json.dumps(where) if where else ''}"
    else:
        text = f"{tidy(name)} {json.dumps(value, ensure_ascii=False)}"
    text = printable(text.strip())
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]} … (and more, not shown)"


def fingerprint(session: "Session", tool: str, arguments: Any, cwd: str | None = None) -> str:
    """Identifies one exact action: the call, where it runs, and the text of every script that it runs."""
    from openguardrails.effects.analysis import analyse

    if isinstance(arguments, dict) and "command" in arguments:
        arguments = {key: value for key, value in arguments.items() if key not in _INCIDENTAL}
    context = session.context(None, cwd)
    call = GuardEvent("tool_call", payload={"name": tool, "arguments": arguments})
    effects = analyse(call.kind, call.payload, context, reads_scripts=True)
    scripts = [(effect.target, effect.detail) for effect in effects if effect.kind in ("script", "recipes")]
    is_placed = any(effect.kind == "exec" or effect.place for effect in effects)
    identity = [call.payload, context.cwd if is_placed else None, scripts]
    return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


class Holds:
    def __init__(self, store: Store, note: Callable[..., None]) -> None:
        self._store, self._note = store, note

    def waiting(self) -> list[Hold]:
        """The holds that need a person, oldest first."""
        holds = (_decode(stored) for stored in self._store.scan("hold:").values())
        return sorted((hold for hold in holds if hold and not hold.is_granted), key=lambda hold: hold.created)

    def add(self, fingerprint: str, action: str, verdict: Verdict, session_id: str) -> Hold:
        """Hold an action, once however often it is tried. `action` is shown to people, so mask it first."""
        why = "; ".join(reason for reason in verdict.reasons if "→" not in reason)[:1000]
        new = Hold(
            fingerprint[:_ID_CHARS], fingerprint, action, why, session_id, verdict.guard_id, time.time()
        )

        def change(old: Hold | None) -> Hold:
            if old and old.fingerprint != fingerprint:  # else a release could go to an action that nobody saw
                raise OGRError(f"another action is already held as {old.id}")
            return old._replace(attempts=old.attempts + 1) if old else new

        hold = self._change(new.id, change)[1] or new
        if hold.attempts == 1:
            self._note(
                "hold", "held", hold_id=hold.id, guard_id=hold.guard_id, session_id=session_id, action=action
            )
        return hold

    def release(self, hold_id: str, seconds: float = limits.GRANT_SECONDS) -> Hold:
        """Grant the action one run, in any session, within the time."""
        until = time.time() + seconds
        return self._decide(hold_id, "released", lambda hold: hold._replace(granted_until=until))

    def drop(self, hold_id: str) -> Hold:
        return self._decide(hold_id, "dropped", lambda _: None)

    def redeem(self, fingerprint: str, guard_id: str = "") -> bool:
        """Use up the grant for this exact action, if there is one. Only one caller ever gets it."""

        def applies(hold: Hold | None) -> bool:
            return bool(hold and hold.is_granted and hold.fingerprint == fingerprint)

        before, after = self._change(fingerprint[:_ID_CHARS], lambda hold: None if applies(hold) else hold)
        if before and not after:
            self._note("hold", "redeemed", hold_id=before.id, guard_id=guard_id, action=before.action)
        return bool(before and not after)

    def _decide(self, hold_id: str, verb: str, change: Callable[[Hold], Hold | None]) -> Hold:
        environment.require_person()
        before, after = self._change(hold_id.strip().lower(), lambda hold: hold and change(hold))
        if before is None:
            raise OGRError(f"nothing is held as {hold_id!r}; list the holds with `held`")
        self._note("hold", verb, hold_id=before.id, guard_id=before.guard_id, action=before.action)
        return after or before

    def _change(
        self, hold_id: str, change: Callable[[Hold | None], Hold | None]
    ) -> tuple[Hold | None, Hold | None]:
        before = after = None

        def apply(stored: bytes | None) -> bytes | None:
            nonlocal before, after
            before = _decode(stored)
            after = change(before)
            return json.dumps({"v": FORMAT_VERSION, **after._asdict()}).encode() if after else None

        self._store.update(f"hold:{hold_id}", apply, limits.HOLD_SECONDS)
        return before, after


def _decode(stored: bytes | None) -> Hold | None:
    if stored is None:
        return None
    fields = json.loads(stored)
    if fields.pop("v") > FORMAT_VERSION:
        raise StoreError("a hold was written by a newer OpenGuardrails; upgrade this one")
    return Hold(**fields)
