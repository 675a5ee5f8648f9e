"""Actions that wait for a person. Releasing one lets the agent do it once; the guard never does it."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent import people, questions, wording
from openguardrails.agent.questions import Question, id_of
from openguardrails.contract import environment, limits
from openguardrails.contract.errors import OGRError
from openguardrails.state import Store, entries

FORMAT_VERSION = 1
_ACTION_CHARS = 1500
_WHY_CHARS = 8000
_LISTED_ACTION_CHARS = 200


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
        action = wording.one_line(self.action, _LISTED_ACTION_CHARS)
        rest = "" if action == self.action and len(self.why) < _WHY_CHARS - 1 else wording.how_to_see(self.id)
        return printable(f"{self.id}  {self.why}  {action}  ({_when(self.created)}{tries})  {rest}".rstrip())

    def released_line(self) -> str:
        return printable(
            f"Released {self.id} for one run, until {_when(self.granted_until or 0)}: {self.action}"
        )


def _when(moment: float) -> str:
    return datetime.fromtimestamp(moment).strftime("%Y-%m-%d %H:%M")


class Holds:
    def __init__(self, store: Store, note: Callable[..., None]) -> None:
        self._store, self._note = store, note

    def waiting(self) -> list[Hold]:
        """The holds that need a person, oldest first."""
        holds = (_decode(stored) for stored in self._store.scan("hold:").values())
        return sorted((hold for hold in holds if hold and not hold.is_granted), key=lambda hold: hold.created)

    def add(self, question: Question, session_id: str, guard_id: str) -> Hold:
        """Hold an action, once however often it is tried."""
        fingerprint, action = question.fingerprint, wording.one_line(question.action, _ACTION_CHARS)
        why = wording.one_line(" ".join(wording.as_sentences(question.concerns)), _WHY_CHARS)
        new = Hold(question.id, fingerprint, action, why, session_id, guard_id, time.time())

        def change(old: Hold | None) -> Hold:
            if old and old.fingerprint != fingerprint:  # else a release could go to an action that nobody saw
                raise OGRError(f"another action is already held as {old.id}")
            return old._replace(attempts=old.attempts + 1) if old else new

        hold = self._change(new.id, change)[1] or new
        questions.keep(self._store, question)
        if hold.attempts == 1:
            self._note(
                "hold", "held", hold_id=hold.id, guard_id=hold.guard_id, session_id=session_id, action=action
            )
        return hold

    def show(self, hold_id: str) -> Question:
        """All of an action that was held or asked about."""
        hold_id = hold_id.strip().lower()
        if question := questions.recall(self._store, hold_id):
            return question
        if hold := _decode(self._store.get(f"hold:{hold_id}")):
            note = "The whole text is no longer stored, so a long action is cut below"
            return Question(hold.fingerprint, [hold.why, note], [], hold.action)
        raise OGRError(f"nothing was held or asked about as {hold_id!r}; list the holds with `held`")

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

        before, after = self._change(id_of(fingerprint), lambda hold: None if applies(hold) else hold)
        if before and not after:
            self._note("hold", "redeemed", hold_id=before.id, guard_id=guard_id, action=before.action)
        return bool(before and not after)

    def _decide(self, hold_id: str, verb: str, change: Callable[[Hold], Hold | None]) -> Hold:
        environment.require_person()
        before, after = self._change(hold_id.strip().lower(), lambda hold: hold and change(hold))
        if before is None:
            raise OGRError(f"nothing is held as {hold_id!r}; list the holds with `held`")
        fields = {"hold_id": before.id, "guard_id": before.guard_id, "by": people.person()}
        if after and after.granted_until:
            fields |= {"scope": "once", "until": datetime.fromtimestamp(after.granted_until, UTC).isoformat()}
        self._note("hold", verb, action=before.action, **fields)
        return after or before

    def _change(
        self, hold_id: str, change: Callable[[Hold | None], Hold | None]
    ) -> tuple[Hold | None, Hold | None]:
        before = after = None

        def apply(stored: bytes | None) -> bytes | None:
            nonlocal before, after
            before = _decode(stored)
            after = change(before)
            return entries.encode(after._asdict(), FORMAT_VERSION) if after else None

        self._store.update(f"hold:{hold_id}", apply, limits.HOLD_SECONDS)
        return before, after


def _decode(stored: bytes | None) -> Hold | None:
    return Hold(**entries.decode(stored, FORMAT_VERSION)) if stored else None
