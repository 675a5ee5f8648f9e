"""The `ogr` command. It exits 0 for success or allow, 1 for a stop or a failed check, 2 for a usage or policy error."""

import atexit
import gc
import importlib
from typing import Any

import click

from openguardrails.contract.errors import OGRError, PolicyError

# Each command is imported only when it is used.
_MODULES = {
    "check": "check",
    "policy": "policy",
    "init": "policy",
    "audit": "audit",
    "labels": "labels",
    "install": "install",
    "uninstall": "install",
    "doctor": "install",
    "held": "holds",
    "show": "holds",
    "release": "holds",
    "drop": "holds",
    "allow": "allow",
    "suggest": "allow",
    "undo": "undo",
    "gate": "oversight",
    "digest": "oversight",
    "replay": "oversight",
    "report": "oversight",
    "sandbox": "sandbox",
    "detectors": "detectors",
    "bench": "bench",
    "serve": "serve",
    "mcp": "mcp",
}


class _Ogr(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}"), cmd_name
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OGRError as error:
            click.echo(f"ogr: {error}", err=True)
            ctx.exit(2 if isinstance(error, PolicyError) else 1)


@click.group(cls=_Ogr, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="openguardrails")
def main() -> None:
    """Guard an AI agent under one policy."""
    # Collecting garbage on the way out would take a seventh of a short command's time.
    atexit.register(gc.freeze)
