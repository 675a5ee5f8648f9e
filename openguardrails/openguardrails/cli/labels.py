"""`ogr labels`: inspect and clear what sessions have read."""

import click

from openguardrails import OGRError
from openguardrails.agent import hearing
from openguardrails.cli.common import has_subcommand, json_option, plain_guard, print_json, say, tenant_option
from openguardrails.contract import environment


@click.group(invoke_without_command=True)
@tenant_option
@json_option
@click.pass_context
def labels(ctx: click.Context, tenant: str, as_json: bool) -> None:
    """List each session's provenance labels."""
    if has_subcommand(ctx):
        return
    sessions = plain_guard(tenant).ledger.sessions()
    if as_json:
        print_json(
            [
                {
                    "session": s.session,
                    "sources": [p.to_wire() for p in s.provenance],
                    "downloads": s.downloads,
                }
                for s in sessions
            ]
        )
        return
    for found in sessions:
        say(found.session)
        for entry in found.provenance:
            say(f"  {entry.trust:<11}{entry.ref or entry.source}  {' '.join(entry.taint_tags)}".rstrip())


@labels.command()
@click.argument("session")
@click.argument("value")
@tenant_option
@json_option
def trace(session: str, value: str, tenant: str, as_json: bool) -> None:
    """Say where SESSION saw VALUE."""
    found = plain_guard(tenant).ledger.labels(session).trace(value)
    places = {
        "the user's words": found.user,
        "a structured field": found.field,
        "local text": found.local,
        "untrusted text": found.prose and not found.forgotten,
    }
    seen = [place for place, is_there in places.items() if is_there]
    if as_json:
        print_json({"seen_in": seen, "source": found.source})
    else:
        say(f"Seen in {', '.join(seen)}. {found.source}".strip() if seen else "Seen nowhere.")


@labels.command()
@click.argument("session")
@tenant_option
def clear(session: str, tenant: str) -> None:
    """Forget what SESSION has read."""
    guard = plain_guard(tenant)
    environment.require_person()
    hearing.forget(guard, session)
    if not guard.ledger.clear(session):
        raise OGRError(f"the session {session!r} has no labels; `ogr labels` lists those that do")
    guard.note("labels", "cleared", session_id=session)
    say(f"Cleared the labels of {session}.")
