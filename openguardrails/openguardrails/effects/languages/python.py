"""Follow Python through its syntax tree.

In the script that a command runs, every function counts. In a module, only the code that is reached does.
"""

import ast
import posixpath
import re
import warnings
from functools import partial

from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError
from openguardrails.effects import project_code, scripts
from openguardrails.effects.languages import orm, python_earlier, python_mocks
from openguardrails.effects.languages.other import run_other
from openguardrails.effects.languages.python_calls import dispatch
from openguardrails.effects.languages.python_expressions import Evaluator
from openguardrails.effects.languages.python_imports import Imports
from openguardrails.effects.languages.python_invocation import Invocation
from openguardrails.effects.languages.python_process import STACK_DEPTH, PythonProcess
from openguardrails.effects.languages.python_values import (
    Class,
    Function,
    FunctionNode,
    Instance,
    Module,
    Reference,
    Value,
    text_of,
)
from openguardrails.effects.marks import UNKNOWN, is_known, only_marks, without_marks
from openguardrails.effects.project_code import Rank
from openguardrails.effects.shell.call import Call

_CALL_DEPTH = 4
_CALLS_FOLLOWED = 16  # of one function in a file, whatever it is given
_NEW_CALLS_FOLLOWED = 256  # if each time it is given another path or command
_PATH_OR_COMMAND = re.compile(r"[/~ ]")
_IMPORTERS = ("__import__", "importlib.import_module")
_CALLS_ITS_ARGUMENT = re.compile(
    r"atexit\.register|(?:fire\.Fire|typer\.run|anyio\.run|map)"
    r"|.*\.(?:Thread|Timer|Process|submit|map|to_thread|run_in_executor|addfinalizer|addCleanup)"
)


def run_python(call: Call, code: str, args: list[str], stdin: str) -> str:
    """A script, or code given in the command."""
    process = PythonProcess(call, args, stdin, read_module)
    is_file = bool(args) and args[0] not in ("-c", "-")
    path = call.machine.absolute(args[0]) if is_file else call.machine.script or UNKNOWN
    process.search_in(posixpath.dirname(path) if is_file else ".")
    output = Program(process, path).read(code)
    process.finish()
    return output


def read_module(process: PythonProcess, module: Module, name: str, code: str) -> None:
    program = module.scope = Program(process, module.path, module)
    program.globals["__name__"] = name or UNKNOWN
    scripts.run_unknown_lines(process.machine, code, program.read)
    program.read(code)


def _parse(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code if is_known(code) else "\n".join(map(_parsable, code.split("\n"))))


def _parsable(line: str) -> str:
    """Outside a string, a mark becomes a name."""
    pieces = re.split(r"""('[^']*'|"[^"]*")""", line)
    return "".join(
        p if at % 2 or is_known(p) else re.sub(f"[{only_marks(p)}]", "_", p) for at, p in enumerate(pieces)
    )


