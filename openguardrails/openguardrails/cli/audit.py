"""`ogr audit`: search the audit trail, and verify its chain."""

import json
import re
import sys
from collections import deque
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from openguardrails import AuditError
from openguardrails import audit as trail
from openguardrails.audit.summary import summary
from openguardrails.cli.common import json_option, print_json, say
from openguardrails.contract import environment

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
@click.option("--guard-id")
@click.option("--rule")
@click.option("--since", callback=parse_since, help="Such as 2h, 7d or 2027-01-31.")
@click.option(
    "--limit", default=50, show_default=True, type=click.IntRange(0), help="The latest N; 0 for all."
)
@log_option
@json_option
@click.pass_context
def audit(ctx: click.Context, /, log: Path, limit: int, as_json: bool, **filters: Any) -> None:
    """Search the audit trail."""
    if ctx.invoked_subcommand:
        return
    records = deque((r for r in trail.read_records(log) if _matches(r, **filters)), limit or None)
    if as_json:
        print_json(list(records))
        return
    for record in records:
        outcome, rules = record.get("decision", record["type"]), ", ".join(record.get("rules", ()))
        when, kind = record["timestamp"][:19], record.get("kind", "")
        say(f"{when}  {outcome:<16} {kind:<13} {summary(record)[:160]}  {rules}".rstrip())
    if not records:
        click.echo(f"No matching records in {log}", err=True)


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
        and guard_id in (None, record.get("guard_id"))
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
