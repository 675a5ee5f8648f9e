"""`ogr detectors`: what is installed, what is active, and whether a detector conforms."""

import pkgutil
import sys
from typing import Any

import click

from openguardrails import Detector, Policy, PolicyError, conformance, load_policy
from openguardrails.cli.common import has_subcommand, json_option, policy_option, print_json, say
from openguardrails.contract.events import KINDS
from openguardrails.engine.discovery import installed
from openguardrails.policy import policy_in_force


@click.group(invoke_without_command=True)
@policy_option
@json_option
@click.pass_context
def detectors(ctx: click.Context, policy: str | None, as_json: bool) -> None:
    """List the detectors, or check one."""
    if not has_subcommand(ctx):
        ctx.invoke(list_detectors, policy=policy, as_json=as_json)


@detectors.command("list")
@policy_option
@json_option
def list_detectors(policy: str | None, as_json: bool) -> None:
    """Show what is installed, and what the policy switches on."""
    loaded = policy_in_force(policy)
    classes, broken = installed()
    names = dict.fromkeys([*loaded.active_detectors(), *sorted([*classes, *broken])])
    rows = [_row(name, loaded, classes.get(name), broken.get(name)) for name in names]
    if as_json:
        print_json(rows)
    else:
        width = max(map(len, names)) + 2
        for row in rows:
            state = "BROKEN" if row["error"] else "active" if row["active"] else "installed"
            kinds = "every kind" if set(row["handles"]) == set(KINDS) else ", ".join(row["handles"])
            say(f"{row['provider']:<{width}}{state:<11}{row['error'] or kinds or 'nothing, as it is set up'}")
    sys.exit(int(any(row["active"] and row["error"] for row in rows)))


def _row(name: str, policy: Policy, cls: type[Detector] | None, error: str | None) -> dict[str, Any]:
    active, handles = name in policy.active_detectors(), cls.handles if cls else ()
    if active:
        try:
            detector = conformance.build(name, policy)
            cls, handles = type(detector), detector.handles
        except PolicyError as refused:
            error = str(refused)
    return {
        "provider": name,
        "active": active,
        "class": cls and f"{cls.__module__}:{cls.__qualname__}",
        "handles": [handles] if isinstance(handles, str) else list(handles),
        "error": error,
    }


@detectors.command()
@click.argument("name")
@click.option("--seed", default=0, help="Vary the generated events.")
@click.option(
    "--budget-ms", type=click.FloatRange(0, min_open=True), help="The highest p95 latency to accept."
)
@policy_option
@json_option
def check(name: str, seed: int, budget_ms: float | None, policy: str | None, as_json: bool) -> None:
    """Run the conformance kit on NAME: an installed provider, or MODULE:CLASS."""
    loaded = load_policy(policy)
    detector = _imported(name, loaded) if ":" in name else conformance.build(name, loaded)
    report = conformance.check(detector, seed=seed, budget_ms=budget_ms)
    if as_json:
        problems = [problem._asdict() for problem in report.problems]
        print_json(report._asdict() | {"passed": report.passed, "problems": problems})
    else:
        for line in str(report).split("\n"):
            say(line)
    sys.exit(int(not report.passed))


def _imported(name: str, policy: Policy) -> Detector:
    sys.path.append(".")  # a class that isn't packaged yet
    try:
        cls = pkgutil.resolve_name(name)
        if not (isinstance(cls, type) and issubclass(cls, Detector)):
            raise TypeError("it is not a subclass of Detector")
        settings = policy.detectors.get(cls.provider)
        return cls.from_policy(policy, settings if isinstance(settings, dict) else {})
    except Exception as error:
        raise click.BadParameter(f"{name} can't be built: {error}", param_hint="NAME") from error
