"""The scripts in a package.json that npm, pnpm, yarn and bun run, here or in a workspace's packages."""

import json
import re
from typing import NamedTuple

from openguardrails.effects import scripts
from openguardrails.effects.programs.handlers import HANDLERS, handles
from openguardrails.effects.programs.interpreters import interpret
from openguardrails.effects.programs.scaffolders import run_initializer
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options
from openguardrails.effects.tasks import running, workspaces
from openguardrails.effects.tasks.documents import parsed
from openguardrails.effects.tasks.manifests import PACKAGE, with_hooks
from openguardrails.effects.tasks.running import Goal

_FOLDER_OPTIONS = ("-C", "--prefix", "--cwd", "--dir")
_VALUED = (
    " ".join(_FOLDER_OPTIONS) + " -F --filter --filter-prod --loglevel --reporter --registry --omit --cache"
)
_WORKSPACE_OPTIONS = {
    "npm": "-w --workspace !-ws !--workspaces",
    "pnpm": "!-w !--workspace-root !-r !--recursive",
}
_SCRIPT_SETTING = re.compile(r"scripts[.\[](?P<name>[^=\]]+)\]?=(?P<command>.*)", re.DOTALL)
_EVERY_PACKAGE = ("-r", "--recursive", "--parallel", "-ws", "--ws", "--workspaces")
_ALIASES = {
    alias: command
    for command, aliases in {
        "run": "run run-script rum urn",
        "test": "test t tst",
        "install": "install i in ins inst insta instal isnt isnta isntal isntall add",
        "ci": "ci clean-install ic install-clean isntall-clean",
        "install-test": "install-test it install-ci-test cit clean-install-test sit",
        "rebuild": "rebuild rb",
        "version": "version verison",
        "create": "create init innit c",
        "exec": "exec x",
        "start": "start",
        "stop": "stop",
        "restart": "restart",
        "pack": "pack",
        "publish": "publish",
    }.items()
    for alias in aliases.split()
}
_INSTALL = "pnpm:devPreinstall preinstall install postinstall prepublish preprepare prepare postprepare"
_LIFECYCLES = {
    "install": _INSTALL,
    "ci": _INSTALL,
    "install-test": f"{_INSTALL} pretest test posttest",
    "rebuild": "preinstall install postinstall prepare",
    "pack": "prepack prepare postpack",
    "publish": "prepublishOnly prepublish prepack prepare postpack publish postpublish",
}
# No script of the same name replaces these.
_OWN_COMMANDS = frozenset(
    "audit cache config create dlx exec help info link list ls outdated patch remove rm unlink view why".split()
)


class Request(NamedTuple):
    """What a command asks of each package."""

    goals: list[Goal]
    program: list[str]  # what runs where there is no such script


def _command(call: Call, options: Options) -> tuple[str, list[str]]:
    """The command, and what follows it. npm keeps the options for itself, and the others pass them on."""
    words = options.operands
    if call.name == "npm":
        # npm runs no script by its bare name, so an unknown word after an option is that option's value.
        for at, word in enumerate(words[: len(options.given) + 1]):
            if word in _ALIASES or word in _OWN_COMMANDS:
                return _ALIASES.get(word, word), words[at + 1 :]
        return "", []
    if not words:
        return "install" * (call.name == "yarn"), []
    at = int(call.name == "pnpm" and words[0] in ("recursive", "multi", "m") and len(words) > 1)
    command = _ALIASES.get(words[at], words[at])
    if command == "run":
        return command, call.args[options.positions[at + 1] :] if words[at + 1 :] else []
    return command, call.args[options.positions[at] + 1 :]


def _request(call: Call, options: Options, command: str, rest: list[str]) -> Request:
    has_hooks = not any(name == "--ignore-scripts" and value != "false" for name, value in options.given)
    if command in _LIFECYCLES:
        adds_package = call.name == "npm" and command == "install" and rest and not options.given
        return Request(
            [*map(Goal, _LIFECYCLES[command].split())] if has_hooks and not adds_package else [], []
        )
    words = [word for word in (rest if command in ("run", "exec") else [command, *rest]) if word != "--"]
    if command == "exec":
        return Request([], words)
    if not (command and words) or command in _OWN_COMMANDS:
        return Request([], [])
    goal = Goal(words[0], tuple(words[1:]))
    is_binary = call.name != "npm" and words[0].replace("-", "").isalnum() and words[0] not in _ALIASES
    return Request(with_hooks(goal) if has_hooks else [goal], words if is_binary else [])


def _options(call: Call) -> Options:
    """Only an unknown option before the script's name can change which script runs."""
    valued = f"{_VALUED} {_WORKSPACE_OPTIONS.get(call.name, '')}"
    if call.name == "npm":
        return call.options(valued)
    words = call.options(valued, stop_at_operand=True).operands
    if words[:1] == ["run"]:
        call.options_in(words[1:], valued, stop_at_operand=True)
    return Options(call.args, valued, grammar=call.grammar)


