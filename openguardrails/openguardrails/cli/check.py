"""`ogr check`: explain the verdict on a command, without running it."""

import json
import shlex
import sys

import click

from openguardrails import secrets
from openguardrails.agent import wording
from openguardrails.agent.trial_guard import trial_guard
from openguardrails.cli.common import json_option, policy_option, print_json, say
from openguardrails.contract.effects import Effect


# In `ogr check shutdown -h now`, the options are the judged command's.
@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("command", nargs=-1, required=True)
@click.option("--tool", help="Judge a call to this tool. COMMAND is then its arguments, as JSON.")
@click.option("--cwd", type=click.Path(exists=True, file_okay=False), help="The workspace.")
@policy_option
@json_option
def check(
    command: tuple[str, ...], tool: str | None, cwd: str | None, policy: str | None, as_json: bool
) -> None:
    """Explain the verdict on COMMAND, which is never run. "-" reads it from standard input."""
    if command in (("--help",), ("-h",)):
        click.echo(click.get_current_context().get_help())
        return
    text = sys.stdin.read() if command == ("-",) else command[0] if len(command) == 1 else shlex.join(command)
    try:
        arguments = json.loads(text) if tool else {"command": text}
    except ValueError as error:
        raise click.BadParameter(f"with --tool, give the arguments as JSON ({error})") from None
    session = trial_guard(policy).session("check", cwd=cwd)
    action = session.prepare(tool or "terminal", arguments)
    verdict, effects = action.verdict, action.effects
    if as_json:
        print_json(
            verdict.to_wire() | {"rules": verdict.rules, "effects": [_data(effect) for effect in effects]}
        )
    else:
        say(" ".join([f"{verdict.decision} ", *wording.as_sentences(verdict.reasons)]).rstrip())
        for line in list(dict.fromkeys(map(_line, effects)))[:50]:
            say(f"  {line}")
    sys.exit(int(verdict.stops))


def _data(effect: Effect) -> object:
    fields = effect._asdict() | {"argv": list(effect.argv), "origins": [o._asdict() for o in effect.origins]}
    shown = {name: value for name, value in fields.items() if value and name not in ("text", "git_steps")}
    return secrets.mask_data(shown)


def _line(effect: Effect) -> str:
    notes = [effect.place, "recursive" * effect.recursive, effect.host and f"on {effect.host}"]
    notes += [
        f"from {origin.kind} {origin.name}".strip() for origin in effect.origins if origin.kind != "output"
    ]
    subject = effect.target or effect.statement or effect.why or " ".join(effect.argv)
    listed = ", ".join(filter(None, notes))
    return secrets.mask(f"{effect.kind:<8} {subject[:200]}{f'  ({listed})' if listed else ''}")
