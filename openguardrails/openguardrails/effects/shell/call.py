"""One run of a program, as its handler sees it."""

import base64

from openguardrails.contract.effects import EffectKind
from openguardrails.effects.marks import UNKNOWN, only_marks, shown
from openguardrails.effects.shell.options import Options
from openguardrails.effects.shell.process import Process


class Call:
    __slots__ = ("args", "machine", "name", "shell", "stdin")

    def __init__(self, shell: Process, argv: list[str], stdin: str) -> None:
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

    def emit(self, kind: EffectKind, why: str, target: str = "") -> None:
        self.machine.emit(kind, target, why=why)

    def read(self, paths: list[str], *, recursive: bool = False) -> str:
        """The files' content, or standard input if there are none."""
        if not paths:
            return self.stdin
        return "".join([self.machine.read(path, self.stdin, recursive=recursive) for path in paths])

    def inputs(self) -> str:
        """The output of a program that we know nothing about: anything that went in may come out."""
        return UNKNOWN + self.machine.marks.without_variables(self.stdin + "".join(self.args))

    def decoded(self, text: str) -> str:
        """A mark for decoded data, followed by the plain text where we can work it out."""
        mark = self.machine.mark("decoded", self.name)
        try:
            data = bytes.fromhex(text) if self.name == "xxd" else base64.b64decode(text.strip() + "==")
            return f"{mark}\n{data.decode('ascii').replace(chr(0), '')}"
        except ValueError:
            return mark + only_marks(text)

    def run(self, argv: list[str], stdin: str | None = None) -> str:
        """Start another program."""
        if not argv:
            return ""
        with self.machine.nested():
            return self.shell.run_program(self.shell, argv, self.stdin if stdin is None else stdin)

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
