"""`ogr sandbox`."""

import importlib
import os
import shlex
import signal
import sys
from contextlib import closing
from pathlib import Path

import click

from openguardrails import Action, Guard, OGRError, PolicyError
from openguardrails.cli.common import json_option, policy_option, print_json, say
from openguardrails.contract.wire import new_id
from openguardrails.policy import policy_in_force

_COMPILERS = {"srt": "srt.settings", "openshell": "openshell", "rego": "rego"}
_COMPILERS |= {"claude-code": "claude_code", "codex": "codex"}


@click.group()
def sandbox() -> None:
    """Run a program inside the policy's boundary, or compile that boundary for a backend."""


@sandbox.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@click.option(
    "--unjudged", is_flag=True, help="Confine the programs that COMMAND starts, but don't judge them."
)
@policy_option
def run(command: tuple[str, ...], unjudged: bool, policy: str | None) -> None:
    """Run COMMAND under srt, and exit with its status."""
    from openguardrails_sandbox.srt.boundary import Boundary
    from openguardrails_sandbox.srt.cell import Command, popen
    from openguardrails_sandbox.srt.runner import Runner
    from openguardrails_sandbox.srt.settings import coverage
    from openguardrails_sandbox.srt.watch import Watch

    guard, cwd = Guard(policy), os.getcwd()
    if unjudged and (machine := guard.policy.enforced_machine) and machine.sandbox.watch_execs:
        raise PolicyError(f"{machine.origin} has every program judged; run it without --unjudged")
    boundary = Boundary.of(guard.policy, cwd, guard.protected)
    for row in coverage(boundary):
        if row.status == "unenforced":
            click.echo(f"ogr: warning: {row}", err=True)
    watch = Watch(
        Action.of_command(guard.session(f"sandbox-{new_id()}"), shlex.join(command), cwd),
        ignore=lambda _: unjudged,
    )
    with closing(Runner(cwd)) as runner:
        process = runner.start(boundary, Command(command, cwd, os.environ, watch), popen())
        ending = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
        before = {
            number: signal.signal(number, lambda number, _: sys.exit(128 + number)) for number in ending
        }
        try:
            status = process.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
    if denied := sorted({denial.entry for denial in watch.denials if denial.entry}):
        click.echo(f"ogr: to allow them, run: ogr sandbox allow {' '.join(denied)}", err=True)
    sys.exit(status if status >= 0 else 128 - status)


@sandbox.command("compile")
@click.argument("backend", type=click.Choice(list(_COMPILERS)))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to."
)
@policy_option
@json_option
def compile_policy(backend: str, out: Path, policy: str | None, as_json: bool) -> None:
    """Write a backend's files, and report how far it enforces each setting."""
    compiler = importlib.import_module(f"openguardrails_sandbox.{_COMPILERS[backend]}")
    files, report = compiler.compile_policy(policy_in_force(policy))
    try:
        for name, text in files.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).write_text(text, encoding="utf-8")
            if text.startswith("#!"):
                (out / name).chmod(0o755)
    except OSError as error:
        raise OGRError(f"{error.filename} can't be written: {error.strerror}") from None
    paths = [str(out / name) for name in files]
    if as_json:
        print_json({"backend": backend, "files": paths, "report": [row._asdict() for row in report]})
        return
    say(f"Wrote {', '.join(paths)}")
    for row in report:
        say(f"{row.status:<13}{row}")


@sandbox.command()
@click.argument("entries", metavar="HOST...", nargs=-1, required=True)
@policy_option
def allow(entries: tuple[str, ...], policy: str | None) -> None:
    """Let sandboxed commands reach each HOST, *.HOST or HOST:PORT, from the next command on."""
    from openguardrails_sandbox.allowlist import add_hosts

    for line in add_hosts(entries, policy):
        say(line)


@sandbox.command()
@click.argument("url")
@click.option("--token-env", metavar="NAME", help="The variable that holds OPA's bearer token.")
@policy_option
def publish(url: str, token_env: str | None, policy: str | None) -> None:
    """Load the egress policy into the OPA that runs at URL."""
    from openguardrails_sandbox.opa import Opa

    loaded = policy_in_force(policy)
    Opa(url, token_env=token_env).publish(loaded)
    say(f"data.ogr.egress.allow at {url} allows: {', '.join(loaded.sandbox.egress_allowlist) or 'no host'}")
