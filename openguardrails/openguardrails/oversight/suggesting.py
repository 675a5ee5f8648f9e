"""Propose policy entries for what people keep approving."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent import wording
from openguardrails.agent.approvals import digest
from openguardrails.agent.questions import id_of
from openguardrails.oversight.logged_actions import LoggedAction
from openguardrails.oversight.trying import Trial
from openguardrails.oversight.waivers import Waiver

LEAST_APPROVALS = 2
_LISTED, _ACTION_CHARS = 5, 160
_NUMBER = re.compile(r"\d+(?:[-_.:]\d+)*")
_HOST = re.compile(r"\w+://[^/]*|[^/\s]*@[^/\s]*|")


class Suggestion(NamedTuple):
    entries: list[Waiver]
    approved: list[LoggedAction]
    others: list[LoggedAction]  # the other logged stops that the entries would have let through

    @property
    def id(self) -> str:
        return id_of(digest(*(waiver.text() for waiver in self.entries)))

    def lines(self) -> list[str]:
        action = wording.one_line(self.approved[-1].summary(), _ACTION_CHARS)
        rest = [*(waiver.text() for waiver in self.entries), *what_else(self.others)]
        head = f"Approved {len(self.approved)} times, lately as: {action}"
        return list(
            map(printable, [head, *(f"  {line}" for line in rest), f"  To add it: ogr allow {self.id}"])
        )

    def data(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "entries": [{"list": ".".join(waiver.keys), "entry": waiver.entry} for waiver in self.entries],
            "approved": [action.id for action in self.approved],
            "also_lets_through": [
                {"id": other.id, "action": other.summary(), "outcome": _fate(other)} for other in self.others
            ],
        }


def suggest(stops: Sequence[LoggedAction], as_it_is: Trial) -> list[Suggestion]:
    """The most approved first. Actions that differ only in a number, such as a date, share a suggestion."""
    alike: dict[str, list[tuple[LoggedAction, list[Waiver]]]] = {}
    for action in filter(_was_approved, stops):
        if (needed := as_it_is.needed(action)) and all(
            waiver.entry and not waiver.layer for waiver in needed
        ):
            alike.setdefault(json.dumps(_merged([needed], everywhere=True)), []).append((action, needed))
    suggestions = []
    for group in (group for group in alike.values() if len(group) >= LEAST_APPROVALS):
        approved, entries = [action for action, _ in group], _merged([needed for _, needed in group])
        passing = let_through(stops, entries, as_it_is.plus(entries))
        ids = {action.id for action in approved}
        if ids <= {action.id for action in passing}:
            others = [other for other in passing if other.id not in ids and not as_it_is.lets_through(other)]
            suggestions.append(Suggestion(entries, approved, others))
    return sorted(suggestions, key=lambda suggestion: -len(suggestion.approved))


def let_through(stops: Sequence[LoggedAction], entries: Sequence[Waiver], trial: Trial) -> list[LoggedAction]:
    rules = {waiver.rule for waiver in entries}
    return [action for action in stops if rules.intersection(action.rules) and trial.lets_through(action)]


def what_else(others: Sequence[LoggedAction]) -> list[str]:
    """What a person refused comes first."""
    rows = sorted(others, key=lambda other: (other.outcome != "denied", other.outcome == "approved"))
    lines = [
        *dict.fromkeys(f"  {_fate(row)}: {wording.one_line(row.summary(), _ACTION_CHARS)}" for row in rows)
    ]
    if not lines:
        return ["It would have let through nothing else in the trail."]
    more = [f"  and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)
    return ["It would also have let through:", *lines[:_LISTED], *more]


def _fate(action: LoggedAction) -> str:
    return "blocked" if action.decision == "block" else action.outcome or "stopped"


def _was_approved(action: LoggedAction) -> bool:
    """By a person, for this very run. A yes for a whole session counts once."""
    is_fresh = any(
        record.get("message") == "redeemed"
        or (record.get("message") == "approved" and not record.get("earlier"))
        for record in action.records
    )
    return is_fresh and action.outcome == "approved" and action.decision != "block"


def _merged(each: list[list[Waiver]], *, everywhere: bool = False) -> list[Waiver]:
    """One action's entries, with a wildcard for the numbers in each word in which the actions differ."""

    def word(*spellings: str) -> str:
        return _with_any_number(spellings[0]) if everywhere or len(set(spellings)) > 1 else spellings[0]

    def merged(*waivers: Waiver) -> Waiver:
        entry = waivers[0].entry
        if isinstance(entry, dict) and "target" in entry:
            entry = entry | {"target": word(*(waiver.entry["target"] for waiver in waivers))}
        if isinstance(entry, dict) and "command" in entry:
            commands = [shlex.split(waiver.entry["command"]) for waiver in waivers]
            entry = entry | {"command": shlex.join([commands[0][0], *map(word, *(c[1:] for c in commands))])}
        return waivers[0]._replace(entry=entry)

    return list(map(merged, *each))


def _with_any_number(word: str) -> str:
    """Only in a name that says something without it: never in a host, or in a bare id."""
    start = len(_HOST.match(word)[0])  # type: ignore[index]
    names = word[start:].split("/")
    is_host = len(names) == 1 and not start and re.fullmatch(r"[\w-]+(\.[\w-]+){2,}", word)
    wild = (
        _NUMBER.sub("*", name) if re.search(r"[^\W\d_]{3}", name) and " " not in name else name
        for name in names
    )
    return word if is_host or "?" in word else word[:start] + "/".join(wild)
