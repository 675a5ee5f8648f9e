"""lerna, turbo and nx, which run a task in many packages."""

import re
from collections.abc import Callable

from openguardrails.effects import scripts
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.programs.task_runners import judge_by_words
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options
from openguardrails.effects.tasks import running, workspaces
from openguardrails.effects.tasks.documents import Table, settings, strings, table
from openguardrails.effects.tasks.manifests import NX, PACKAGE, nx_needs, with_hooks
from openguardrails.effects.tasks.running import Goal


def _folders(call: Call, filters: list[str]) -> list[str]:
    """A project without packages is its own only package."""
    workspace = workspaces.around(call.machine)
    chosen = workspaces.select(call.machine, workspace, filters)
    return [package.folder for package in chosen] if workspace.packages else [workspace.root]


def _run_in(call: Call, folders: list[str], goals: list[Goal]) -> None:
    """In each package, run the target of nx with each name, or else the script."""

    def run() -> None:
        for goal in goals:
            targets = scripts.existing(call.machine, *NX.files) if call.name == "nx" else []
            if not any(running.run_file(call, NX, path, [goal]) for path in targets):
                for path in scripts.existing(call.machine, "package.json"):
                    running.run_file(call, PACKAGE, path, with_hooks(goal))

    workspaces.in_each(call.machine, folders, run)


def _own_operands(options: Options) -> list[str]:
    return options.operands[: len(options.operands) - len(options.after_dashes or [])]


def _pipeline(call: Call, *names: str) -> Table:
    """The file that says which tasks need which."""
    path = scripts.nearest(call.machine, *names)
    found = settings(call.machine, path) if path else {}
    if found is None:
        call.emit("opaque", "runs a task from a file that can't be parsed", path or "")
    return found or {}


def _run_with_needs(
    call: Call, goals: list[Goal], filters: list[str], needs: Callable[[str], list[str]]
) -> None:
    """A task is named as `build`, as `web#build` in one package, or as `^build` in those that others use."""
    pending = list(goals)
    for goal in pending:
        call.machine.step(len(pending))
        package, _, name = goal.name.lstrip("^").rpartition("#")
        if package == "//":
            folders = [workspaces.around(call.machine).root]
        else:
            folders = _folders(call, [package] if package else [] if goal.name[:1] == "^" else filters)
        _run_in(call, folders, [goal._replace(name=name)])
        needed = dict.fromkeys(need if filters else need.lstrip("^") for need in needs(name))
        known = {other.name for other in pending}
        pending += [Goal(need) for need in needed if need not in known]


@handles("lerna")
def _lerna(call: Call) -> None:
    options = call.options()
    verb, *words = options.operands or [""]
    if verb not in ("run", "exec") or not words:
        return
    folders = _folders(call, options.values("--scope") + [f"!{name}" for name in options.values("--ignore")])
    if verb == "exec":
        workspaces.in_each(call.machine, folders, lambda: call.sh(" ".join(words)))
    else:
        _run_in(call, folders, [Goal(name, tuple(words[1:])) for name in words[0].split(",")])


@handles("turbo")
def _turbo(call: Call) -> str:
    options = call.options()
    names = [word for word in _own_operands(options) if word not in ("run", "watch")]
    args = tuple(options.after_dashes or ())

    def run() -> None:
        config = _pipeline(call, "turbo.json", "turbo.jsonc")
        tasks = table(config, "tasks") or table(config, "pipeline")

        def needs(name: str) -> list[str]:
            own = [table(task) for key, task in tasks.items() if key.rpartition("#")[2] == name]
            return [
                need for task in own for need in strings(task.get("dependsOn")) + strings(task.get("with"))
            ]

        at_root = [f"//#{name}" for name in names if f"//#{name}" in tasks]
        _run_with_needs(
            call, [Goal(name, args) for name in names + at_root], options.values("-F", "--filter"), needs
        )

    if names and not (
        options.asks_for_help or any(name in ("--dry", "--dry-run") for name, _ in options.given)
    ):
        scripts.in_each_folder(call.machine, options.values("--cwd"), run)
    return judge_by_words(call)


def _nx_request(options: Options) -> tuple[list[str], list[str]]:
    """The targets, and the projects."""

    def listed(*names: str) -> list[str]:
        return [word for value in options.values(*names) for word in re.split("[, ]+", value) if word]

    verb, *words = _own_operands(options) or [""]
    if verb in ("run-many", "affected"):  # a further word may belong to either list
        projects = listed("-p", "--projects")
        left_out = [f"!{name}" for name in listed("--exclude")]
        return listed("-t", "--target", "--targets") + words, (projects and projects + words) + left_out
    if verb == "run" and words:
        project, is_qualified, target = words[0].partition(":")
        return ([target], [project]) if is_qualified else (words[:1], words[1:2])
    return [verb], words[:1] or listed("--project")


@handles("nx")
def _nx(call: Call) -> str:
    options = call.options()
    targets, projects = _nx_request(options)
    configuration = options.value("-c", "--configuration")
    targets += [f"{target}:{configuration}" for target in targets if configuration]

    def run() -> None:
        defaults = table(_pipeline(call, "nx.json"), "targetDefaults")
        goals = [Goal(target, tuple(options.after_dashes or ())) for target in targets]
        _run_with_needs(call, goals, projects, lambda name: nx_needs(table(defaults, name)))

    if options.operands and not options.asks_for_help:
        scripts.in_each_folder(call.machine, [], run)
    return judge_by_words(call)
