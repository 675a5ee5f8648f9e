"""`ogr install hermes` and `ogr doctor`."""

import sys
from pathlib import Path

import click

from openguardrails import OGRError
from openguardrails.cli.common import json_option, print_json, say
from openguardrails_instrumentation_hermes import installation

_python_option = click.option(
    "--python", type=click.Path(path_type=Path), help="The Python of Hermes' environment."
)


def _hermes(python: Path | None) -> installation.Hermes:
    if hermes := installation.find(python):
        return hermes
    raise OGRError("Hermes was not found; give the Python of its environment with --python")


@click.command()
@click.argument("host", type=click.Choice(["hermes"]))
@click.option("--source", help="A path or git URL to install; by default, this copy.")
@click.option(
    "--extra",
    "extras",
    multiple=True,
    type=click.Choice(["notify", "redis", "otel", "opa"]),
    help="Install this too.",
)
@click.option("--with", "packages", multiple=True, metavar="REQUIREMENT", help="Add a vendor's detector.")
@_python_option
@click.pass_context
def install(
    ctx: click.Context,
    host: str,
    source: str | None,
    extras: tuple[str, ...],
    packages: tuple[str, ...],
    python: Path | None,
) -> None:
    """Put the guard into Hermes, enable it, and check it."""
    for note in installation.install(_hermes(python), packages, source=source, extras=extras):
        say(note)
    ctx.invoke(doctor, python=python)


@click.command()
@click.argument("host", type=click.Choice(["hermes"]))
def uninstall(host: str) -> None:
    """Take the guard out of Hermes."""
    say(
        "Removed. Restart any Hermes that is running."
        if installation.uninstall()
        else "It was not installed."
    )


@click.command()
@_python_option
@click.option("--policy", metavar="FILE|PRESET", help="The policy to try, in place of OGR_POLICY.")
@json_option
def doctor(python: Path | None, policy: str | None, as_json: bool) -> None:
    """Prove that Hermes really loads the guard, and that it really blocks."""
    checks = installation.check(_hermes(python), policy)
    healthy = all(passed for passed, _ in checks)
    if as_json:
        print_json({"ok": healthy, "checks": [{"ok": passed, "check": text} for passed, text in checks]})
    for passed, text in () if as_json else checks:
        say(f"{'ok  ' if passed else 'FAIL'}  {text}")
    sys.exit(int(not healthy))
