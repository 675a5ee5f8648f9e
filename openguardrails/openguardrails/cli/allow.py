"""`ogr allow` and `ogr suggest`."""

import click

from openguardrails.cli.common import json_option, plain_guard, policy_option, print_json, say, tenant_option
from openguardrails.contract import environment
from openguardrails.oversight import allowing, suggesting
from openguardrails.oversight.trying import Trial


@click.command()
@click.argument("name", metavar="ID")
@click.option("--yes", "-y", is_flag=True, help="Add the entry without asking.")
@policy_option
@tenant_option
def allow(name: str, yes: bool, policy: str | None, tenant: str) -> None:
    """Never ask about a held or stopped action again, by adding the narrowest entry to the policy."""
    from openguardrails_instrumentation_hermes.scheduled_jobs import how_to_rerun

    environment.require_person()
    if tenant and not policy:
        raise click.UsageError("name the tenant's policy file with --policy")
    guard = plain_guard(tenant)
    proposal = allowing.propose(guard, name, policy)
    for line in proposal.lines():
        say(line)
    if proposal.entries and not yes:
        click.confirm("Add it?", abort=True)
    for line in allowing.accept(guard, proposal, how_to_rerun):
        say(line)


@click.command()
@policy_option
@tenant_option
@json_option
def suggest(policy: str | None, tenant: str, as_json: bool) -> None:
    """Propose policy entries for what people keep approving. It changes nothing."""
    found = suggesting.suggest(allowing.logged_stops(plain_guard(tenant)), Trial(policy))
    if as_json:
        print_json([suggestion.data() for suggestion in found])
        return
    for suggestion in found:
        for line in suggestion.lines():
            say(line)
    if not found:
        say(f"Nothing that an entry could allow was approved {suggesting.LEAST_APPROVALS} times or more.")
