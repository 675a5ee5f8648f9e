"""The one way to find a named task in a file and run it. A runner only says what its format means."""

import posixpath
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from openguardrails.effects import scripts
from openguardrails.effects.languages.dispatch import run_code
from openguardrails.effects.marks import UNKNOWN, is_known, without_marks
from openguardrails.effects.shell.call import Call
from openguardrails.effects.tasks.documents import Parser, Table, parsed


class Goal(NamedTuple):
    """A task that is asked for. An empty name stands for the default one."""

    name: str
    args: tuple[str, ...] = ()
    file: str = ""  # another file that holds it, relative to this one


class Code(NamedTuple):
    language: str
    text: str


Step = str | Code | Goal  # a string is a shell command


class Task(NamedTuple):
    steps: Sequence[Step]
    folder: str = ""  # relative to the file
    variables: Mapping[str, str] = {}


class Format(NamedTuple):
    files: tuple[str, ...]
    parse: Parser
    task: Callable[[Call, Table, Goal], Task | None]  # None if the file has no such task


def with_args(command: str, goal: Goal) -> str:
    return f"{command.rstrip()} {shlex.join(goal.args)}" if goal.args else command


def run_nearest(call: Call, form: Format, goals: Sequence[Goal], moves: Sequence[str] = ()) -> bool:
    """Run tasks from the nearest file, after the runner's own changes of folder. True if any was there."""
    found = []

    def run() -> None:
        if path := scripts.nearest(call.machine, *form.files):
            found.append(run_file(call, form, path, goals))

    scripts.in_each_folder(call.machine, list(moves), run)
    return bool(found) and all(found)


def run_file(call: Call, form: Format, path: str, goals: Sequence[Goal]) -> bool:
    machine, path = call.machine, call.machine.absolute(path)
    found = []

    def read(text: str) -> None:
        if not is_known(text) and not without_marks(text).strip():  # a copy of another file, or a download
            scripts.run_unknown(machine, text, read, goal="")
        elif (document := parsed(text, form.parse)) is not None:
            run = _Run(call, form, document, posixpath.dirname(path))
            found.extend([run.goal(goal) for goal in goals])
        elif is_known(text):
            call.emit("opaque", "runs a task from a file that can't be parsed", path)

    scripts.run_file(machine, path, read, goal=str(goals))
    return any(found)


class _Run:
    """The tasks of one file. Each runs once, however many others need it."""

    def __init__(self, call: Call, form: Format, document: Table, folder: str) -> None:
        self.call, self.form, self.document, self.folder = call, form, document, folder
        self.started: set[Goal] = set()

    def goal(self, goal: Goal) -> bool:
        machine = self.call.machine
        machine.step()
        if goal in self.started:
            return True
        self.started.add(goal)
        with machine.nested():
            machine.cwd = self.folder
            if goal.file:
                return self._in_other_file(goal)
            if (task := self.form.task(self.call, self.document, goal)) is None:
                return False
            machine.cwd = machine.absolute(machine.home_of(task.folder or "."))
            inner = Call(self.call.shell.fork(), [self.call.name], UNKNOWN)
            for name, value in task.variables.items():
                inner.shell.assign(name, [value])
            for step in task.steps:
                self._step(inner, step)
        return True

    def _in_other_file(self, goal: Goal) -> bool:
        machine = self.call.machine
        names = [*(f"{goal.file}/{name}" for name in self.form.files), goal.file]
        paths = scripts.existing(machine, *names)[:1]
        return any(run_file(self.call, self.form, path, [goal._replace(file="")]) for path in paths)

    def _step(self, call: Call, step: Step) -> None:
        if isinstance(step, Goal):
            self.goal(step)
        elif isinstance(step, Code):
            run_code(call, step.language, step.text, [], UNKNOWN)
        else:
            call.sh(step)