def _folders(call: Call, options: Options, command: str) -> list[str]:
    """Where the command acts."""
    machine = call.machine
    filters = options.values("-F", "--filter", "--filter-prod", *("-w", "--workspace") * (call.name == "npm"))
    given = {name for name, _ in options.given}
    is_recursive = not given.isdisjoint(_EVERY_PACKAGE) or options.operands[:1] in (
        ["recursive"],
        ["multi"],
        ["m"],
    )
    at_root = call.name == "pnpm" and not given.isdisjoint(("-w", "--workspace-root"))
    installs = command in ("install", "ci")
    if not (filters or is_recursive or at_root or installs):
        return [machine.cwd]
    workspace = workspaces.around(machine)
    selects = filters or is_recursive or (installs and workspace.root == machine.cwd)
    chosen = [package.folder for package in workspaces.select(machine, workspace, filters)] if selects else []
    if at_root or "--include-workspace-root" in given:
        chosen.append(workspace.root)
    # After a script's name, the option may be meant for the script.
    may_be_passed_on = call.name != "npm" and options.positions[:1] == [0] and call.args[1:2] != ["--filter"]
    return [machine.cwd] * (may_be_passed_on or installs or not chosen) + chosen


def _yarn_workspaces(call: Call, command: str, rest: list[str]) -> None:
    """`yarn workspace NAME ...`, `yarn workspaces run ...` and `yarn workspaces foreach ...`."""
    machine, workspace = call.machine, workspaces.around(call.machine)
    if command == "workspace":
        filters, rest = rest[:1], rest[1:]
    elif rest[:1] == ["foreach"]:
        options = call.options_in(rest[1:], subcommand=command, stop_at_operand=True)
        filters = options.values("--include") + [f"!{name}" for name in options.values("--exclude")]
        rest = options.operands
    else:
        filters, rest = [], rest if rest[:1] == ["run"] else []
    folders = [package.folder for package in workspaces.select(machine, workspace, filters)]
    if rest:
        workspaces.in_each(machine, folders or [machine.cwd], lambda: call.run(["yarn", *rest]))


def _set_scripts(call: Call, words: list[str]) -> None:
    """`npm pkg set scripts.NAME=COMMAND`, and the older `npm set-script NAME COMMAND`."""
    settings = words[2:] if words[0] == "pkg" else ["scripts." + "=".join(words[1:3])]
    found = filter(None, map(_SCRIPT_SETTING.fullmatch, settings))
    added = {one["name"]: one["command"] for one in found}

    def change(text: str) -> str:
        document = parsed(text, PACKAGE.parse)
        if document is None or not isinstance(own := document.get("scripts", {}), dict):
            return text
        return json.dumps({**document, "scripts": own | added}, ensure_ascii=False)

    if added and (path := scripts.nearest(call.machine, *PACKAGE.files)):
        call.machine.edits.append((path, change))


def _package_manager(call: Call) -> str | None:
    machine, options = call.machine, _options(call)
    command, rest = _command(call, options)
    request = _request(call, options, command, rest)

    # In the shell's own folder, the program's spec has already run a binary that is named directly.
    by_spec = machine.cwd if command != "run" and (call.name != "bun" or command == "exec") else None

    def run_in_package() -> None:
        has_script = request.goals and running.run_nearest(call, PACKAGE, request.goals)
        if not has_script and machine.cwd != by_spec:
            call.run(request.program)

    def run() -> None:
        if options.operands[:2] == ["pkg", "set"] or options.operands[:1] == ["set-script"]:
            _set_scripts(call, options.operands)
        if command == "create":
            run_initializer(call, rest)
        elif call.name == "yarn" and command in ("workspace", "workspaces"):
            _yarn_workspaces(call, command, rest)
        elif request.goals or request.program:
            workspaces.in_each(machine, _folders(call, options, command), run_in_package)

    if options.operands or not options.has("-v", "-h", "--version", "--help"):
        scripts.in_each_folder(machine, options.values(*_FOLDER_OPTIONS)[-1:], run)
    return interpret(call) if call.name == "bun" else None


def _node(call: Call) -> str | None:
    """`node --run` runs one script, without its hooks."""
    options = call.options("--run", stop_at_operand=True)
    if not (name := options.value("--run")):
        return interpret(call)
    running.run_nearest(call, PACKAGE, [Goal(name, tuple(options.operands))])
    return None


HANDLERS.update(dict.fromkeys(("npm", "pnpm", "yarn", "bun"), _package_manager), node=_node)


@handles("npm-run-all npm-run-all2 run-s run-p")
def _run_all(call: Call) -> None:
    options = call.options()
    lines = [line.split() for line in options.operands if line.strip()]
    goals = [Goal(name, tuple(arg for arg in args if arg != "--")) for name, *args in lines]
    running.run_nearest(call, PACKAGE, [step for goal in goals for step in with_hooks(goal)])


@handles("concurrently conc")
def _concurrently(call: Call) -> None:
    for command in call.options().operands:
        manager, is_shorthand, script = command.partition(":")
        name, *args = script.split() or [""]
        if is_shorthand and manager in ("npm", "pnpm", "yarn", "bun", "node"):
            running.run_nearest(call, PACKAGE, with_hooks(Goal(name.partition("(")[0], tuple(args))))
        else:
            call.sh(command)