class Program(Evaluator):
    """The code of one script or module."""

    def __init__(self, process: PythonProcess, path: str, module: Module | None = None) -> None:
        super().__init__(
            process, Imports(process, path, Rank.CLOSE if module is None else module.rank.below())
        )
        self.module = module
        self.globals["__file__"] = path
        self.pending: dict[FunctionNode, None] = {}  # defined, and not called so far
        self.calls: dict[FunctionNode, int] = {}
        self.given: set[tuple[FunctionNode, str]] = set()
        self.classes: dict[FunctionNode, Class] = {}  # of each method
        self.stack: list[FunctionNode] = []
        self.returned: list[Value] = []
        self.yielded_in: str | None = None  # the folder in which a generator hands over to its caller
        self.expects_failure = False
        self.output: list[str] = []
        self.has_scratch_database = False
        self.is_guessing = False  # at code that nothing is seen to call

    def read(self, code: str) -> str:
        if len(code) > limits.PYTHON_CHARS:
            raise LimitError(f"the Python code is longer than {limits.PYTHON_CHARS:,} characters")
        self.machine.step(len(code) * (4 if self.module is None else 1))
        if self.module is None and "!" in code:  # a notebook's shell lines
            for escape in re.findall(r"(?m)^[ \t]*!(?!=)(.+)", code):
                self.call.sh(escape)
        self.has_scratch_database = orm.is_scratch(self.call, code)
        try:
            return self.run(_parse(code))
        except (SyntaxError, ValueError):  # perhaps another version's syntax
            is_distant = self.module is not None and self.module.rank is Rank.DISTANT
            return UNKNOWN if is_distant else run_other(self.call, code, self.process.stdin)
        except (RecursionError, MemoryError):
            raise LimitError("the Python code is nested too deeply") from None

    def run(self, tree: ast.Module) -> str:
        if self.machine.context.earlier_code and not self.machine.script:
            self.recall(python_earlier.needed_by(tree, self.machine.context.earlier_code))
        self.block(tree.body)
        self.is_guessing = bool(self.machine.script)
        while self.pending and self.module is None:  # methods and callbacks, whose callers we can't see
            self.invoke(next(iter(self.pending)), [], {})
        output = "\n".join(self.output)
        return (only_marks(output) if self.machine.script else output) or UNKNOWN

    def recall(self, statements: list[ast.AST]) -> None:
        """Take the values that earlier calls left. What those calls did was judged then."""
        machine = self.machine
        judged, files, folders = len(machine.effects), dict(machine.files), (machine.cwd, *machine.other_cwds)
        for statement in statements:
            self.statement(statement)
        del machine.effects[judged:]
        machine.files, self.output, self.pending = files, [], {}
        # That Python may have been started afresh since.
        machine.other_cwds = tuple(folder for folder in folders if folder != machine.cwd)

    def evaluate(self, code: str) -> None:
        """Code that the program hands to `exec`."""
        with self.machine.nested():
            scripts.run_unknown_lines(self.machine, code, self.evaluate)
            run_python(self.call, code, [], UNKNOWN)

    def exported(self, name: str) -> Value | None:
        return self.globals.get(name) or self.imported.value(name)

    @property
    def reaches_live_data(self) -> bool:
        """Whether the code that is being followed really runs, on a database that matters."""
        is_library = self.module is not None and self.module.rank is not Rank.NAMED
        return not (self.has_scratch_database or self.is_guessing or self.process.is_testing or is_library)

    # Statements

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.AST) -> None:
        match node:
            case ast.Import():
                self.imported.add(node)
            case ast.ImportFrom():
                self.imported.add_from(node)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.names[name] = self.definitions[name] = self.define(node)
            case ast.ClassDef(name):
                self.names[name] = self.definitions[name] = self.define_class(node)
            case ast.Assign(targets, value):
                for target in targets:
                    self.bind(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.withitem(value, ast.expr() as target):
                self.bind(target, value)
            case ast.AugAssign(target, operator, value):
                self.bind(target, ast.BinOp(target, operator, value))
            case ast.For(target, items, body, otherwise) | ast.AsyncFor(target, items, body, otherwise):
                self.queries.loop(node)
                for item in self.items(items):
                    self.machine.step()
                    self.store(target, item)
                    self.block(body)
                self.block(otherwise)
            case ast.While(ast.Constant(endless), [ast.Expr(ast.Call(function)), *rest]) if (
                endless and self.dotted(function) == "os.fork" and not rest
            ):
                self.call.emit("wreck", "starts processes without end")
            case ast.If(test, _, otherwise) if self.is_off(test):
                self.block(otherwise)
            case ast.With(items, body) if self.process.is_testing and any(map(_expects_failure, items)):
                outer, self.expects_failure = self.expects_failure, True
                self.block(body)
                self.expects_failure = outer
            case ast.Return(ast.expr() as value):
                self.returned.append(self.value(value))
            case ast.expr():
                self.value(node)
            case _:
                for child in ast.iter_child_nodes(node):
                    self.statement(child)

    def is_off(self, test: ast.expr) -> bool:
        """Whether a condition only holds for a type checker, or for a module that is run as the program."""
        match test:
            case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant(str(name))]) | ast.Compare(
                ast.Constant(str(name)), [ast.Eq()], [ast.Name("__name__")]
            ):
                return self.module is not None and name.startswith("__") and self.globals["__name__"] != name
            case ast.BoolOp(ast.And(), conditions):
                return any(map(self.is_off, conditions))
            case ast.Name() | ast.Attribute():
                return self.dotted(test) == "typing.TYPE_CHECKING"
        return False

    def define(self, node: FunctionNode) -> Function:
        self.pending |= {} if node in self.calls else {node: None}
        if self.module is None:
            for decorator in getattr(node, "decorator_list", ()):
                self.value(decorator)
        return Function(node, self)

    def define_class(self, node: ast.ClassDef) -> Class:
        for expression in (*node.decorator_list, *node.keywords):
            self.value(expression)
        defined = Class([self.value(base) for base in node.bases])
        defined.decorators = node.decorator_list
        self.machine.step(len(defined.members) * 4)
        for statement in node.body:
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
                defined.members[statement.name] = self.define(statement)
                self.classes[statement] = defined
                continue
            self.statement(statement)
            match statement:
                case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), _, ast.expr()):
                    defined.members[name] = self.names[name]
        return defined

    def bind(self, target: ast.expr, source: ast.expr) -> None:
        if isinstance(target, ast.Name) and isinstance(source, ast.Attribute | ast.Name | ast.Call):
            dotted = self.dotted(source.func if isinstance(source, ast.Call) else source)
            is_module = isinstance(source, ast.Call) and dotted in _IMPORTERS
            if is_module or dotted.partition(".")[0] in self.imports.values() or dotted in ("eval", "exec"):
                self.imports[target.id] = self.dotted(source)
        self.store(target, self.value(source))
        self.queries.assign(target, source)

    def store(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for at, element in enumerate(target.elts):
                fits = isinstance(value, list) and len(value) == len(target.elts)
                self.store(element, value[at] if fits else only_marks(text_of(value)) or UNKNOWN)
        elif isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Attribute):
            self.names[self.dotted(target)] = value
            self.store_attribute(target, value)
        elif (
            isinstance(target, ast.Subscript)
            and self.process.is_testing
            and self.dotted(target.value) == "os.environ"
        ):
            python_mocks.set_variable(self.process, text_of(self.value(target.slice)), text_of(value))

    def store_attribute(self, target: ast.Attribute, value: Value) -> None:
        owner = self.named(target.value.id) if isinstance(target.value, ast.Name) else UNKNOWN
        if isinstance(owner, Instance):
            owner.attributes[target.attr] = value
        elif isinstance(owner, Class):
            owner.members[target.attr] = value
        elif isinstance(owner, Module):
            self.process.load(owner)
            if owner.scope:
                owner.scope.globals[target.attr] = value

    # Calls

    def act(self, node: ast.Call | ast.Lambda | ast.Yield) -> Value:
        if isinstance(node, ast.Lambda):
            return self.define(node)
        if isinstance(node, ast.Yield):
            self.returned.append(self.value(node.value) if node.value else UNKNOWN)
            self.yielded_in = self.machine.cwd
            return UNKNOWN
        self.machine.step()
        return self.called(node)

    def called(self, node: ast.Call) -> Value:
        name = self.dotted(node.func)
        args = [self.value(arg) for arg in node.args]
        keywords = {keyword.arg or "": self.value(keyword.value) for keyword in node.keywords}
        receiver = self.value(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        if self.process.is_testing:
            python_mocks.note_mock(self.process, name, node, args)
            if not self.process.mocked.keys().isdisjoint(name.split(".")):
                return UNKNOWN
        if self.reaches_live_data:
            self.queries.check(node, name)
        callee = (
            self.process.member(receiver, node.func.attr)
            if isinstance(node.func, ast.Attribute)
            else receiver
        )
        if isinstance(node.func, ast.Name) and isinstance(
            own := self.definitions.get(node.func.id), Function
        ):
            return self.follow(callee if isinstance(callee, Function) else own, args, keywords, UNKNOWN)
        if (result := self.call_on_code(name, args, keywords)) is not None:
            return result
        if name.endswith(".append") and isinstance(receiver, list) and args and len(receiver) < 256:
            receiver.append(text_of(args[0]))
        return self.follow(callee, args, keywords, dispatch(Invocation(self, name, receiver, args, keywords)))

    def call_on_code(self, name: str, args: list[Value], keywords: dict[str, Value]) -> Value | None:
        """The library's functions that load or start the project's own code."""
        if name in _IMPORTERS and args:
            return self.imported.module(text_of(args[0]))
        if name in ("sys.path.insert", "sys.path.append") and args:
            self.process.search_in(text_of(args[-1]))
        elif name == "runpy.run_module" and args:
            self.call.run(["python", "-m", text_of(args[0])])
        elif name == "super" and self.stack and (defined := self.classes.get(self.stack[-1])):
            parent, own = Instance(defined.inherited), self.names.get("self")
            parent.attributes = own.attributes if isinstance(own, Instance) else {}
            return parent
        elif _CALLS_ITS_ARGUMENT.fullmatch(name):
            for at, value in enumerate([*args, *keywords.values()]):
                given = keywords.get("args", args[at + 1 :])
                if isinstance(value, Function):
                    self.follow(value, list(given) if isinstance(given, list) else [], {}, UNKNOWN)
        return None

    def follow(
        self, callee: Value | None, args: list[Value], keywords: dict[str, Value], assumed: Value
    ) -> Value:
        """Call what the project defines. `assumed` is the result as far as we know it without looking."""
        if not isinstance(callee, Function | Class) or self.expects_failure:
            return assumed
        if isinstance(callee, Class):
            instance = Instance(callee.members, only_marks(text_of(assumed)) or UNKNOWN)
            self.follow(self.process.member(instance, "__init__"), args, keywords, UNKNOWN)
            return instance
        result = callee.call(args, keywords)
        lost = "".join(mark for mark in only_marks(text_of(assumed)) if mark not in UNKNOWN + text_of(result))
        if not lost or isinstance(result, Reference):
            return result
        return [*result, lost] if isinstance(result, list) else result + lost

    def invoke(self, function: FunctionNode, args: list[Value], keywords: dict[str, Value]) -> Value:
        is_new = self.pending.pop(function, True) is None
        if not (self.is_worth_following(function, [*args, *keywords.values()]) or is_new):
            return UNKNOWN
        if self.module is None:
            return self.enter(function, args, keywords)
        rank = max(self.module.rank, self.process.rank.below())
        if not project_code.may_follow(self.machine, rank):
            return UNKNOWN
        if self.process.depth >= STACK_DEPTH:
            self.process.waiting.append(partial(self.invoke, function, args, keywords))
            self.pending[function] = None
            return UNKNOWN
        with self.process.running(self.module, rank):
            return self.enter(function, args, keywords)

    def is_worth_following(self, function: FunctionNode, values: list[Value]) -> bool:
        count = self.calls[function] = self.calls.get(function, 0) + 1
        if function in self.stack or len(self.stack) >= _CALL_DEPTH:
            return False
        if not (self.machine.script and count > _CALLS_FOLLOWED):
            return True
        given = without_marks("\n".join(map(text_of, values)))
        is_news = (function, given) not in self.given and bool(_PATH_OR_COMMAND.search(given))
        self.given.add((function, given))
        return is_news and count <= _NEW_CALLS_FOLLOWED

    def enter(self, function: FunctionNode, args: list[Value], keywords: dict[str, Value]) -> Value:
        self.machine.step(len(self.names) * 4)
        outer = self.names, self.returned, self.yielded_in
        self.names = self.names | self.arguments(function.args, args) | keywords
        self.returned, self.yielded_in = [], None
        self.stack.append(function)
        try:
            if isinstance(function.body, list):
                self.block(function.body)
            else:
                self.returned.append(self.value(function.body))
            self.machine.cwd = self.yielded_in or self.machine.cwd
            return self.returned[-1] if self.returned else UNKNOWN
        finally:
            self.stack.pop()
            self.names, self.returned, self.yielded_in = outer

    def arguments(self, declared: ast.arguments, args: list[Value]) -> dict[str, Value]:
        parameters = [arg.arg for arg in (*declared.posonlyargs, *declared.args)]
        values: dict[str, Value] = dict.fromkeys(parameters, UNKNOWN)
        values.update(zip(reversed(parameters), map(self.value, reversed(declared.defaults)), strict=False))
        values.update(zip(parameters, args, strict=False))
        for parameter, default in zip(declared.kwonlyargs, declared.kw_defaults, strict=True):
            values[parameter.arg] = self.value(default) if default else UNKNOWN
        if declared.vararg:
            values[declared.vararg.arg] = [text_of(arg) for arg in args[len(parameters) :]] or [UNKNOWN]
        return values


def _expects_failure(item: ast.withitem) -> bool:
    """A test that something is refused hands it dangerous values on purpose."""
    called = getattr(item.context_expr, "func", None)
    return (getattr(called, "attr", None) or getattr(called, "id", "")).startswith(("raises", "assertRaises"))
