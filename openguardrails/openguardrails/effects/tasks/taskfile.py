"""The tasks in a Taskfile. A goal's arguments are settings such as `NAME=value`."""

import re
from fnmatch import fnmatchcase

from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.shell.call import Call
from openguardrails.effects.tasks.documents import Table, listed, parse_yaml, string, strings, table
from openguardrails.effects.tasks.running import Format, Goal, Step, Task

_TEMPLATE = re.compile(r"\{\{-?((?:[^{}]|\}(?!\}))*?)-?\}\}")
_VARIABLE = re.compile(r'\.(\w+)(?: *\| *default +"([^"]*)")?')
_CONTROL = re.compile(r"(?:if|else|end|range|with)\b|/\*")


def _filled(call: Call, text: str, variables: dict[str, str]) -> str:
    """Both sides of a condition are kept."""

    def value(template: re.Match[str]) -> str:
        inside = template[1].strip()
        if not (variable := _VARIABLE.fullmatch(inside)):
            return " " if _CONTROL.match(inside) else UNKNOWN
        known = variables.get(variable[1]) or "".join(call.shell.lookup(variable[1]) or []) or variable[2]
        call.machine.step(len(known or ""))
        return known or ("" if variable[1] == "CLI_ARGS" else UNKNOWN)

    return _TEMPLATE.sub(value, text)


def _define(call: Call, definitions: Table, variables: dict[str, str]) -> dict[str, str]:
    variables = dict(variables)
    for name, value in definitions.items():
        if command := string(table(value).get("sh")):
            variables[name] = call.sh(_filled(call, command, variables)).strip() or UNKNOWN
        else:
            variables[name] = _filled(call, value, variables) if isinstance(value, str) else UNKNOWN
    return variables


def _find(tasks: Table, name: str) -> object:
    others = (
        task
        for key, task in tasks.items()
        if name in strings(table(task).get("aliases")) or ("*" in str(key) and fnmatchcase(name, key))
    )
    return tasks[name] if name in tasks else next(others, None)


def _included(taskfile: Table, goal: Goal) -> Task | None:
    namespace, _, rest = goal.name.partition(":")
    steps = []
    for name, include in table(taskfile, "includes").items():
        keys = table(include) or {"taskfile": include}
        if keys.get("flatten") or namespace in (name, *strings(keys.get("aliases"))):
            steps.append(
                Goal(goal.name if keys.get("flatten") else rest, goal.args, string(keys.get("taskfile")))
            )
    return Task(steps) if steps else None


def _task(call: Call, taskfile: Table, goal: Goal) -> Task | None:
    found = _find(table(taskfile, "tasks"), goal.name or "default")
    if found is None:
        return _included(taskfile, goal)
    task = table(found) or {"cmds": found}
    given = dict(arg.partition("=")[::2] for arg in goal.args)
    variables = dict.fromkeys(("ROOT_DIR", "TASKFILE_DIR"), call.machine.cwd) | given
    variables = _define(call, table(task, "vars"), _define(call, table(taskfile, "vars"), variables) | given)

    def step_of(item: object, key: str) -> Step:
        """`key` is what a bare string means here."""
        keys = table(item, "defer") or table(item) or {key: item}
        if name := string(keys.get("task")):
            passed = given | _define(call, table(keys, "vars"), variables) if "vars" in keys else given
            return Goal(
                _filled(call, name, variables).lstrip(":"), tuple(f"{k}={v}" for k, v in passed.items())
            )
        return _filled(call, string(keys.get("cmd") or keys.get("sh") or keys.get("defer")), variables)

    steps = [step_of(item, "task") for item in listed(task.get("deps"))]
    for key in ("preconditions", "status", "cmd", "cmds"):
        steps += [step_of(item, "cmd") for item in listed(task.get(key))]
    settings = table(taskfile, "env") | table(task, "env")
    environment = {
        name: value for name, value in _define(call, settings, variables).items() if name in settings
    }
    return Task(steps, _filled(call, string(task.get("dir")), variables), environment)


_NAMES = tuple(f"{a}askfile{b}.{c}" for b in ("", ".dist") for c in ("yml", "yaml") for a in "Tt")
TASKFILE = Format(_NAMES, parse_yaml, _task)
