"""`python -m`: run one of the project's modules as the program."""

import re

from openguardrails.effects import scripts
from openguardrails.effects.languages.python import read_module
from openguardrails.effects.languages.python_process import PythonProcess
from openguardrails.effects.languages.python_values import Function, Module
from openguardrails.effects.project_code import Rank
from openguardrails.effects.shell.call import Call

_AFFIXES = re.compile(r"^_*(?:cmd_|do_|handle_|run_)?|_(?:cmd|command)$")


def run_module(call: Call, name: str, args: list[str]) -> None:
    process = PythonProcess(call, [name, *args], call.stdin, read_module)
    process.search_in(".")
    chain = process.find(name, Rank.CLOSE)
    if len(chain) != name.count(".") + 1:
        return
    main = process.submodule(chain[-1], "__main__", Rank.NAMED) or chain[-1]
    main.rank = Rank.NAMED
    process.load(main, "__main__")
    process.finish()
    for module in list(process.modules.values()):
        with scripts.within_limits(call.machine, module.path):
            for function in _commands(module, args):
                function.call([], {})
    process.finish()


def _commands(module: Module, args: list[str]) -> list[Function]:
    """The functions that a parser of arguments would call: those that are registered under a word given."""
    if module.scope is None:
        return []
    functions = {
        name: found for name, found in module.scope.definitions.items() if isinstance(found, Function)
    }
    commands = [function for function in functions.values() if "command" in function.decorators]
    if len(commands) == 1 and module.rank is Rank.NAMED and not args:
        return commands
    words = {word.replace("-", "_") for word in args}
    return [
        function
        for name, function in functions.items()
        if ("command" in function.decorators or name in module.scope.mentioned)
        and not words.isdisjoint((_AFFIXES.sub("", name), _given_name(function)))
    ]


def _given_name(function: Function) -> str:
    """As in `@app.command("reset-db")`."""
    names = getattr(function.decorators.get("command"), "args", [])
    return str(getattr(names[0], "value", "")).replace("-", "_") if names else ""
