"""Actions that wait for a person. Releasing one lets the agent do it once; the guard never does it."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent import people, questions, wording
from openguardrails.agent.questions import Question
from openguardrails.contract import environment, limits
from openguardrails.contract.errors import OGRError
from openguardrails.state import Store, entries

FORMAT_VERSION = 2  # 1 has no fields after `granted_until`
KEY_PREFIX = "hold:"
_ACTION_CHARS = 1500
_WHY_CHARS = 8000
_LISTED_ACTION_CHARS = 200
_ALIKE = 8  # holds with one meaning, under different rules


class Hold(NamedTuple):
    id: str
    fingerprint: str
    action: str
    why: str
    session_id: str  # of the latest attempt, as is `guard_id`
    guard_id: str
    created: float
    attempts: int = 1
    granted_until: float | None = None
    rules: Sequence[str] = ()
    meaning: str = ""
    links: str = ""

    @property
    def is_granted(self) -> bool:
        return self.granted_until is not None and self.granted_until > time.time()

    def covers(self, question: Question) -> bool:
        """Whether it is this action, or the same in other words and under no other rule."""
        if self.fingerprint == question.fingerprint:
            return self.links in ("", question.links)
        return bool(self.meaning) and self.meaning == question.meaning and {*question.rules} <= {*self.rules}

    def line(self) -> str:
        tries = f", tried {self.attempts} times" if self.attempts > 1 else ""
        tries += f"; released until {_when(self.granted_until or 0)}, not yet used" if self.is_granted else ""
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
    def __init__(
        self, store: Store, note: Callable[..., None], announce: Callable[[Hold], None] = lambda _: None
    ) -> None:
        self._store, self._note, self._announce = store, note, announce

    def listed(self) -> list[Hold]:
        """The holds that need a person and the grants that are still unused, oldest first."""
        holds = map(_decode, self._store.scan(KEY_PREFIX).values())
        return sorted(filter(None, holds), key=lambda hold: hold.created)

    def waiting(self) -> list[Hold]:
        """The holds that need a person, oldest first."""
        return [hold for hold in self.listed() if not hold.is_granted]

    def get(self, hold_id: str) -> Hold | None:
        return _decode(self._store.get(KEY_PREFIX + hold_id.strip().lower()))

    def require(self, hold_id: str) -> Hold:
        if hold := self.get(hold_id):
            return hold
        raise _not_held(hold_id)

    def add(self, question: Question, session_id: str, guard_id: str) -> Hold:
        """Hold an action and announce it, once however often and in whatever words it is tried."""
        action = wording.one_line(question.action, _ACTION_CHARS)
        why = wording.one_line(" ".join(wording.as_sentences(question.concerns)), _WHY_CHARS)
        new = Hold(question.id, question.fingerprint, action, why, session_id, guard_id, time.time())
        new = new._replace(rules=question.rules, meaning=question.meaning, links=question.links)

        def change(old: Hold | None) -> Hold:
            if old and old.covers(question) and (old.is_granted or old.granted_until is None):
                return old._replace(attempts=old.attempts + 1, session_id=session_id, guard_id=guard_id)
            if old and old.fingerprint != new.fingerprint and not old.covers(question):
                # Two actions can't share an id, or a release could go to the wrong one.
                raise OGRError(f"another action is already held as {old.id}")
            return new._replace(id=hold_id)  # also if its grant ran out, since a person is needed again

        covering = sorted(self._covering(question), key=lambda hold: not hold.is_granted)
        hold_id = covering[0].id if covering else question.id
        hold = self._change(hold_id, change)[1] or new
        questions.keep(self._store, question)
        message = "held" if hold.attempts == 1 else "held again"
        self._note("hold", message, hold_id=hold.id, guard_id=guard_id, session_id=session_id, action=action)
        if hold.attempts == 1:
            self._announce(hold)
        return hold

    def show(self, hold_id: str) -> Question:
        """All of an action that was held or asked about."""
        hold_id = hold_id.strip().lower()
        if question := questions.recall(self._store, hold_id):
            return question
        if hold := self.get(hold_id):
            note = "The whole text is no longer stored, so a long action is cut below"
            return Question(hold.fingerprint, [hold.why, note], [*hold.rules], hold.action)
        raise OGRError(f"nothing was held or asked about as {hold_id!r}; list the holds with `held`")

    def release(self, hold_id: str, seconds: float = limits.GRANT_SECONDS) -> Hold:
        """Grant the action one run, in any session, within the time."""
        until = time.time() + seconds
        return self._decide(hold_id, "released", lambda hold: hold._replace(granted_until=until))

    def drop(self, hold_id: str) -> Hold:
        return self._decide(hold_id, "dropped", lambda _: None)

    def withdraw(self, hold_id: str, guard_id: str) -> None:
        """The attempt went ahead after all, since a person said yes in the host's own prompt."""
        self._change(hold_id, lambda hold: None if hold and hold.guard_id == guard_id else hold)

    def redeem(self, action: Question | str, guard_id: str = "") -> bool:
        """Use up a grant for this action, or for this fingerprint, if there is one. Only one caller ever gets it."""
        question = Question(action, [], [], "") if isinstance(action, str) else action

        def spend(hold: Hold | None) -> Hold | None:
            return None if hold and hold.is_granted and hold.covers(question) else hold

        for hold in (hold for hold in self._covering(question) if hold.is_granted):
            before, after = self._change(hold.id, spend)
            if before and not after:
                self._note("hold", "redeemed", hold_id=before.id, guard_id=guard_id, action=before.action)
                return True
        return False

    def _covering(self, question: Question) -> list[Hold]:
        alike = self._store.get(_meaning_key(question.meaning)) if question.meaning else None
        holds = map(self.get, dict.fromkeys([question.id, *(alike or b"").decode().split()]))
        return [hold for hold in holds if hold and hold.covers(question)]

    def _decide(self, hold_id: str, verb: str, change: Callable[[Hold], Hold | None]) -> Hold:
        environment.require_person()
        before, after = self._change(hold_id.strip().lower(), lambda hold: hold and change(hold))
        if before is None:
            raise _not_held(hold_id)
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

        def index(ids: bytes | None) -> bytes:
            return b" ".join([*dict.fromkeys([hold_id.encode(), *(ids or b"").split()])][:_ALIKE])

        self._store.update(KEY_PREFIX + hold_id, apply, limits.HOLD_SECONDS)
        if after and after.meaning:
            self._store.update(_meaning_key(after.meaning), index, limits.HOLD_SECONDS)
        return before, after


def _not_held(hold_id: str) -> OGRError:
    return OGRError(f"nothing is held as {hold_id!r}; list the holds with `held`")


def _meaning_key(meaning: str) -> str:
    return f"holds-meaning:{meaning}"


def _decode(stored: bytes | None) -> Hold | None:
    return Hold(**entries.decode(stored, FORMAT_VERSION)) if stored else None
