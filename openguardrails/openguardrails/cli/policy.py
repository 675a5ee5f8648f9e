"""`ogr policy` and `ogr init`."""

import json
import sys
from pathlib import Path

import click

from openguardrails import OGRError, Policy
from openguardrails.agent.trial_guard import trial_guard
from openguardrails.audit import read_records
from openguardrails.cli.common import json_option, policy_option, print_json, say
from openguardrails.contract import environment
from openguardrails.contract.verdicts import MACHINE
from openguardrails.oversight.layers import Setting, disputed_settings
from openguardrails.oversight.policy_checks import warnings_about
from openguardrails.policy import policy_in_force
from openguardrails.policy.machine import tuning_of
from openguardrails_policies import PRESETS, SCHEMA

_file_argument = click.argument("file", required=False)


@click.group()
def policy() -> None:
    """Validate, print and test a policy."""


def _disputed(in_force: Policy) -> list[Setting]:
    from openguardrails_detectors.builtin_rules import RULES

    return disputed_settings(in_force, {name: rule.decision for name, rule in RULES.items()})


@policy.command("check")
@_file_argument
@policy_option
@json_option
def check_policy(file: str | None, policy: str | None, as_json: bool) -> None:
    """Validate a policy and the detectors that it switches on."""
    runtime = trial_guard(file or policy).runtime
    providers = [detector.provider for detector in runtime.detectors]
    warnings = warnings_about(runtime.policy, _disputed(runtime.policy))
    origin = runtime.policy.user.origin
    if as_json:
        print_json({"valid": True, "policy": origin, "detectors": providers, "warnings": warnings})
        return
    say(f"{origin} is valid. Detectors: {', '.join(providers)}")
    for warning in warnings:
        say(f"warning: {warning}")


@policy.command()
@_file_argument
@policy_option
@json_option
def show(file: str | None, policy: str | None, as_json: bool) -> None:
    """Print the policy, merged over what it extends. If the machine has one too, print both and which decides."""
    guard = trial_guard(file or policy)
    in_force = guard.policy
    if in_force.machine is None:
        print_json(in_force.to_json())
        return
    layers = {MACHINE: (in_force.machine, in_force.machine), "user": (guard.own_policy, in_force.user)}
    print_json(
        {"decided": [setting._asdict() for setting in _disputed(in_force)]}
        | {
            name: {"file": own.origin, "hash": own.digest(), "policy": merged.to_json()}
            for name, (own, merged) in layers.items()
        }
    )


@policy.command()
def schema() -> None:
    """Print the JSON Schema of a policy file."""
    print_json(Policy.model_json_schema() | {"$schema": "https://json-schema.org/draft/2020-12/schema"})


@policy.command()
@policy_option
@json_option
def rules(policy: str | None, as_json: bool) -> None:
    """List the built-in rules, as the policy tunes them."""
    from openguardrails_detectors.builtin_rules import RULES

    in_force, rows = policy_in_force(policy), []
    for name, rule in RULES.items():
        decision, layer = tuning_of(in_force, name, rule.decision)
        rows.append(
            {"id": name, "decision": decision, "layer": layer, "category": rule.category, "does": rule.does}
        )
    if as_json:
        print_json(rows)
        return
    for row in rows:
        layer = f"{row['layer']:<9}" if in_force.machine else ""
        say(f"{row['id']:<21}{row['decision']:<18}{layer}{row['does']}")


@policy.command("test")
@_file_argument
@click.option("--session", help="Also check this recorded session.")
@click.option("--called", multiple=True, metavar="TOOL", help="The session called this tool.")
@click.option("--not-called", multiple=True, metavar="TOOL", help="The session never called this tool.")
@click.option("--max-model-calls", type=click.IntRange(0), help="The session made at most this many.")
@policy_option
@json_option
def test_policy(
    file: str | None,
    session: str | None,
    called: tuple[str, ...],
    not_called: tuple[str, ...],
    max_model_calls: int | None,
    policy: str | None,
    as_json: bool,
) -> None:
    """Run the examples that the policy's rules and programs carry, and check a recorded session."""
    from openguardrails.oversight.expectations import check_examples, check_session

    if session is None and (called or not_called or max_model_calls is not None):
        raise click.UsageError("name the session to check with --session")
    results = check_examples(trial_guard(file or policy).policy.user)
    if session is not None:
        results += check_session(
            read_records(environment.audit_log()), session, called, not_called, max_model_calls
        )
    failed = [result for result in results if not result.passed]
    if as_json:
        print_json([result._asdict() for result in results])
    else:
        for result in failed:
            say(f"FAILED  {result.expectation}")
        say(f"{len(results) - len(failed)} passed, {len(failed)} failed")
    sys.exit(int(bool(failed)))


@click.command()
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--extends", default="default", type=click.Choice(list(PRESETS)), help="The preset to start from."
)
def init(file: Path | None, extends: str) -> None:
    """Write a starter policy, by default where the guard looks for one."""
    from openguardrails_sandbox.starter import starter_block

    own = environment.home() / "policy.json"
    path = file or own
    starter = {
        "$schema": SCHEMA.as_uri(),
        "version": 1,
        "extends": extends,
        "config_rules": {"command_rules": [], "builtin_rules": {}, "allow": []},
        "sandbox": starter_block(extends),
    }
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("x") as out:
            out.write(json.dumps(starter, indent=2) + "\n")
    except FileExistsError:
        raise OGRError(f"{path} already exists, and was left as it is") from None
    except OSError as error:
        raise OGRError(f"{path} can't be written: {error.strerror}") from None
    in_use = path.absolute() == own and not environment.policy()
    say(
        f"Wrote {path}. {'The guard now uses it.' if in_use else f'To use it, set OGR_POLICY={path.absolute()}'}"
    )
