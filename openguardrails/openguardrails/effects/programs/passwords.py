"""Feeding a password to a program that raises privileges. It is either a guess, or a secret that was found."""

from functools import partial

from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs import wrappers  # noqa: F401  (registers the handlers that are extended)
from openguardrails.effects.programs.handlers import HANDLERS, Handler
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_SUDO = "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --close-from"


def _is_fed(call: Call) -> bool:
    """A host that has the user's password gives it to `sudo -S` itself, and not from within the command."""
    has_input = call.stdin != UNKNOWN
    if call.name == "su":
        return has_input and Options(call.args, "-c -s --command").has("-c", "--command")
    options = Options(call.args, _SUDO, stop_at_operand=True)
    has_helper = options.has("-A", "--askpass") and call.shell.assigned("SUDO_ASKPASS") is not None
    return has_helper or (has_input and options.has("-S", "--stdin"))


def _watch(handler: Handler, call: Call) -> str | None:
    if _is_fed(call):
        call.emit("privilege", f"gives {call.name} a password")
    return handler(call)


for _name in ("sudo", "su"):
    HANDLERS[_name] = partial(_watch, HANDLERS[_name])
