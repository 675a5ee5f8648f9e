"""The values of Python code: strings with marks, lists of them, and the things that the code defines."""

import ast
from typing import Protocol, Self

from openguardrails.contract.effects import Origin
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.project_code import Rank

Value = str | list[str]
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

EVERY_PROCESS = Origin("output", "psutil")
PROCESS_TESTS = "process tests"  # among a program's names: the patterns by which it picks from those


def text_of(value: Value) -> str:
    return value if isinstance(value, str) else " ".join(value)


class Writer(str):
    """A file that is open for writing."""


class Archive(str):
    """A tar or zip file that is open. As text, it is its content."""

    path = ""


class Socket(str):
    __slots__ = ()


class Scope(Protocol):
    """The code of one module, as other modules see it."""

    globals: dict[str, Value]
    definitions: dict[str, Value]
    mentioned: set[str]

    def value(self, node: ast.AST) -> Value: ...

    def exported(self, name: str) -> Value | None: ...

    def invoke(self, function: FunctionNode, args: list[Value], keywords: dict[str, Value]) -> Value: ...


class Reference(str):
    """Something that the code defines. As text, it is unknown."""

    def __new__(cls, *_: object) -> Self:
        return super().__new__(cls, UNKNOWN)


class Module(Reference):
    def __init__(self, path: str, rank: Rank, cwd: str) -> None:
        self.path = path  # of its file, even where a package has no `__init__.py`
        self.rank = rank
        self.cwd = cwd  # when it was imported
        self.is_read = False
        self.scope: Scope | None = None


class Function(Reference):
    def __init__(self, node: FunctionNode, scope: Scope, owner: Value | None = None) -> None:
        self.node, self.scope = node, scope
        self.owner = owner  # what a method gets as `self`

    @property
    def decorators(self) -> dict[str, ast.expr]:
        """By the last part of each one's name."""
        found = {}
        for decorator in getattr(self.node, "decorator_list", ()):
            named = decorator.func if isinstance(decorator, ast.Call) else decorator
            found[getattr(named, "attr", None) or getattr(named, "id", "")] = decorator
        return found

    @property
    def parameters(self) -> list[str]:
        return [arg.arg for arg in (*self.node.args.posonlyargs, *self.node.args.args)]

    def bound_to(self, owner: Value) -> "Function":
        return self if "staticmethod" in self.decorators else Function(self.node, self.scope, owner)

    def call(self, args: list[Value], keywords: dict[str, Value]) -> Value:
        return self.scope.invoke(self.node, args if self.owner is None else [self.owner, *args], keywords)


class Class(Reference):
    def __init__(self, bases: list[Value]) -> None:
        self.has_bases = bool(bases)
        self.decorators: list[ast.expr] = []
        self.inherited: dict[str, Value] = {}
        for base in reversed(bases):
            self.inherited |= base.members if isinstance(base, Class) else {}
        self.members: dict[str, Value] = dict(self.inherited)


class Instance(Reference):
    """As text, it holds the marks of the data that it was made from."""

    def __new__(cls, members: dict[str, Value], text: str = UNKNOWN) -> Self:
        return str.__new__(cls, text)

    def __init__(self, members: dict[str, Value], text: str = UNKNOWN) -> None:
        self.members = members  # of its class
        self.attributes: dict[str, Value] = {}
