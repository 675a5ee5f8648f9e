"""The audit trail by action. One action leaves a record at each altitude, and notes on what became of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from openguardrails.agent.questions import id_of
from openguardrails.audit.summary import summary
from openguardrails.contract.verdicts import Decision, strictest

Record = dict[str, Any]
PROBE_SESSION = "ogr-doctor"
_OPEN_ACTIONS = 2000  # a record joins its action if no more than these began in between
_PLAIN_RECORDS, _RECORDS = 12, 100  # kept of one action, which under a sandbox may have thousands
_OUTCOMES = {
    "held": "held",
    "held again": "held",
    "redeemed": "approved",
    "approved": "approved",
    "denied": "denied",
}


def is_stop(record: Record) -> bool:
    return record.get("decision") in ("block", "require_approval")


def is_about_the_attempt(record: Record) -> bool:
    """Whether it is a verdict, or says how the question ended then. A release comes later."""
    return record["type"] == "decision" or record.get("message") in _OUTCOMES


@dataclass
class LoggedAction:
    """The records that share a `guard_id`, or one record that has none."""

    records: list[Record]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def id(self) -> str:
        return id_of(self.first.get("guard_id", ""))

    @property
    def time(self) -> datetime:
        return datetime.fromisoformat(self.first["timestamp"])

    @property
    def session_id(self) -> str:
        return self.first.get("session_id") or ""

    @property
    def is_probe(self) -> bool:
        """Whether `ogr doctor` made it, to see that it is stopped."""
        return PROBE_SESSION in self.session_id

    @property
    def decisions(self) -> list[Record]:
        return [record for record in self.records if record["type"] == "decision"]

    @property
    def stops(self) -> list[Record]:
        return list(filter(is_stop, self.records))

    @property
    def decision(self) -> Decision:
        return strictest(record["decision"] for record in self.decisions)

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(rule for record in self.decisions for rule in record.get("rules", ())))

    @property
    def is_monitored(self) -> bool:
        return any(record.get("monitor") for record in self.stops)

    @property
    def outcome(self) -> str:
        """How a question about it ended: "approved", "denied", "held", or empty."""
        messages = [record.get("message", "") for record in self.records]
        return next((_OUTCOMES[message] for message in reversed(messages) if message in _OUTCOMES), "")

    @property
    def hold_ids(self) -> set[str]:
        return {record["hold_id"] for record in self.records if "hold_id" in record}

    def summary(self) -> str:
        """It is an agent's text, so escape it before showing it."""
        denied = (summary(record) for record in self.stops[:1] if record["kind"] in ("network", "file"))
        return " → ".join(dict.fromkeys([summary(self.first), *denied]))


def actions_in(records: Iterable[Record]) -> Iterator[LoggedAction]:
    """In the order in which they began."""
    begun: dict[object, LoggedAction] = {}
    for number, record in enumerate(records):
        kept = begun.setdefault(record.get("guard_id") or number, LoggedAction([])).records
        is_notable = record.get("decision") != "allow"
        if len(kept) < (_RECORDS if is_notable else _PLAIN_RECORDS):
            kept.append(record)
        if len(begun) > _OPEN_ACTIONS:
            yield begun.pop(next(iter(begun)))
    yield from begun.values()
