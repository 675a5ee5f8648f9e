"""Follow the calls that Python code makes: into its own functions, or to what we know of a library's."""

import ast
import re
from abc import abstractmethod
from functools import partial

from openguardrails.effects import project_code
from openguardrails.effects.languages import python_mocks
from openguardrails.effects.languages.other import run_other
from openguardrails.effects.languages.python_calls import dispatch
from openguardrails.effects.languages.python_expressions import Evaluator
from openguardrails.effects.languages.python_imports import Imports
from openguardrails.effects.languages.python_invocation import Invocation
from openguardrails.effects.languages.python_process import STACK_DEPTH, PythonProcess
from openguardrails.effects.languages.python_syntax import Outline, parse_body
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
from openguardrails.effects.marks import UNKNOWN, only_marks, without_marks
from openguardrails.effects.project_code import Rank

_CALL_DEPTH = 4
_CALLS_FOLLOWED = 16  # of one function in a file, whatever it is given
_NEW_CALLS_FOLLOWED = 256  # if each time it is given another path or command
_PATH_OR_COMMAND = re.compile(r"[/~ ]")
IMPORTERS = ("__import__", "importlib.import_module")
_CALLS_ITS_ARGUMENT = re.compile(
    r"atexit\.register|(?:fire\.Fire|typer\.run|anyio\.run|map)"
    r"|.*\.(?:Thread|Timer|Process|submit|map|to_thread|run_in_executor|addfinalizer|addCleanup)"
)


class CallFollower(Evaluator):
    def __init__(self, process: PythonProcess, path: str, module: Module | None = None) -> None:
        super().__init__(
            process, Imports(process, path, Rank.CLOSE if module is None else module.rank.below())
        )
        self.module = module
        self.code = ""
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
        self.outline = Outline()

    @abstractmethod
    def block(self, statements: list[ast.stmt]) -> None: ...

    @abstractmethod
    def evaluate(self, code: str) -> None: ...

    @property
    def reaches_live_data(self) -> bool:
        """Whether the code that is being followed really runs, on a database that matters."""
        is_library = self.module is not None and self.module.rank is not Rank.NAMED
        return not (self.has_scratch_database or self.is_guessing or self.process.is_testing or is_library)

    def exported(self, name: str) -> Value | None:
        return self.globals.get(name) or self.imported.value(name)

    def define(self, node: FunctionNode) -> Function:
        self.pending |= {} if node in self.calls else {node: None}
        if self.module is None:
            for decorator in getattr(node, "decorator_list", ()):
                self.value(decorator)
        return Function(node, self)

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
        if name in IMPORTERS and args:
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
            if isinstance(function, ast.Lambda):
                self.returned.append(self.value(function.body))
            else:
                self.run_body(function)
            self.machine.cwd = self.yielded_in or self.machine.cwd
            return self.returned[-1] if self.returned else UNKNOWN
        finally:
            self.stack.pop()
            self.names, self.returned, self.yielded_in = outer

    def run_body(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        if (text := self.outline.text_of(function)) is not None:
            try:
                function.body = parse_body(text)
            except (SyntaxError, ValueError):
                # It may call any other function, so the whole module is read, once.
                function.body, module, self.outline.source = [], self.outline.source, ""
                self.run_unparsed(module)
        self.block(function.body)

    def run_unparsed(self, code: str) -> str:
        """For code that this Python can't parse, such as another version's."""
        is_distant = self.module is not None and self.module.rank is Rank.DISTANT
        return UNKNOWN if is_distant else run_other(self.call, code, self.process.stdin)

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
