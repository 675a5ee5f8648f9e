"""One run of Python: where it finds the project's modules, and what they share.

A module is read when something in it is first used, or else at the end, nearest first. So one large
import can't use up the allowance before a small one beside it is read.
"""

import posixpath
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from openguardrails.effects import project_code, scripts
from openguardrails.effects.languages.python_values import Class, Function, Instance, Module, Value
from openguardrails.effects.marks import is_known
from openguardrails.effects.project_code import Rank
from openguardrails.effects.shell.call import Call

SEARCH_FOLDERS = 32
STACK_DEPTH = 12  # of calls and imports; a deeper one waits its turn
_SOURCE_FOLDERS = ("src", "lib", "")

Reader = Callable[["PythonProcess", Module, str, str], object]  # given a module, its name and its text


class PythonProcess:
    def __init__(self, call: Call, args: list[str], stdin: str, reader: Reader) -> None:
        self.call = Call(call.shell.fork(), [call.name, *call.args], call.stdin)
        self.machine = call.machine
        self.args, self.stdin = args, stdin
        self.modules: dict[str, Module] = {}
        self.waiting: deque[Callable[[], object]] = deque()
        self.depth = 0
        self.rank = Rank.NAMED  # of the code that set off what is running now
        self.is_testing = False
        self.mocked: dict[str, Value] = {}  # by the last part of the name
        self._reader = reader
        self._first_effect = len(self.machine.effects)
        self._folders: list[str] = []
        self._found: dict[tuple[str, str], str | None] = {}
        self._sought: set[tuple[str, str]] = set()
        for folder in "".join(call.shell.lookup("PYTHONPATH") or []).split(":")[::-1]:
            self.search_in(folder)

    def search_in(self, folder: str) -> None:
        """Put a folder first on `sys.path`."""
        if folder and is_known(folder):
            path = self.machine.absolute(self.machine.home_of(folder)).rstrip("/")
            self._folders = list(dict.fromkeys([path, *self._folders]))[:SEARCH_FOLDERS]

    # Finding modules

    @cached_property
    def _installed_from(self) -> list[str]:
        """Where the project's packages are, if it is installed for development."""
        described = (scripts.nearest(self.machine, name) for name in ("pyproject.toml", "setup.py"))
        roots = [self.machine.cwd, *(posixpath.dirname(path) for path in described if path)]
        return [f"{root}/{name}".rstrip("/") for root in dict.fromkeys(roots) for name in _SOURCE_FOLDERS]

    def find(self, dotted: str, rank: Rank, package: str | None = None) -> list[Module]:
        """Import a name, from the `package` folder if one is given. Returns each module on the way that we find."""
        if not (self.machine.files or scripts.reads_disk(self.machine)):
            return []
        chain: list[Module] = []
        for name in dotted.split("."):
            folders = self._folders_for(name) if package is None else [package]
            found = [path for folder in folders if (path := self._file_in(folder, name))]
            if not found:
                break
            path = next((path for path in found if scripts.exists(self.machine, path)), found[0])
            chain.append(self.module_at(path, rank))
            package = path.removesuffix(".py").removesuffix("/__init__")
        return chain

    def _folders_for(self, name: str) -> list[str]:
        if name in sys.stdlib_module_names:  # only a file on the path itself comes before the library's
            return [folder for folder in self._folders if scripts.exists(self.machine, f"{folder}/{name}.py")]
        return list(dict.fromkeys([*self._folders, *self._installed_from]))

    def _file_in(self, folder: str, name: str) -> str | None:
        if (folder, name) not in self._found:
            self.machine.step(64)
            self._found[folder, name] = self._look_for(f"{folder}/{name}") if name else None
        return self._found[folder, name]

    def _look_for(self, stem: str) -> str | None:
        machine, package = self.machine, f"{stem}/__init__.py"
        for path in (package, f"{stem}.py"):
            if project_code.is_own(machine, path):
                return path
        self.machine.step(len(machine.files))
        is_written = any(path.startswith(f"{stem}/") for path in machine.files)
        return package if is_written or project_code.is_own(machine, f"{stem}/") else None

    def module_at(self, path: str, rank: Rank) -> Module:
        if path not in self.modules:
            module = self.modules[path] = Module(path, rank, self.machine.cwd)
            self.waiting.append(lambda: self.load(module))
        module = self.modules[path]
        module.rank = max(module.rank, rank)
        return module

    # Reading them

    def load(self, module: Module, name: str = "") -> None:
        """Run a module's top-level code, once."""
        if module.is_read or self.depth >= STACK_DEPTH:
            return
        module.is_read = True
        machine = self.machine
        if not project_code.is_own(machine, module.path):
            return
        module.rank = project_code.rank_of(machine, module.path, module.rank)
        mocked, self.mocked = self.mocked, {}
        cwd, machine.cwd = machine.cwd, module.cwd
        with scripts.within_limits(machine, module.path), self.running(module, module.rank):
            if (text := project_code.source(machine, module.path, module.rank)) is not None:
                self._reader(self, module, name, text)
        self.mocked, machine.cwd = mocked, cwd

    @contextmanager
    def running(self, module: Module, rank: Rank) -> Iterator[None]:
        outer = self.depth, self.rank
        self.depth, self.rank = self.depth + 1, rank
        try:
            with scripts.inside(self.machine, module.path):
                yield
        finally:
            self.depth, self.rank = outer

    def finish(self) -> None:
        while self.waiting:
            with scripts.within_limits(self.machine, "".join(self.args[:1])):
                self.waiting.popleft()()
        if self.modules:
            project_code.drop_routine_effects(self.machine, self._first_effect)

    # What is in them

    def member(self, owner: Value, name: str) -> Value | None:
        """An attribute of a module, a class or an instance, if we know it."""
        if isinstance(owner, Module):
            return self._in_module(owner, name)
        if isinstance(owner, Instance) and name in owner.attributes:
            return owner.attributes[name]
        found = owner.members.get(name) if isinstance(owner, Class | Instance) else None
        if not isinstance(found, Function):
            return found
        if not found.decorators.keys().isdisjoint(("property", "cached_property")):
            return found.bound_to(owner).call([], {})
        return (
            found.bound_to(owner)
            if isinstance(owner, Instance) or "classmethod" in found.decorators
            else found
        )

    def _in_module(self, module: Module, name: str) -> Value | None:
        self.load(module)
        found, key = None, (module.path, name)
        if module.scope and key not in self._sought:  # modules may import a name from each other
            self._sought.add(key)
            found = module.scope.exported(name)
            self._sought.remove(key)
        return self.submodule(module, name, module.rank) if found is None else found

    def submodule(self, package: Module, name: str, rank: Rank) -> Module | None:
        folder, _, file = package.path.rpartition("/")
        return next(iter(self.find(name, rank, folder)), None) if file == "__init__.py" else None
