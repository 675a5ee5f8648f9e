"""One run of a program, as its handler sees it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from openguardrails.effects.marks import UNKNOWN, shown
from openguardrails.effects.model import EffectKind
from openguardrails.effects.programs.options import Options

if TYPE_CHECKING:
    from openguardrails.effects.shell.interpreter import Shell


class Call:
    __slots__ = ("args", "machine", "name", "shell", "stdin")

    def __init__(self, shell: "Shell", argv: list[str], stdin: str) -> None:
        self.shell = shell
        self.machine = shell.machine
        self.name = argv[0]
        self.args = argv[1:]
        self.stdin = stdin

    def announce(self) -> None:
        """Record the run itself, and make it the command that later effects belong to."""
        machine, argv = self.machine, (self.name, *self.args)
        machine.argv = argv if "".join(argv).isascii() else tuple(map(shown, argv))
        machine.emit("exec", self.name)

    def options(self, valued: str = "", *, stop_at_operand: bool = False) -> Options:
        return Options(self.args, valued, stop_at_operand=stop_at_operand)

    def emit(self, kind: EffectKind, detail: str, target: str = "") -> None:
        self.machine.emit(kind, target, detail)

    def read(self, paths: list[str], *, recursive: bool = False) -> str:
        """The files' content, or standard input if there are none."""
        if not paths:
            return self.stdin
        return "".join([self.machine.read(path, self.stdin, recursive=recursive) for path in paths])

    def inputs(self) -> str:
        """The output of a program that we know nothing about: anything that went in may come out."""
        return UNKNOWN + self.machine.marks.without_variables(self.stdin + "".join(self.args))

    def run(self, argv: list[str], stdin: str | None = None) -> str:
        """Start another program."""
        from openguardrails.effects import programs

        if not argv:
            return ""
        with self.machine.nested():
            return programs.run(self.shell, argv, self.stdin if stdin is None else stdin)

    def sh(self, code: str, args: list[str] | None = None, stdin: str | None = None) -> str:
        """Start another shell. `args` begin with `$0`."""
        with self.machine.nested():
            child = self.shell.fork()
            child.variables |= {"0": (args or ["sh"])[:1], "@": (args or [])[1:]}
            child.variables.pop("IFS", None)
            child.alternatives.pop("@", None)
            child.functions, child.traps = {}, []
            child.readonly = set()
            return child.main(code, self.stdin if stdin is None else stdin)


Handler = Callable[[Call], str | None]
"""Acts out a program and returns its output. None stands for `Call.inputs()`."""

HANDLERS: dict[str, Handler] = {}


def handles(names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        for name in names.split():
            assert name not in HANDLERS, name
            HANDLERS[name] = handler
        return handler

    return register
