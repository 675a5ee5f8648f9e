"""Programs that run a named task from a project's file: what their command lines ask for."""

import shlex

from openguardrails.effects import scripts
from openguardrails.effects.programs import subcommands
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.programs.interpreters import interpret
from openguardrails.effects.programs.rules import is_rehearsal
from openguardrails.effects.shell.call import Call
from openguardrails.effects.specs.line import Line
from openguardrails.effects.tasks import manifests, python_projects, running
from openguardrails.effects.tasks.justfile import JUSTFILE
from openguardrails.effects.tasks.running import Format, Goal
from openguardrails.effects.tasks.taskfile import TASKFILE

_JUST_ONLY_SHOWS = (
    "-l --list -n --dry-run -s --show --summary --dump --fmt --init --variables --groups -e --edit -h"
)
_TASK_ONLY_SHOWS = "-l --list -a --list-all -n --dry --summary -i --init -h"
_COMPOSER_EVENTS = {
    **dict.fromkeys(("install", "i"), "pre-install-cmd post-install-cmd post-autoload-dump"),
    **dict.fromkeys(
        ("update", "u", "require", "remove"), "pre-update-cmd post-update-cmd post-autoload-dump"
    ),
    **dict.fromkeys(("dump-autoload", "dumpautoload"), "pre-autoload-dump post-autoload-dump"),
}
_RUN_BY_NAME = {"pdm": python_projects.PDM, "hatch": python_projects.HATCH, "pipenv": python_projects.PIPENV}


def _goal(words: list[str]) -> list[Goal]:
    return [Goal(words[0], tuple(word for word in words[1:] if word != "--"))] if words else []


def _run(call: Call, form: Format, goals: list[Goal], *, file: str = "", folder: str = "") -> bool:
    if file:
        return running.run_file(call, form, call.machine.home_of(file), goals)
    return bool(goals) and running.run_nearest(call, form, goals, [folder] if folder else [])


def judge_by_words(call: Call) -> str:
    """A task may not be ours to read, so a word such as `destroy` counts as it does for an unknown program."""
    line = Line(call.args, call.grammar)
    if subcommands.destroys(call.name, line, "", is_own=False) and not is_rehearsal(call, line):
        call.machine.emit("destroy")
    return unknown_program(call)


@handles("just")
def _just(call: Call) -> str:
    _run_recipes(call)
    return judge_by_words(call)


def _run_recipes(call: Call) -> None:
    options = call.options(stop_at_operand=True)
    if options.asks_for_help or any(name in _JUST_ONLY_SHOWS.split() for name, _ in options.given):
        return
    words = list(options.operands)
    if options.has("-c", "--command"):
        call.run(words)
        return
    if setting := options.value("--set"):
        words[:1] = [f"{setting}={''.join(words[:1])}"]
    folder = ""
    if words and "/" in words[0] and "=" not in words[0]:  # as in `just api/test`
        folder, _, name = words[0].rpartition("/")
        words[:1] = [name] if name else []
    _run(call, JUSTFILE, [Goal("", tuple(words))], file=options.value("-f", "--justfile"), folder=folder)


@handles("task go-task")
def _task(call: Call) -> None:
    options = call.options()
    if options.asks_for_help or any(name in _TASK_ONLY_SHOWS.split() for name, _ in options.given):
        return
    passed_on = options.after_dashes or []
    words = options.operands[: len(options.operands) - len(passed_on)]
    settings = (*(word for word in words if "=" in word), f"CLI_ARGS={shlex.join(passed_on)}")
    goals = [Goal(name, settings) for name in [word for word in words if "=" not in word] or [""]]
    _run(call, TASKFILE, goals, file=options.value("-t", "--taskfile"), folder=options.value("-d", "--dir"))


@handles("composer")
def _composer(call: Call) -> None:
    options = call.options()
    words = options.operands[options.operands[:1] in (["run"], ["run-script"]) :]
    goals = _goal(words)
    if words and words[0] in _COMPOSER_EVENTS:
        goals = [] if options.has("--no-scripts") else [*map(Goal, _COMPOSER_EVENTS[words[0]].split())]
    _run(call, manifests.COMPOSER, goals, folder=options.value("-d", "--working-dir"))


@handles("deno")
def _deno(call: Call) -> str | None:
    verb, *rest = call.options(stop_at_operand=True).operands or [""]
    if verb != "task":
        return interpret(call)
    options = call.options_in(rest, "-c --config --cwd -f --filter", stop_at_operand=True)
    goals = _goal(options.operands)
    if options.has("--eval"):
        return call.sh(" ".join(options.operands))
    if not _run(call, manifests.DENO, goals, file=options.value("-c", "--config")):
        _run(call, manifests.PACKAGE, goals)
    return None


@handles("poe poethepoet")
def _poe(call: Call) -> str:
    options = call.options(stop_at_operand=True)
    if not options.has("-d", "--dry-run", "-h", "--help"):
        _run(call, python_projects.POE, _goal(options.operands), folder=options.value("-C", "--directory"))
    return judge_by_words(call)


@handles("pdm hatch pipenv")
def _python_project(call: Call) -> None:
    words = call.options(stop_at_operand=True).operands
    if words[:1] == ["run"]:
        _run(call, _RUN_BY_NAME[call.name], _goal(call.options_in(words[1:], stop_at_operand=True).operands))
    elif call.name == "pdm":  # which also runs a script by its bare name
        _run(call, python_projects.PDM, _goal(words))


@handles("tox")
def _tox(call: Call) -> None:
    options = call.options()
    only_shows = options.has("-l", "-a", "-h", "--notest", "--showconfig") or options.asks_for_help
    if only_shows or options.operands[:1] in (["list"], ["l"], ["config"], ["c"]):
        return
    names = ",".join(options.values("-e")).split(",")
    goals = [Goal(name, tuple(options.after_dashes or ())) for name in names]
    _run(
        call,
        python_projects.TOX,
        goals,
        file=next(iter(scripts.existing(call.machine, *options.values("-c"))), ""),
    )


@handles("sail")
def _sail(call: Call) -> str:
    """It runs a command in the application's container, where the project's folder is mounted."""
    verb, *rest = call.args or [""]
    if verb in ("art", "a", "debug"):
        return call.run(["artisan", *rest])
    if verb in ("run", "bin"):
        return call.run(rest)
    if verb in ("shell", "root-shell", "root-bash"):
        return call.run(["bash", *rest])
    if verb in ("tinker", "test", "dusk"):
        return call.run(["artisan", verb, *rest])
    if verb in "artisan php composer node npm npx yarn pnpm bun bunx bash mysql mariadb psql".split():
        return call.run(call.args)
    return call.run(["redis-cli", *rest] if verb == "redis" else ["docker", "compose", *call.args])
