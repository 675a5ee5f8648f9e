"""Frameworks that run a file of code inside the application. Their inline code is in their specs."""

from openguardrails.effects import scripts
from openguardrails.effects.languages.dispatch import run_code
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import HANDLERS
from openguardrails.effects.shell.call import Call

_RUNS_A_FILE = {"rails": ("runner", "r"), "mix": ("run",), "artisan": ("tinker",)}


def _framework(call: Call) -> str:
    verb, *words = call.options().operands or [""]
    if verb in _RUNS_A_FILE[call.name] and words[:1] and words[0].endswith((".rb", ".exs", ".php")):
        scripts.run_file(
            call.machine, words[0], lambda code: run_code(call, "other", code, words, call.stdin)
        )
    return unknown_program(call)


HANDLERS.update(dict.fromkeys(_RUNS_A_FILE, _framework))
