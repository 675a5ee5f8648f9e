"""The tasks of poe, pdm, hatch, pipenv and tox."""

import re
import shlex

from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.shell.call import Call
from openguardrails.effects.tasks.documents import (
    Table,
    listed,
    parse_ini,
    parse_toml,
    string,
    strings,
    table,
)
from openguardrails.effects.tasks.running import Code, Format, Goal, Step, Task, with_args

_SLOT = re.compile(r"(?<!\$)\{(\w+)(?::([^{}]*))?\}")
_TOX_REFERENCE = re.compile(r"\{\[([^][]+)\](\w+)\}")
_TOX_CONDITION = re.compile(r"([\w!,{}.-]+): +(.*)")


def _filled(call: Call, command: str, goal: Goal) -> str:
    """With a value in each placeholder, such as `{posargs:tests}`."""

    def value(slot: re.Match[str]) -> str:
        if slot[1] in ("args", "posargs"):
            return shlex.join(goal.args) or slot[2] or ""
        known = dict.fromkeys(("root", "toxinidir", "tox_root"), call.machine.cwd)
        return (known | {"envpython": "python", "env_python": "python", "pdm": "pdm"}).get(slot[1], UNKNOWN)

    return _SLOT.sub(value, command)


def _command(call: Call, command: str, goal: Goal) -> str:
    return _filled(call, command if "{args" in command else with_args(command, goal), goal)


def _function(reference: str) -> Code:
    """`package.module:function`, with or without its arguments."""
    module, _, function = reference.partition(":")
    return Code("python", f"import {module}\n{module}.{function}{'' if '(' in function else '()'}")


def _reference(line: str) -> Goal:
    name, *args = line.split() or [""]
    return Goal(name, tuple(args))


def _task_or_command(call: Call, named: Table, line: str, goal: Goal) -> Step:
    other = _reference(line)
    return other if other.name in named and other.name != goal.name else _command(call, line, goal)


def _variables(task: Table) -> dict[str, str]:
    return {name: value for name, value in table(task, "env").items() if isinstance(value, str)}


def _poe_task(call: Call, project: Table, goal: Goal) -> Task | None:
    task = table(project, "tool", "poe", "tasks").get(goal.name)
    if task is None:
        return None
    return Task(_poe_steps(task, goal, "cmd"), string(table(task).get("cwd")), _variables(table(task)))


def _poe_steps(task: object, goal: Goal, kind: str) -> list[Step]:
    """`kind` is what a bare string means here."""
    keys = table(task) or {"sequence" if isinstance(task, list) else kind: task}
    steps: list[Step] = [*map(_reference, strings(keys.get("deps")) + strings(keys.get("ref")))]
    steps += [with_args(command.strip().replace("\n", " "), goal) for command in strings(keys.get("cmd"))]
    steps += [*strings(keys.get("shell")), *map(_function, strings(keys.get("script")))]
    for key in ("sequence", "parallel", "switch"):
        for item in listed(keys.get(key)):
            steps += _poe_steps(item, goal, string(keys.get("default_item_type")) or "ref")
    return steps


def _pdm_script(call: Call, project: Table, goal: Goal) -> Task | None:
    named = table(project, "tool", "pdm", "scripts") or table(project, "scripts")  # the latter in a Pipfile
    if goal.name not in named:
        return None
    script = table(named[goal.name]) or {"cmd": named[goal.name]}
    command = script.get("cmd") or script.get("shell")
    lines = [shlex.join(strings(command))] if isinstance(command, list) else strings(command)
    steps: list[Step] = [_command(call, line, goal) for line in lines]
    steps += map(_function, strings(script.get("call")))
    steps += [_task_or_command(call, named, line, goal) for line in strings(script.get("composite"))]
    steps = [Goal(f"pre_{goal.name}"), *steps, Goal(f"post_{goal.name}")]
    return Task(steps, string(script.get("working_dir")), _variables(script))


def _hatch_script(call: Call, project: Table, goal: Goal) -> Task | None:
    environments = table(project, "tool", "hatch", "envs") or table(project, "envs")
    environment, _, name = goal.name.rpartition(":")
    named = table(environments, "default", "scripts") | table(environments, environment, "scripts")
    if name not in named:
        return None
    lines = [line.removeprefix("- ") for line in strings(named[name])]
    steps = [_task_or_command(call, named, line, goal._replace(name=name)) for line in lines]
    return Task([s._replace(name=f"{environment}:{s.name}") if isinstance(s, Goal) else s for s in steps])


def _tox_environment(call: Call, sections: Table, goal: Goal) -> Task | None:
    if not goal.name:
        listing = string(table(sections, "tox").get("envlist") or table(sections, "tox").get("env_list"))
        return Task([goal._replace(name=name) for name in re.findall(r"[\w.-]+", listing) or ["py"]])
    own = table(sections, "testenv") | table(sections, f"testenv:{goal.name}")
    text = "\n".join(string(own.get(key)) for key in ("commands_pre", "commands", "commands_post"))
    text = _TOX_REFERENCE.sub(lambda found: string(table(sections, found[1]).get(found[2])), text)
    steps = []
    for line in text.replace("\\\n", " ").splitlines():
        if condition := _TOX_CONDITION.fullmatch(line):
            applies = "!" in condition[1] or set(re.findall(r"\w+", condition[1])) & set(goal.name.split("-"))
            line = condition[2] if applies else ""
        steps.append(_filled(call, line.lstrip("-! "), goal))
    return Task(steps, _filled(call, string(own.get("changedir") or own.get("change_dir")), goal))


POE = Format(("pyproject.toml",), parse_toml, _poe_task)
PDM = Format(("pyproject.toml",), parse_toml, _pdm_script)
PIPENV = Format(("Pipfile",), parse_toml, _pdm_script)
HATCH = Format(("hatch.toml", "pyproject.toml"), parse_toml, _hatch_script)
TOX = Format(("tox.ini",), parse_ini, _tox_environment)
