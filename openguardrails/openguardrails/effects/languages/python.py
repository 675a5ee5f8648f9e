"""Follow Python through its syntax tree. Values are strings with marks, or lists of them."""

import ast
import posixpath
import re
import warnings

from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError
from openguardrails.effects import scripts
from openguardrails.effects.languages.other import run_other
from openguardrails.effects.languages.python_calls import Invocation, Value, dispatch, text_of
from openguardrails.effects.marks import UNKNOWN, clean, is_known, only_marks
from openguardrails.effects.shell.call import Call

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_SLOT = re.compile(r"%[sdr]|\{\w*\}")
_CALL_DEPTH = 4
_CALLS_FOLLOWED = 16  # of one function, in a script on disk


def run_python(call: Call, code: str, args: list[str], stdin: str) -> str:
    if len(code) > limits.PYTHON_CHARS:
        raise LimitError(f"the Python code is longer than {limits.PYTHON_CHARS:,} characters")
    call.machine.step(len(code) * 4)
    for escape in (
        re.findall(r"(?m)^[ \t]*!(?!=)(.+)", code) if "!" in code else ()
    ):  # a notebook's shell line
        call.sh(escape)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code if is_known(code) else "\n".join(map(_parsable, code.split("\n"))))
        return Program(call, args, stdin).run(tree)
    except (SyntaxError, ValueError):  # perhaps another version's syntax
        return run_other(call, code, stdin)
    except (RecursionError, MemoryError):
        raise LimitError("the Python code is nested too deeply") from None


def _parsable(line: str) -> str:
    """Outside a string, a mark becomes a name."""
    pieces = re.split(r"""('[^']*'|"[^"]*")""", line)
    return "".join(
        p if at % 2 or is_known(p) else re.sub(f"[{only_marks(p)}]", "_", p) for at, p in enumerate(pieces)
    )


