"""Follow Python through its syntax tree.

In the script that a command runs, every function counts. In a module, only the code that is reached does.
"""

import ast
import posixpath
import re

from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError
from openguardrails.effects import scripts
from openguardrails.effects.languages import orm, python_earlier, python_mocks
from openguardrails.effects.languages.python_functions import IMPORTERS, CallFollower
from openguardrails.effects.languages.python_process import PythonProcess
from openguardrails.effects.languages.python_syntax import parse
from openguardrails.effects.languages.python_values import (
    Class,
    Instance,
    Module,
    Value,
    text_of,
)
from openguardrails.effects.marks import UNKNOWN, only_marks
from openguardrails.effects.shell.call import Call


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


class Program(CallFollower):
    """The code of one script or module."""

    def read(self, code: str) -> str:
        if len(code) > limits.PYTHON_CHARS:
            raise LimitError(f"the Python code is longer than {limits.PYTHON_CHARS:,} characters")
        self.machine.step(len(code) * (4 if self.module is None else 1))
        if self.module is None and "!" in code:  # a notebook's shell lines
            for escape in re.findall(r"(?m)^[ \t]*!(?!=)(.+)", code):
                self.call.sh(escape)
        self.code = code
        self.has_scratch_database = orm.is_scratch(self.call, code)
        try:
            return self.run(parse(code) if self.module is None else self.outline.parse(code))
        except (SyntaxError, ValueError):
            return self.run_unparsed(code)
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

    def block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self.statement(statement)

    def statement(self, node: ast.AST) -> None:
        match node:  # the commonest first
            case ast.Assign():
                for target in node.targets:
                    self.bind(target, node.value)
            case ast.Expr():
                self.value(node.value)
            case ast.If():
                if not self.is_off(node.test):
                    self.value(node.test)
                    self.block(node.body)
                self.block(node.orelse)
            case ast.Import():
                self.imported.add(node)
            case ast.ImportFrom():
                self.imported.add_from(node)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.names[name] = self.definitions[name] = self.define(node)
            case ast.ClassDef(name):
                self.names[name] = self.definitions[name] = self.define_class(node)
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
            is_module = isinstance(source, ast.Call) and dotted in IMPORTERS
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


def _expects_failure(item: ast.withitem) -> bool:
    """A test that something is refused hands it dangerous values on purpose."""
    called = getattr(item.context_expr, "func", None)
    return (getattr(called, "attr", None) or getattr(called, "id", "")).startswith(("raises", "assertRaises"))
