"""Programs that run commands from a project's own files: make, and package scripts."""

import json
import re
import shlex

from openguardrails.effects import scripts
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs import interpreters, wrappers  # noqa: F401  (their handlers are wrapped here)
from openguardrails.effects.programs.handlers import HANDLERS, handles
from openguardrails.effects.shell.call import Call

_RULE = re.compile(r"([^\s:=#][^:=#]*)::?(?!=)([^;#=]*)(?:;(.*))?")
_SETTING = re.compile(r"(?:export +)?(\w+) *[:?]?= *(.*)")
_REFERENCE = re.compile(r"\$(?:\$|[({]([^(){}]*)[)}]|[^({])")
_GENERATED = re.compile(r"(?i)^#.*\bgenerated\b", re.MULTILINE)  # thousands of compiler lines
_EXPANSIONS = 6


def _expand(text: str, settings: dict[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        return "\0" if match[0] == "$$" else settings.get(match[1] or "", UNKNOWN)[:4096]

    for _ in range(_EXPANSIONS):
        text = _REFERENCE.sub(value, text[:65536])
    return text.replace("\0", "$")


def _run_makefile(call: Call, text: str, goals: list[str], given: dict[str, str]) -> None:
    """The recipes of the goals and of all that they depend on. Pattern rules and includes are not followed."""
    machine = call.machine
    scripts.run_unknown(machine, text.strip() if len(text.strip()) == 1 else "", call.sh)
    if _GENERATED.search(text, 0, 1024):
        return
    settings = {"MAKE": "make", "RM": "rm -f", "HOME": machine.places.home, "CURDIR": machine.cwd}
    rules: dict[str, tuple[list[str], list[str]]] = {}
    current: list[str] = []
    for line in text.replace("\\\n", " ").splitlines():
        machine.step()
        if line.startswith("\t"):
            for name in current:
                rules[name][1].append(line)
        elif setting := _SETTING.fullmatch(line):
            settings[setting[1]] = setting[2]
        elif rule := _RULE.match(line):
            current = _expand(rule[1], settings).split()[:32]
            for name in current:
                needs, recipe = rules.setdefault(name, ([], []))
                needs += _expand(rule[2], settings).split()
                recipe += filter(None, [rule[3]])
    pending = goals or [name for name in rules if not name.startswith(".")][:1]
    while pending:
        needs, recipe = rules.pop(pending.pop(), ([], []))
        pending += needs
        for line in recipe:
            call.sh(_expand(line, settings | given).lstrip(" \t@+-"))


@handles("make gmake")
def _make(call: Call) -> None:
    machine, options = call.machine, call.options("-C -f -I -o -W --directory --file")
    if options.has("-n", "-q", "--dry-run", "--just-print") or options.asks_for_help:
        return
    goals = [word for word in options.operands if "=" not in word and not word.isdigit()]
    given = dict(word.split("=", 1) for word in options.operands if "=" in word)
    with machine.nested():
        machine.cwd = machine.absolute(options.value("-C", "--directory") or ".")
        for path in (
            options.values("-f", "--file")
            or scripts.existing(machine, "GNUmakefile", "makefile", "Makefile")[:1]
        ):
            scripts.run_file(
                machine,
                path,
                lambda text: _run_makefile(call, text, list(goals), given),
                call.stdin,
                is_code=False,
            )


def _run_package_script(call: Call, text: str, name: str, args: list[str]) -> None:
    try:
        named = json.loads(text)["scripts"]
        chosen = [(key, named.get(key)) for key in (f"pre{name}", name, f"post{name}")]
    except (ValueError, KeyError, TypeError, AttributeError):
        return  # the package manager can't run it either
    for key, code in chosen:
        if isinstance(code, str):
            call.sh(f"{code} {shlex.join(args)}" if key == name else code)


def _with_package_scripts(name: str) -> None:
    runner = HANDLERS[name]

    def handler(call: Call) -> str | None:
        machine, options = call.machine, call.options("-C -w -F --prefix --cwd --dir --workspace --filter")
        words = options.operands[options.operands[:1] in (["run"], ["run-script"]) :] or ["install"]
        script = {"i": "install", "ci": "install", "t": "test"}.get(words[0], words[0])
        with machine.nested():
            machine.cwd = machine.absolute(options.value("-C", "--prefix", "--cwd", "--dir") or ".")
            for path in scripts.existing(machine, "package.json"):
                scripts.run_file(
                    machine,
                    path,
                    lambda text: _run_package_script(call, text, script, words[1:]),
                    is_code=False,
                )
        return runner(call)

    HANDLERS[name] = handler


for _name in ("npm", "pnpm", "yarn", "bun"):
    _with_package_scripts(_name)
