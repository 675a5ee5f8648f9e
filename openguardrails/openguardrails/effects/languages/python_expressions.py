"""Work out the value of a Python expression."""

import ast
import posixpath
import re
from abc import ABC, abstractmethod

from openguardrails.effects.languages.python_databases import Queries
from openguardrails.effects.languages.python_imports import Imports
from openguardrails.effects.languages.python_process import PythonProcess
from openguardrails.effects.languages.python_values import (
    EVERY_PROCESS,
    PROCESS_TESTS,
    Reference,
    Value,
    text_of,
)
from openguardrails.effects.marks import UNKNOWN, clean, is_known, only_marks

_SLOT = re.compile(r"%[sdr]|\{\w*\}")


class Evaluator(ABC):
    def __init__(self, process: PythonProcess, imported: Imports) -> None:
        self.process, self.call, self.machine = process, process.call, process.machine
        self.imported, self.imports = imported, imported.full_names
        self.globals: dict[str, Value] = {"sys.argv": [*process.args, UNKNOWN], "sys.stdin": process.stdin}
        self.names = self.globals
        self.queries = Queries(self.call)
        self.definitions: dict[str, Value] = {}  # functions and classes, wherever they are defined
        self.mentioned: set[str] = set()  # the names that running code has used

    @abstractmethod
    def bind(self, target: ast.expr, source: ast.expr) -> None: ...

    @abstractmethod
    def store(self, target: ast.expr, value: Value) -> None: ...

    @abstractmethod
    def act(self, node: ast.Call | ast.Lambda | ast.Yield) -> Value:
        """The value of an expression that calls, defines or leaves a function."""

    def value(self, node: ast.AST) -> Value:
        match node:  # the commonest first
            case ast.Name():
                return self.named(node.id)
            case ast.Constant():
                return self.constant(node.value)
            case ast.Attribute():
                return self.member(node)
            case ast.Call() | ast.Lambda() | ast.Yield():
                return self.act(node)
            case ast.cmpop() | ast.boolop() | ast.unaryop():
                return UNKNOWN
            case ast.JoinedStr(parts):
                return self.joined([text_of(self.value(part)) for part in parts])
            case ast.FormattedValue(inner) | ast.Starred(inner) | ast.Await(inner):
                return self.value(inner)
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                return self.sequence([self.value(element) for element in elements])
            case ast.BinOp(left, operator, right):
                return self.operate(self.value(left), operator, self.value(right))
            case ast.Subscript(owner, index):
                return self.subscript(owner, index)
            case ast.NamedExpr(target, source):
                self.bind(target, source)
                return self.names[target.id]
            case (
                ast.ListComp(element, loops) | ast.GeneratorExp(element, loops) | ast.SetComp(element, loops)
            ):
                return self.comprehension(element, loops)
            case ast.IfExp(test, body, otherwise):
                self.value(test)
                return self.either(self.value(body), self.value(otherwise))
            case ast.UnaryOp(ast.USub(), ast.Constant(1)):
                return "-1"
            case ast.Compare(left, [operator], [right]) if PROCESS_TESTS in self.names:
                return self.compare(self.value(left), operator, self.value(right))
        inputs = "".join([text_of(self.value(child)) for child in ast.iter_child_nodes(node)])
        return UNKNOWN if isinstance(node, ast.Compare | ast.UnaryOp) else only_marks(inputs) or UNKNOWN

    def compare(self, left: Value, operator: ast.cmpop, right: Value) -> Value:
        """Note what a listed process is compared with, since that picks the ones to end."""
        tested, wanted = (left, right) if is_known(text_of(right)) else (right, left)
        is_process = EVERY_PROCESS in self.machine.marks.origins(text_of(tested))
        if is_process and isinstance(operator, ast.In | ast.Eq):
            pattern = "|".join(wanted) if isinstance(wanted, list) else wanted
            self.names[PROCESS_TESTS] = [*self.names[PROCESS_TESTS][-8:], pattern]
        return UNKNOWN

    def constant(self, constant: object) -> str:
        text = constant.decode(errors="replace") if isinstance(constant, bytes) else constant
        if isinstance(text, str):
            return text if self.machine.marks.origins(text) else clean(text)
        return UNKNOWN if isinstance(text, int) and abs(text) >= 1 << 64 else ascii(text)[:40]

    def named(self, name: str) -> Value:
        self.mentioned.add(name)
        is_local = self.names.get(name) is not self.globals.get(name)
        if name in self.process.mocked and not is_local:
            return self.process.mocked[name]
        found = self.names.get(name) or self.definitions.get(name) or self.imported.value(name)
        return found or self.attribute(self.imports.get(name, name))

    def member(self, node: ast.Attribute) -> Value:
        if node.attr in self.process.mocked:
            return self.process.mocked[node.attr]
        if (known := self.attribute(self.dotted(node))) != UNKNOWN:
            return known
        owner = self.value(node.value)
        if isinstance(owner, Reference) and (found := self.process.member(owner, node.attr)):
            return found
        if node.attr == "path" and text_of(owner).endswith("/*"):  # of an entry from `os.scandir`
            return owner
        if node.attr == "parent":
            return posixpath.dirname(self.machine.absolute(text_of(owner))) or UNKNOWN
        return only_marks(text_of(owner)) or UNKNOWN

    def sequence(self, values: list[Value]) -> Value:
        self.machine.step(sum(len(value) for value in values if isinstance(value, list)) * 8)
        return [item for value in values for item in (value if isinstance(value, list) else [value])]

    def attribute(self, dotted: str) -> Value:
        if dotted == "os.O_TRUNC":
            return dotted
        if dotted == "sys.executable":
            return "python"
        return self.machine.mark("environment") if dotted == "os.environ" else self.names.get(dotted, UNKNOWN)

    def dotted(self, node: ast.expr) -> str:
        """The full name behind an expression, through imports and aliases."""
        match node:
            case ast.Name():
                return self.imports.get(node.id, node.id)
            case ast.Attribute():
                name = f"{self.dotted(node.value)}.{node.attr}"
                return name.removeprefix("builtins.").removeprefix("__builtins__.")
            case ast.Call(ast.Name("__import__") | ast.Attribute(_, "import_module"), [module, *_]):
                return text_of(self.value(module))
            case ast.Call(ast.Name("getattr"), [owner, member, *_]):
                return f"{self.dotted(owner)}.{text_of(self.value(member))}"
            case ast.Call(function):
                return f"{self.dotted(function)}()"
        return "?"

    def items(self, node: ast.expr) -> list[Value]:
        value = self.value(node)
        if not isinstance(value, list):
            return [only_marks(value) or UNKNOWN]
        paths = [item for item in dict.fromkeys(value) if re.search("[/~. ]", item) or not is_known(item)]
        return list(paths[: 4 if self.machine.script else None] or value[:1] or [UNKNOWN])

    def either(self, first: Value, second: Value) -> Value:
        return first if first == second else only_marks(text_of(first) + text_of(second)) or UNKNOWN

    def joined(self, pieces: list[str]) -> str:
        self.machine.step(sum(map(len, pieces)))
        return "".join(pieces)

    def operate(self, left: Value, operator: ast.operator, right: Value) -> Value:
        if isinstance(left, list) and isinstance(operator, ast.Add):
            self.machine.step(len(left) * 8)
            return left + (right if isinstance(right, list) else [right])
        if isinstance(operator, ast.Add):
            return self.joined([text_of(left), text_of(right)])
        if isinstance(operator, ast.Div):
            return self.joined([posixpath.join(text_of(left), text_of(right))])
        if isinstance(operator, ast.Mod):
            return self.fill(text_of(left), right if isinstance(right, list) else [right])
        if "os.O_TRUNC" in (left, right):  # the one flag of `os.open` that loses anything
            return "os.O_TRUNC"
        return only_marks(text_of(left) + text_of(right)) or UNKNOWN

    def fill(self, template: str, values: list[str]) -> str:
        rest = iter(values)
        return self.joined([_SLOT.sub(lambda _: next(rest, UNKNOWN), template)])

    def subscript(self, owner: ast.expr, index: ast.expr) -> Value:
        key = text_of(self.value(index))
        items = self.value(owner)
        if items == self.machine.mark("environment"):
            return self.variable(key)
        if isinstance(items, list) and key.isdecimal() and int(key[:9]) < len(items):
            return items[int(key[:9])]
        is_glimpse = isinstance(index, ast.Slice) and all(
            o.kind == "variable" for o in self.machine.marks.origins(text_of(items))
        )
        return UNKNOWN if is_glimpse else only_marks(text_of(items)) or UNKNOWN

    def variable(self, name: str) -> str:
        return "".join(self.call.shell.lookup(name) or [self.machine.mark("variable", name)])

    def comprehension(self, element: ast.expr, loops: list[ast.comprehension]) -> Value:
        results = []
        self.queries.loop(loops[0])
        for item in self.items(loops[0].iter):
            self.store(loops[0].target, item)
            for condition in loops[0].ifs:
                self.value(condition)
            results.append(
                text_of(self.comprehension(element, loops[1:]) if loops[1:] else self.value(element))
            )
        return results
