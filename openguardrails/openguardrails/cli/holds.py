"""`ogr held`, `ogr show`, `ogr release` and `ogr drop`."""

import click

from openguardrails.cli.common import json_option, plain_guard, print_json, say, tenant_option
from openguardrails.contract import limits


@click.command()
@tenant_option
@json_option
def held(tenant: str, as_json: bool) -> None:
    """List the actions that wait for a person."""
    waiting = plain_guard(tenant).holds.waiting()
    if as_json:
        print_json([hold._asdict() for hold in waiting])
        return
    nothing = f"Nothing is held for a tenant named {tenant!r}." if tenant else "Nothing is held."
    for line in [hold.line() for hold in waiting] or [nothing]:
        say(line)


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
    holds = plain_guard(tenant).holds
    for hold_id in ids:
        say(holds.release(hold_id, hours * limits.HOUR).released_line())


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@tenant_option
def drop(ids: tuple[str, ...], tenant: str) -> None:
    """Discard a held action."""
    holds = plain_guard(tenant).holds
    for hold_id in ids:
        say(f"Dropped {holds.drop(hold_id).line()}")
