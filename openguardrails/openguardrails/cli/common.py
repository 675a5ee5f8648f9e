"""Options and output that the commands share."""

import json
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from openguardrails import Guard
from openguardrails._util.display import printable
from openguardrails.contract import environment
from openguardrails.state import open_store

policy_option = click.option(
    "--policy", metavar="FILE|PRESET", help="The policy to use, in place of OGR_POLICY."
)
tenant_option = click.option("--tenant", default="", help="A tenant of the decision server.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
log_option = click.option(
    "--log",
    type=click.Path(dir_okay=False, path_type=Path),
    default=environment.audit_log,
    help="The audit log.",
)


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2, default=str))


def say(line: str = "") -> None:
    """Print one line that may hold an agent's text."""
    click.echo(printable(line))


def has_subcommand(ctx: click.Context) -> bool:
    """For a group that is also a command. Its own options don't reach a subcommand, so they are refused."""
    is_given = (ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE for name in ctx.params)
    if ctx.invoked_subcommand and any(is_given):
        raise click.UsageError(f"put the options after '{ctx.invoked_subcommand}'")
    return ctx.invoked_subcommand is not None


def plain_guard(tenant: str = "") -> Guard:
    """For state that no policy affects, so that a broken policy can't keep a person from it."""
    guard = Guard({"extends": "none"}, store=open_store(tenant), audit=environment.audit_log(tenant))
    if guard.audit:
        guard.audit.stamp(policy="", tenant=tenant)
    return guard
