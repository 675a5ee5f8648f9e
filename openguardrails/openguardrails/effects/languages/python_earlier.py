"""In a Python that outlasts a call, code can use what earlier calls defined. Find the statements that matter to it."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

_PROCESS = "*"  # stands for what any later code may depend on: the folder, the import path, a starred import
_CHANGES_PROCESS = frozenset({"chdir", "addsitedir"})
_CHANGES_OBJECT = frozenset({"append", "extend", "insert", "update", "add", "setdefault"})
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class _Statement(NamedTuple):
    node: ast.AST
    uses: frozenset[str]
    changes: frozenset[str]
    replaces: frozenset[str]  # whatever these held before no longer matters


def needed_by(code: ast.Module, earlier: Sequence[str]) -> list[ast.AST]:
    """The earlier statements that give values to the names that `code` uses, in their order."""
    statements = [statement for text in earlier for statement in _statements(text)]
    at_the_end = {_PROCESS} | {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
    while True:
        wanted, needed = set(at_the_end), []
        for statement in reversed(statements):
            if not wanted.isdisjoint(statement.changes):
                needed.append(statement)
                wanted = (wanted - statement.replaces) | statement.uses
        # A function looks its names up when it is called, so a later statement may have set them.
        late = {name for each in needed if isinstance(each.node, _DEFINITIONS) for name in each.uses}
        if late <= at_the_end:
            return [statement.node for statement in reversed(needed)]
        at_the_end |= late


@lru_cache(maxsize=1024)
def _statements(text: str) -> list[_Statement]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(map(_described, ast.parse(text).body))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # so it didn't run
        return []


def _described(node: ast.AST) -> _Statement:
    changes = frozenset(_changed_by(node))
    uses = {
        name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)
    }
    uses |= changes if isinstance(node, ast.AugAssign) else set()
    targets = node.targets if isinstance(node, ast.Assign) else []
    replaces = frozenset(target.id for target in targets if isinstance(target, ast.Name))
    return _Statement(node, frozenset(uses), changes, replaces)


def _changed_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            yield name
            return
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0]
        case ast.Name(name, ast.Store()):
            yield name
        case ast.Attribute(owner, _, ast.Store()) | ast.Subscript(owner, _, ast.Store()):
            yield _root(owner)
        case ast.Call(ast.Attribute(_, name) | ast.Name(name)) if name in _CHANGES_PROCESS:
            yield _PROCESS
        case ast.Call(ast.Attribute(owner, name)) if name in _CHANGES_OBJECT:
            yield _PROCESS if _root(owner) == "sys" else _root(owner)
    for child in ast.iter_child_nodes(node):
        yield from _changed_by(child)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
