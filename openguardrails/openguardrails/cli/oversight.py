"""`ogr gate`, `ogr digest`, `ogr replay` and `ogr report`."""

import json
import os
import sys
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import click

from openguardrails import Guard, LimitError, OGRError, load_policy
from openguardrails.agent.trial_guard import trial_guard
from openguardrails.audit import read_records, verify
from openguardrails.cli.common import (
    json_option,
    log_option,
    plain_guard,
    policy_option,
    print_json,
    say,
    tenant_option,
)
from openguardrails.contract import environment, limits


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--to", "destination", required=True, help="Where it would go, such as slack:#ops.")
@policy_option
@json_option
def gate(file: BinaryIO, destination: str, policy: str | None, as_json: bool) -> None:
    """Say whether FILE may go out: AUTO-POST (exit 0), or HOLD or DROP (exit 1). It sends nothing."""
    from openguardrails.oversight import gate_line
    from openguardrails.oversight.gate import decide

    data = file.read(limits.TEXT_CHARS + 1)
    if len(data) > limits.TEXT_CHARS:
        raise LimitError(f"the file is larger than {limits.TEXT_CHARS // limits.MB} MB")
    artifact = getattr(file, "name", "-"), data.decode(json.detect_encoding(data), "replace"), destination
    if line := environment.gate_line():
        outcome = gate_line.ask(line, *artifact, load_policy(policy) if policy else None)
    else:
        outcome = decide(Guard(policy), *artifact)
    if as_json:
        print_json(outcome._asdict())
    else:
        say(" ".join(filter(None, [outcome.verdict, outcome.id, "; ".join(outcome.reasons)])))
    sys.exit(int(outcome.verdict != "AUTO-POST"))


@click.command()
@click.option(
    "--date", type=click.DateTime(["%Y-%m-%d"]), help="A calendar day; by default, the last 24 hours."
)
@tenant_option
@json_option
def digest(date: datetime | None, tenant: str, as_json: bool) -> None:
    """A few lines on a day: scheduled jobs, stops, holds, and what most needs you."""
    from openguardrails.oversight.digest import daily_digest
    from openguardrails_instrumentation_hermes import scheduled_jobs

    read_jobs = (lambda *_: []) if tenant else scheduled_jobs.outcomes
    found = daily_digest(plain_guard(tenant), read_jobs, date and date.astimezone())
    if as_json:
        print_json(found.data())
    else:
        click.echo(found.text())


@click.command()
@policy_option
@log_option
@json_option
def replay(policy: str | None, log: Path, as_json: bool) -> None:
    """Judge the audit trail again, and list the verdicts that would change."""
    from openguardrails.oversight.replay import replay as judge_again

    result = judge_again(read_records(log), trial_guard(policy))
    if as_json:
        print_json(vars(result))
        return
    for row in result.changed:
        say(
            f"{row['timestamp'][:19]}  {row['was']} → {row['now']}  {row['action'][:160]}  {', '.join(row['rules'])}"
        )
    for row in result.skipped:
        say(f"{row['timestamp'][:19]}  too cut or masked to judge  {row['action'][:160]}")
    say(
        f"{result.judged} judged, {len(result.changed)} would change, {len(result.skipped)} too cut or masked, "
        f"{result.not_stored.total()} tool results not stored"
    )


@click.command()
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The HTML file to write."
)
@log_option
def report(out: Path, log: Path) -> None:
    """Write one self-contained HTML page about the audit trail."""
    from openguardrails.oversight.report import render

    if out.exists() and log.exists() and out.samefile(log):
        raise click.BadParameter("that is the audit log itself", param_hint="--out")
    page = render(read_records(log), plain_guard().holds.waiting(), verify(log).problems)
    try:
        with open(out, "w", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(page)
    except OSError as error:
        raise OGRError(f"{out} can't be written: {error.strerror}") from None
    say(f"Wrote {out}")
