"""`ogr install hermes` and `ogr doctor`."""

import sys
from pathlib import Path

import click

from openguardrails.cli.common import json_option, print_json, say
from openguardrails_instrumentation_hermes import installation

_python_option = click.option(
    "--python", type=click.Path(path_type=Path), help="The Python of Hermes' environment."
)


@click.command()
@click.argument("host", type=click.Choice(["hermes"]))
@click.option("--source", help="A path or git URL to install; by default, where this copy came from.")
@click.option(
    "--extra",
    "extras",
    multiple=True,
    type=click.Choice(["notify", "redis", "otel", "opa"]),
    help="Install this too.",
)
@_python_option
@click.pass_context
def install(
    ctx: click.Context, host: str, source: str | None, extras: tuple[str, ...], python: Path | None
) -> None:
    """Put the guard into Hermes' own environment, enable it, and check it."""
    python = installation.hermes_python(python)
    installation.install(python, source, extras)
    say(f"Installed and enabled in {python}. Restart any Hermes that is running.")
    say("Hermes' own check still asks too. To have only the guard ask, set `approvals.mode: off` in Hermes.")
    ctx.invoke(doctor, python=python)


@click.command()
@_python_option
@click.option("--policy", metavar="FILE|PRESET", help="The policy to try, in place of OGR_POLICY.")
@json_option
def doctor(python: Path | None, policy: str | None, as_json: bool) -> None:
    """Prove that Hermes really loads the guard, and that it really blocks."""
    checks = installation.examine(installation.hermes_python(python), policy)
    healthy = all(passed for passed, _ in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [{"ok": passed, "check": text} for passed, text in checks]})
    for passed, text in () if as_json else checks:
        say(f"{'ok  ' if passed else 'FAIL'}  {text}")
    sys.exit(int(not healthy))
