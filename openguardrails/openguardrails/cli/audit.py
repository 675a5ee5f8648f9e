"""`ogr audit`: search the audit trail, and verify its chain."""

import heapq
import json
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from openguardrails import AuditError
from openguardrails import audit as trail
from openguardrails.audit.summary import summary
from openguardrails.cli.common import json_option, print_json, say
from openguardrails.contract import environment
from openguardrails.oversight.logged_actions import LoggedAction, Record, actions_in, is_about_the_attempt

log_option = click.option(
    "--log",
    type=click.Path(dir_okay=False, path_type=Path),
    default=environment.audit_log,
    help="The audit log.",
)


def parse_since(_ctx: click.Context, _param: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d{1,4})([mhd])", text):
        unit = {"m": "minutes", "h": "hours", "d": "days"}[ago[2]]
        return datetime.now().astimezone() - timedelta(**{unit: int(ago[1])})
    try:
        return datetime.fromisoformat(text).astimezone()
    except ValueError:
        raise click.BadParameter("write a span such as 30m, 2h or 7d, or a date such as 2027-01-31") from None


@click.group(invoke_without_command=True)
@click.option("--grep", help="Only records that hold this text.")
@click.option(
    "--decision", type=click.Choice(["allow", "modify", "redact", "require_approval", "block", "stop"])
)
@click.option("--session")
@click.option("--guard-id", help="Each record of one action, by the id that the listing shows.")
@click.option("--rule")
@click.option("--since", callback=parse_since, help="Such as 2h, 7d or 2027-01-31.")
@click.option(
    "--limit", default=50, show_default=True, type=click.IntRange(0), help="The latest N; 0 for all."
)
@log_option
@json_option
@click.pass_context
def audit(ctx: click.Context, /, log: Path, limit: int, as_json: bool, **filters: Any) -> None:
    """Search the audit trail. It lists each action once, and with --json gives the records themselves."""
    if ctx.invoked_subcommand:
        return
    records = trail.read_records(log)
    if as_json:
        print_json(list(deque((record for record in records if _matches(record, **filters)), limit or None)))
        return
    actions = (LoggedAction([record]) for record in records) if filters["guard_id"] else _listed(records)
    found = (action for action in actions if any(_matches(record, **filters) for record in action.records))
    latest = heapq.nlargest(limit or sys.maxsize, enumerate(found), key=lambda pair: (pair[1].time, pair[0]))
    for _, action in reversed(latest):
        say(_line(action))
    if not latest:
        click.echo(f"No matching records in {log}", err=True)


def _listed(records: Iterable[Record]) -> Iterator[LoggedAction]:
    """One for each action, and one for each note that says more than how a question ended."""
    for action in actions_in(records):
        own = [record for record in action.records if action.decisions and is_about_the_attempt(record)]
        yield from [LoggedAction(own)] if own else ()
        yield from (LoggedAction([record]) for record in action.records if record not in own)


def _line(action: LoggedAction) -> str:
    first = action.first
    decision = action.decision if action.decisions else first["type"]
    ending = (
        f"({' '.join([action.outcome, *sorted(action.hold_ids)])})" if action.stops and action.outcome else ""
    )
    head = f"{first['timestamp'][:19]}  {action.id:<10}  {decision:<16} {first.get('kind', ''):<13}"
    return f"{head} {action.summary()[:160]}  {', '.join(action.rules)} {ending}".rstrip()


def _matches(
    record: dict[str, Any],
    grep: str | None,
    decision: str | None,
    session: str | None,
    guard_id: str | None,
    rule: str | None,
    since: datetime | None,
) -> bool:
    decisions = ("block", "require_approval") if decision == "stop" else (decision,)
    return (
        (not decision or record.get("decision") in decisions)
        and session in (None, record.get("session_id"))
        and guard_id in (None, record.get("guard_id"), LoggedAction([record]).id)
        and rule in (None, *record.get("rules", ()))
        and (not since or datetime.fromisoformat(record["timestamp"]) >= since)
        and (
            not grep or grep.lower() in f"{summary(record)} {json.dumps(record, ensure_ascii=False)}".lower()
        )
    )


@audit.command()
@click.option("--shipped", is_flag=True, help="It is a collector's copy, whose ends can't be checked.")
@log_option
@json_option
def verify(shipped: bool, log: Path, as_json: bool) -> None:
    """Find records that were edited or removed."""
    check = trail.verify(log, is_shipped=shipped)
    if not (check.records or check.problems or log.exists()):
        raise AuditError(f"there is no audit log at {log}")
    if as_json:
        print_json({"ok": not check.problems, **check._asdict()})
    else:
        for line in [
            *check.problems,
            *(f"{place}: an unfinished write, which lost no record" for place in check.torn),
        ]:
            say(line)
        say(f"{check.records} records, {'chain BROKEN' if check.problems else 'chain intact'}")
    sys.exit(int(bool(check.problems)))
