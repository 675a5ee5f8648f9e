"""`ogr held`, `ogr show`, `ogr release` and `ogr drop`."""

import click

from openguardrails._util.display import printable
from openguardrails.cli.common import json_option, plain_guard, print_json, say, tenant_option
from openguardrails.contract import limits
from openguardrails.oversight import releasing


@click.command()
@click.option("--released", is_flag=True, help="With --json, list the unused grants in place of what waits.")
@tenant_option
@json_option
def held(released: bool, tenant: str, as_json: bool) -> None:
    """List the actions that wait for a person, and those that are released but haven't run."""
    holds = plain_guard(tenant).holds
    others = [] if tenant else releasing.tenants_lines()
    if as_json:
        print_json([hold._asdict() for hold in holds.listed() if hold.is_granted == released])
    else:
        nothing = f"Nothing is held for a tenant named {tenant!r}." if tenant else "Nothing is held."
        for line in releasing.held_lines(holds) or ([] if others else [nothing]):
            say(line)
    for line in others:
        click.echo(printable(line), err=as_json)


@click.command()
@click.argument("name", metavar="ID")
@tenant_option
@json_option
def show(name: str, tenant: str, as_json: bool) -> None:
    """Print all of an action that is held, or that a prompt asks about."""
    question = plain_guard(tenant).holds.show(name)
    if as_json:
        print_json({"id": question.id, **question._asdict()})
    else:
        click.echo(question.in_full())


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--hours",
    type=click.FloatRange(0, limits.HOLD_SECONDS / limits.HOUR, min_open=True),
    default=limits.GRANT_SECONDS / limits.HOUR,
    show_default=True,
    help="How long the grant lasts.",
)
@tenant_option
def release(ids: tuple[str, ...], hours: float, tenant: str) -> None:
    """Let the agent do a held action once, in any later session."""
    from openguardrails_instrumentation_hermes.scheduled_jobs import how_to_rerun

    for line in releasing.release(plain_guard(tenant).holds, list(ids), hours * limits.HOUR, how_to_rerun):
        say(line)


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@tenant_option
def drop(ids: tuple[str, ...], tenant: str) -> None:
    """Discard a held action."""
    for line in releasing.drop(plain_guard(tenant).holds, list(ids)):
        say(line)
