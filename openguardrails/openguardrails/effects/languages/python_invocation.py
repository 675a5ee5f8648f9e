"""One call of a Python library function, and the table of those that are acted out."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from openguardrails.effects.hosts import catalog
from openguardrails.effects.languages.python_values import Value, text_of
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, only_marks
from openguardrails.effects.shell.call import Call

HOST_READS, HOST_WRITES = catalog.python_functions("read"), catalog.python_functions("write")


class Caller(Protocol):
    """The program that calls a library function."""

    call: Call
    code: str
    machine: Machine
    names: dict[str, Value]
    imports: dict[str, str]
    output: list[str]
    has_scratch_database: bool

    @property
    def reaches_live_data(self) -> bool: ...

    def variable(self, name: str) -> str: ...

    def joined(self, pieces: list[str]) -> str: ...

    def fill(self, template: str, values: list[str]) -> str: ...

    def evaluate(self, code: str) -> None: ...


class Invocation(NamedTuple):
    program: Caller
    name: str
    receiver: Value
    args: list[Value]
    keywords: dict[str, Value]

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]

    def arg(self, position: int, *names: str, default: str = "") -> str:
        if position < len(self.args):
            return text_of(self.args[position])
        return next((text_of(self.keywords[name]) for name in names if name in self.keywords), default)

    def path(self, position: int = 0) -> str:
        """The path that is acted on, whether as `os.f(path)` or as `Path(path).f()`."""
        if (
            self.name.startswith(("os.", "shutil.", "io.", "codecs.", "glob."))
            or self.name in HOST_READS + HOST_WRITES
            or "." not in self.name
        ):
            return self.program.machine.home_of(self.arg(position, "path", "file", "src", default=UNKNOWN))
        return self.arg(position - 1) if position else text_of(self.receiver)

    @property
    def home(self) -> str:
        """The home folder, which a test may have moved."""
        home = "".join(self.program.call.shell.lookup("HOME") or [])
        return home if home.startswith("/") else self.program.machine.places.home

    def inputs(self) -> str:
        values = [self.receiver, *self.args, *self.keywords.values()]
        marks = only_marks("".join(map(text_of, values)))
        encodes = self.method in ("dumps", "b64encode", "urlencode", "quote", "hex")
        return (marks if encodes else self.program.machine.marks.without_variables(marks)) or UNKNOWN


Function = Callable[[Invocation], Value | None]
FUNCTIONS: dict[str, Function] = {}


def acts_out(names: str) -> Callable[[Function], Function]:
    """Register full names, and method names that start with a dot."""

    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register
