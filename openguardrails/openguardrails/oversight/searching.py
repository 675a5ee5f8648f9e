"""Search the audit trail."""

import heapq
import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from openguardrails.audit.summary import summary
from openguardrails.oversight.logged_actions import (
    LoggedAction,
    Record,
    actions_in,
    is_about_the_attempt,
    is_stop,
)


class Search(NamedTuple):
    """Each field that is given must match. Results are the latest `limit`, or all for 0, oldest first."""

    grep: str | None
    decision: str | None  # or "stop"
    session: str | None
    guard_id: str | None
    rule: str | None
    since: datetime | None

    def records(self, records: Iterable[Record], limit: int) -> list[Record]:
        return list(deque(filter(self._matches, records), limit or None))

    def actions(self, records: Iterable[Record], limit: int) -> list[LoggedAction]:
        """With a `guard_id`, each record of that action stands alone."""
        actions = (LoggedAction([record]) for record in records) if self.guard_id else _listed(records)
        found = enumerate(action for action in actions if any(map(self._matches, action.records)))
        latest = heapq.nlargest(limit or sys.maxsize, found, key=lambda pair: (pair[1].time, pair[0]))
        return [action for _, action in reversed(latest)]

    def _matches(self, record: Record) -> bool:
        return (
            (is_stop(record) if self.decision == "stop" else self.decision in (None, record.get("decision")))
            and self.session in (None, record.get("session_id"))
            and self.guard_id in (None, record.get("guard_id"), LoggedAction([record]).id)
            and self.rule in (None, *record.get("rules", ()))
            and (not self.since or datetime.fromisoformat(record["timestamp"]) >= self.since)
            and (not self.grep or self.grep.lower() in _text_of(record).lower())
        )


def line_for(action: LoggedAction) -> str:
    first = action.first
    decision = action.decision if action.decisions else first["type"]
    ending = (
        f"({' '.join([action.outcome, *sorted(action.hold_ids)])})" if action.stops and action.outcome else ""
    )
    head = f"{first['timestamp'][:19]}  {action.id:<10}  {decision:<16} {first.get('kind', ''):<13}"
    return f"{head} {action.summary()[:160]}  {', '.join(action.rules)} {ending}".rstrip()


def _listed(records: Iterable[Record]) -> Iterator[LoggedAction]:
    """One for each action, and one for each note that says more than how a question ended."""
    for action in actions_in(records):
        own = [record for record in action.records if action.decisions and is_about_the_attempt(record)]
        yield from [LoggedAction(own)] if own else ()
        yield from (LoggedAction([record]) for record in action.records if record not in own)


def _text_of(record: Record) -> str:
    return f"{summary(record)} {json.dumps(record, ensure_ascii=False)}"
