"""`ogr audit`: search the audit trail, and verify its chain."""

import re
import sys
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from openguardrails import AuditError
from openguardrails import audit as trail
from openguardrails.cli.common import has_subcommand, json_option, log_option, print_json, say
from openguardrails.contract.verdicts import SEVERITY
from openguardrails.oversight.searching import Search, line_for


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
@click.option("--decision", type=click.Choice([*SEVERITY, "stop"]))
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
    if has_subcommand(ctx):
        return
    records, search = trail.read_records(log), Search(**filters)
    if as_json:
        print_json(search.records(records, limit))
        return
    found = search.actions(records, limit)
    for action in found:
        say(line_for(action))
    if not found:
        click.echo(f"No matching records in {log}", err=True)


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
