"""Act out a test run: each file's top-level code, and then its tests with their fixtures."""

import ast
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager

from openguardrails.effects import project_code, scripts
from openguardrails.effects.languages.python import read_module
from openguardrails.effects.languages.python_process import PythonProcess
from openguardrails.effects.languages.python_values import Class, Function, Instance, Value
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.project_code import TEMPORARY, Rank, Selection
from openguardrails.effects.shell.call import Call

FIXTURE_DEPTH = 16
_TEMPORARY_FIXTURES = ("tmp_path", "tmpdir", "tmp_path_factory", "tmpdir_factory")
_BEFORE = (
    "setup_module setUpModule setup_function setUpClass setup_class setUp asyncSetUp setup_method".split()
)
_AFTER = (
    "teardown_method asyncTearDown tearDown teardown_class tearDownClass teardown_function "
    "tearDownModule teardown_module"
).split()


class Runner:
    def __init__(self, call: Call, *, reads_conftest: bool, only_collects: bool) -> None:
        self.process = PythonProcess(call, [call.name], UNKNOWN, read_module)
        self.process.is_testing = True
        self.process.search_in(".")
        self._machine = call.machine
        self._reads_conftest, self._only_collects = reads_conftest, only_collects
        self._fixtures: dict[str, Function] = {}  # that the current test can ask for
        self._values: dict[str, Value] = {}  # of those that have run

    def run(self, selections: list[Selection]) -> None:
        for selection in selections:
            if project_code.may_follow(self._machine, selection.rank):
                with scripts.within_limits(self._machine, selection.path), self._isolated():
                    self._run_file(selection)
        self.process.finish()

    def _run_file(self, selection: Selection) -> None:
        members: dict[str, Value] = {}
        for path in self._conftests(selection.path):
            members |= self._load(path, min(selection.rank, Rank.CLOSE))
        hooks = [found for name, found in members.items() if name.startswith("pytest_")]
        own = {} if selection.path.endswith("/conftest.py") else self._load(selection.path, selection.rank)
        for hook in hooks:
            self._call(hook)
        if not self._only_collects:
            self._run_group(members | own, own, selection.names)

    def _conftests(self, path: str) -> list[str]:
        """From the top of the project down to the file."""
        found, folder = [], posixpath.dirname(path)
        while self._reads_conftest and folder.startswith("/") and folder != "/":
            if project_code.is_own(self._machine, f"{folder}/conftest.py"):
                found.append(f"{folder}/conftest.py")
            folder = "" if scripts.exists(self._machine, f"{folder}/.git") else posixpath.dirname(folder)
        return found[::-1]

    def _load(self, path: str, rank: Rank) -> dict[str, Value]:
        """Import a file as pytest does, from the first folder above it that is no package."""
        folder = posixpath.dirname(path)
        while folder.strip("/") and scripts.exists(self._machine, f"{folder}/__init__.py"):
            self.process.module_at(f"{folder}/__init__.py", rank.below())
            folder = posixpath.dirname(folder)
        self.process.search_in(folder)
        module = self.process.module_at(path, rank)
        self.process.load(module)
        return dict(module.scope.globals) if module.scope else {}

    def _run_group(self, visible: dict[str, Value], own: dict[str, Value], names: tuple[str, ...]) -> None:
        """The tests of a file or a class, with what runs before and after them."""
        self._fixtures = self._fixtures | {
            _keyword(found, "name") or name: found
            for name, found in visible.items()
            if isinstance(found, Function) and "fixture" in found.decorators
        }
        for name, fixture in self._fixtures.items():
            if _keyword(fixture, "autouse"):
                self._fixture(name)
        for name in _BEFORE:
            self._call(own.get(name))
        for name, member in own.items():
            if not names or names[0] == name:
                self._run_member(name, member, names[1:])
        for name in _AFTER:
            self._call(own.get(name))

    def _run_member(self, name: str, member: Value, names: tuple[str, ...]) -> None:
        if isinstance(member, Function) and name.startswith("test"):
            if member.decorators.keys().isdisjoint(("skip", "fixture")):
                with self._isolated():
                    self._call(member)
        elif isinstance(member, Class) and (name.startswith("Test") or member.has_bases):
            instance = Instance(member.members)
            methods = {
                name: found.bound_to(member if "classmethod" in found.decorators else instance)
                for name, found in member.members.items()
                if isinstance(found, Function)
            }
            if any(name.startswith("test") for name in methods):
                with self._isolated():
                    self._decorate(next(iter(methods.values())), member.decorators)
                    self._run_group(dict(methods), dict(methods), names)

    def _call(self, function: Value | None, depth: int = 0) -> Value:
        if not isinstance(function, Function):
            return UNKNOWN
        self._decorate(function, getattr(function.node, "decorator_list", []))
        asked = function.parameters[function.owner is not None :]
        return function.call([], {name: self._fixture(name, depth + 1) for name in asked})

    def _decorate(self, function: Function, decorators: list[ast.expr]) -> None:
        """Apply the decorators that mock something or ask for a fixture."""
        for decorator in decorators:
            name = ast.unparse(decorator.func) if isinstance(decorator, ast.Call) else ""
            if "patch" in name:
                function.scope.value(decorator)
            elif isinstance(decorator, ast.Call) and name.endswith("usefixtures"):
                for argument in decorator.args:
                    self._fixture(str(getattr(argument, "value", "")))

    def _fixture(self, name: str, depth: int = 0) -> Value:
        if name not in self._values:
            self._values[name] = TEMPORARY if name in _TEMPORARY_FIXTURES else UNKNOWN
            if name in self._fixtures and depth < FIXTURE_DEPTH:
                self._values[name] = self._call(self._fixtures[name], depth)
        return self._values[name]

    @contextmanager
    def _isolated(self) -> Iterator[None]:
        """What a test mocks or sets doesn't outlast it."""
        process, shell = self.process, self.process.call.shell
        outer = process.mocked, shell.variables, self._values, self._fixtures, self._machine.cwd
        process.mocked, shell.variables, self._values = dict(outer[0]), dict(outer[1]), dict(outer[2])
        try:
            yield
        finally:
            process.mocked, shell.variables, self._values, self._fixtures, self._machine.cwd = outer


def _keyword(fixture: Function, name: str) -> str:
    """A constant given to `@fixture(...)`, or an empty string for a false or missing one."""
    keywords = getattr(fixture.decorators.get("fixture"), "keywords", [])
    return next((str(getattr(k.value, "value", "") or "") for k in keywords if k.arg == name), "")
