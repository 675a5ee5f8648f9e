"""The tasks in package.json, deno.json, composer.json and nx's project.json."""

import posixpath
import re
from fnmatch import fnmatchcase

import re2

from openguardrails._util.regex import compile_regex
from openguardrails.effects import scripts
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.shell.call import Call
from openguardrails.effects.tasks import workspaces
from openguardrails.effects.tasks.documents import Table, listed, parse_json, string, strings, table
from openguardrails.effects.tasks.running import Format, Goal, Step, Task, with_args

_NX_SLOT = re.compile(r"\{(projectRoot|workspaceRoot|projectName|args[^{}]*)\}")


def with_hooks(goal: Goal) -> list[Goal]:
    """A script of package.json, between those that run before and after it."""
    return [Goal(f"pre{goal.name}"), goal, Goal(f"post{goal.name}")]


def _package_script(call: Call, package: Table, goal: Goal) -> Task | None:
    named = table(package, "scripts")
    if goal.name in named:
        return Task([with_args(code, goal) for code in strings(named[goal.name])])
    if "*" in goal.name or goal.name.startswith("/"):
        selected = (goal._replace(name=name) for name in named if _selects(goal.name, name))
        return Task([step for script in selected for step in with_hooks(script)])
    if goal.name == "restart":
        return Task([*with_hooks(Goal("stop")), *with_hooks(Goal("start"))])
    if goal.name == "start" and scripts.existing(call.machine, "server.js"):
        return Task(["node server.js"])
    return None


def _selects(pattern: str, name: str) -> bool:
    """By a glob, or by pnpm's `/regex/`."""
    if not pattern.startswith("/"):
        return fnmatchcase(name, pattern)
    try:
        return bool(compile_regex(pattern.strip("/")).search(name.encode()))
    except re2.error:  # a regex that only JavaScript reads may select any
        return True


def _deno_task(call: Call, config: Table, goal: Goal) -> Task | None:
    named = table(config, "tasks")
    if "*" in goal.name and goal.name not in named:
        return Task([goal._replace(name=name) for name in named if fnmatchcase(name, goal.name)])
    if goal.name not in named:
        return None
    task = table(named[goal.name]) or {"command": named[goal.name]}
    commands = [with_args(code, goal) for code in strings(task.get("command"))]
    return Task([*map(Goal, strings(task.get("dependencies"))), *commands])


def _composer_script(call: Call, package: Table, goal: Goal) -> Task | None:
    aliases = table(package, "scripts-aliases")
    name = next((name for name in aliases if goal.name in strings(aliases[name])), goal.name)
    if name not in table(package, "scripts"):
        return None
    steps: list[Step] = []
    variables: dict[str, str] = {}
    for line in strings(package["scripts"][name]):
        first, _, rest = line.partition(" ")
        if first == "@putenv":
            variables.update([rest.partition("=")[::2]])
        elif first.startswith("@") and first not in ("@php", "@composer"):
            steps.append(Goal(first[1:], (*rest.split(), *goal.args)))
        elif "::" not in first:  # which would be a PHP method
            steps.append(with_args(line.removeprefix("@"), goal))
    return Task(steps, variables=variables)


def _nx_target(call: Call, project: Table, goal: Goal) -> Task | None:
    targets = table(project, "targets") or table(project, "nx", "targets")
    name, configuration = goal.name, ""
    if name not in targets:
        name, _, configuration = name.rpartition(":")
    if not (target := table(targets, name)):
        return None
    configuration = configuration or string(target.get("defaultConfiguration"))
    options = table(target, "options") | table(target, "configurations", configuration)
    root = workspaces.around(call.machine).root
    slots = {"projectRoot": posixpath.relpath(call.machine.cwd, root), "workspaceRoot": root}

    def filled(text: str) -> str:
        return _NX_SLOT.sub(lambda slot: slots.get(slot[1], UNKNOWN), text)

    given = [target.get("command"), options.get("command"), *listed(options.get("commands"))]
    commands = [string(table(command).get("command", command)) for command in given]
    steps: list[Step] = [*map(Goal, nx_needs(target))]
    steps += [with_args(filled(command), goal) for command in commands if command]
    steps += [
        f"npm --prefix {slots['projectRoot']} run {script}" for script in strings(options.get("script"))
    ]
    return Task(steps, posixpath.join(root, filled(string(options.get("cwd")))))


def nx_needs(target: Table) -> list[str]:
    return [string(table(need).get("target", need)) for need in listed(target.get("dependsOn"))]


PACKAGE = Format(("package.json",), parse_json, _package_script)
DENO = Format(("deno.json", "deno.jsonc"), parse_json, _deno_task)
COMPOSER = Format(("composer.json",), parse_json, _composer_script)
NX = Format(("project.json", "package.json"), parse_json, _nx_target)
