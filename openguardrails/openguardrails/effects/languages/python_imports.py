"""What the names that one module imports stand for."""

import ast
import posixpath

from openguardrails.effects.languages.python_process import PythonProcess
from openguardrails.effects.languages.python_values import Module, Value
from openguardrails.effects.project_code import Rank


class Imports:
    def __init__(self, process: PythonProcess, path: str, rank: Rank) -> None:
        self._process, self._path = process, path
        self._rank = rank  # of the modules that this one imports
        self.full_names: dict[str, str] = {}  # of every import, the project's or a library's
        self._own: dict[str, tuple[Module, str]] = {}  # a module of the project, and a name in it or none
        self._starred: list[Module] = []

    def add(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.partition(".")[0]
            self.full_names[alias.asname or top] = alias.name if alias.asname else top
            if chain := self._process.find(alias.name, self._rank):
                self._own[alias.asname or top] = chain[-1 if alias.asname else 0], ""

    def add_from(self, node: ast.ImportFrom) -> None:
        module = self.module(node.module or "", node.level)
        for alias in node.names:
            self.full_names[alias.asname or alias.name] = f"{node.module}.{alias.name}"
            if module is not None and alias.name == "*":
                self._starred.append(module)
            elif module is not None:
                self._own[alias.asname or alias.name] = module, alias.name
                self._process.submodule(module, alias.name, self._rank)

    def module(self, dotted: str, level: int = 0) -> Module | None:
        """Import one of the project's modules. `level` counts the dots before a relative name."""
        package = posixpath.normpath(self._path + "/.." * level) if level else None
        if not dotted:
            return self._process.module_at(f"{package}/__init__.py", self._rank) if package else None
        chain = self._process.find(dotted, self._rank, package)
        return chain[-1] if len(chain) == dotted.count(".") + 1 else None

    def value(self, name: str) -> Value | None:
        if name in self._own:
            module, member = self._own[name]
            return self._process.member(module, member) if member else module
        found = (self._process.member(module, name) for module in self._starred)
        return next((value for value in found if value is not None), None)