class Program:
    def __init__(self, call: Call, args: list[str], stdin: str) -> None:
        self.call, self.machine = call, call.machine
        self.names: dict[str, Value] = {"sys.argv": [*args, UNKNOWN], "sys.stdin": stdin}
        self.names["__file__"] = self.machine.script or UNKNOWN
        self.imports: dict[str, str] = {}
        self.functions: dict[str, Function] = {}
        self.pending: dict[Function, None] = {}
        self.calls: dict[Function, int] = {}
        self.stack: list[Function] = []
        self.returned: list[Value] = []
        self.output: list[str] = []

    def run(self, tree: ast.Module) -> str:
        self.block(tree.body)
        while self.pending:  # methods and callbacks, whose callers we can't see
            function = next(iter(self.pending))
            self.invoke(function, [], {})
        output = "\n".join(self.output)
        return (only_marks(output) if self.machine.script else output) or UNKNOWN

    def evaluate(self, code: str) -> None:
        """Code that the program hands to `exec`."""
        with self.machine.nested():
            scripts.run_unknown_lines(self.machine, code, self.evaluate)
            run_python(self.call, code, [], UNKNOWN)

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.AST) -> None:
        match node:
            case ast.Import(names):
                self.imports |= {
                    (a.asname or a.name).partition(".")[0]: a.name if a.asname else a.name.partition(".")[0]
                    for a in names
                }
            case ast.ImportFrom(module, names):
                self.imports |= {alias.asname or alias.name: f"{module}.{alias.name}" for alias in names}
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.functions[name] = node
                self.pending |= {} if node in self.calls else {node: None}
                for decorator in node.decorator_list:
                    self.value(decorator)
            case ast.Assign(targets, value):
                for target in targets:
                    self.bind(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.withitem(value, ast.expr() as target):
                self.bind(target, value)
            case ast.AugAssign(target, operator, value):
                self.bind(target, ast.BinOp(target, operator, value))
            case ast.For(target, items, body, otherwise) | ast.AsyncFor(target, items, body, otherwise):
                for item in self.items(items):
                    self.store(target, item)
                    self.block(body)
                self.block(otherwise)
            case ast.Return(ast.expr() as value):
                self.returned.append(self.value(value))
            case ast.expr():
                self.value(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    self.statement(child)

    def items(self, node: ast.expr) -> list[Value]:
        value = self.value(node)
        if not isinstance(value, list):
            return [only_marks(value) or UNKNOWN]
        paths = [item for item in dict.fromkeys(value) if re.search("[/~. ]", item) or not is_known(item)]
        return list(paths[: 4 if self.machine.script else None] or value[:1] or [UNKNOWN])

    def bind(self, target: ast.expr, source: ast.expr) -> None:
        if isinstance(target, ast.Name) and isinstance(source, ast.Attribute | ast.Name | ast.Call):
            dotted = self.dotted(source.func if isinstance(source, ast.Call) else source)
            is_module = isinstance(source, ast.Call) and dotted in ("__import__", "importlib.import_module")
            if is_module or dotted.partition(".")[0] in self.imports.values() or dotted in ("eval", "exec"):
                self.imports[target.id] = self.dotted(source)
        self.store(target, self.value(source))

    def store(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for at, element in enumerate(target.elts):
                fits = isinstance(value, list) and len(value) == len(target.elts)
                self.store(element, value[at] if fits else only_marks(text_of(value)) or UNKNOWN)
        elif isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Attribute):
            self.names[self.dotted(target)] = value

    def dotted(self, node: ast.expr) -> str:
        """The full name behind an expression, through imports and aliases."""
        match node:
            case ast.Name(name):
                return self.imports.get(name, name)
            case ast.Attribute(owner, name):
                return f"{self.dotted(owner)}.{name}".removeprefix("builtins.").removeprefix("__builtins__.")
            case ast.Call(ast.Name("__import__") | ast.Attribute(_, "import_module"), [name, *_]):
                return text_of(self.value(name))
            case ast.Call(ast.Name("getattr"), [owner, name, *_]):
                return f"{self.dotted(owner)}.{text_of(self.value(name))}"
            case ast.Call(function):
                return f"{self.dotted(function)}()"
        return "?"

    def value(self, node: ast.AST) -> Value:
        if isinstance(node, ast.Call):
            self.machine.step()
        match node:
            case ast.Constant(constant):
                text = constant.decode(errors="replace") if isinstance(constant, bytes) else constant
                return (
                    (text if self.machine.marks.origins(text) else clean(text))
                    if isinstance(text, str)
                    else ascii(text)[:40]
                    if not isinstance(text, int) or abs(text) < 1 << 64
                    else UNKNOWN
                )
            case ast.Name(name):
                return self.names.get(name) or self.attribute(self.imports.get(name, name))
            case ast.Attribute(owner, name):
                known = self.attribute(self.dotted(node))
                if known != UNKNOWN:
                    return known
                base = text_of(self.value(owner))
                return (
                    posixpath.dirname(self.machine.absolute(base)) or UNKNOWN
                    if name == "parent"
                    else only_marks(base) or UNKNOWN
                )
            case ast.JoinedStr(parts):
                return self.joined([text_of(self.value(part)) for part in parts])
            case ast.FormattedValue(inner) | ast.Starred(inner) | ast.Await(inner):
                return self.value(inner)
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                values = [self.value(element) for element in elements]
                self.machine.step(sum(len(value) for value in values if isinstance(value, list)) * 8)
                return [item for value in values for item in (value if isinstance(value, list) else [value])]
            case ast.BinOp(left, operator, right):
                return self.operate(self.value(left), operator, self.value(right))
            case ast.Subscript(owner, index):
                return self.subscript(owner, index)
            case ast.NamedExpr(target, source):
                self.bind(target, source)
                return self.names[target.id]
            case ast.Lambda():
                self.pending |= {} if node in self.calls else {node: None}
                return UNKNOWN
            case (
                ast.ListComp(element, loops) | ast.GeneratorExp(element, loops) | ast.SetComp(element, loops)
            ):
                return self.comprehension(element, loops)
            case ast.Call():
                return self.called(node)
            case ast.IfExp(test, body, otherwise):
                self.value(test)
                return self.either(self.value(body), self.value(otherwise))
            case ast.Compare() | ast.UnaryOp():
                for child in ast.iter_child_nodes(node):
                    self.value(child)
                return UNKNOWN
        return (
            only_marks("".join(text_of(self.value(child)) for child in ast.iter_child_nodes(node))) or UNKNOWN
        )

    def either(self, first: Value, second: Value) -> Value:
        return first if first == second else only_marks(text_of(first) + text_of(second)) or UNKNOWN

    def joined(self, pieces: list[str]) -> str:
        self.machine.step(sum(map(len, pieces)))
        return "".join(pieces)

    def attribute(self, dotted: str) -> Value:
        return self.machine.mark("environment") if dotted == "os.environ" else self.names.get(dotted, UNKNOWN)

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
        for item in self.items(loops[0].iter):
            self.store(loops[0].target, item)
            for condition in loops[0].ifs:
                self.value(condition)
            results.append(
                text_of(self.comprehension(element, loops[1:]) if loops[1:] else self.value(element))
            )
        return results

    def called(self, node: ast.Call) -> Value:
        name = self.dotted(node.func)
        args = [self.value(arg) for arg in node.args]
        keywords = {keyword.arg or "": self.value(keyword.value) for keyword in node.keywords}
        if isinstance(node.func, ast.Name) and (function := self.functions.get(node.func.id)):
            return self.invoke(function, args, keywords)
        receiver = self.value(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        if name.endswith(".append") and isinstance(receiver, list) and args and len(receiver) < 256:
            receiver.append(text_of(args[0]))
        return dispatch(Invocation(self, name, receiver, args, keywords))

    def invoke(self, function: Function, args: list[Value], keywords: dict[str, Value]) -> Value:
        count = self.calls[function] = self.calls.get(function, 0) + 1
        is_new = self.pending.pop(function, True) is None
        spent = self.machine.script and count > _CALLS_FOLLOWED
        if not is_new and (function in self.stack or len(self.stack) >= _CALL_DEPTH or spent):
            return UNKNOWN
        self.machine.step(len(self.names) * 4)
        outer = self.names, self.returned
        parameters = [arg.arg for arg in (*function.args.posonlyargs, *function.args.args)]
        defaults = zip(reversed(parameters), map(self.value, reversed(function.args.defaults)), strict=False)
        self.names = self.names | dict.fromkeys(parameters, UNKNOWN) | dict(defaults)
        self.names |= dict(zip(parameters, args, strict=False)) | keywords
        if function.args.vararg:
            self.names[function.args.vararg.arg] = [text_of(arg) for arg in args[len(parameters) :]] or [
                UNKNOWN
            ]
        self.returned = []
        self.stack.append(function)
        if isinstance(function.body, list):
            self.block(function.body)
        else:
            self.returned.append(self.value(function.body))
        self.stack.pop()
        result = self.returned[-1] if self.returned else UNKNOWN
        self.names, self.returned = outer
        return result
