"""One run of a program, as its handler sees it."""

import base64
from typing import NamedTuple

from openguardrails.contract.effects import EffectKind
from openguardrails.effects.marks import ENDLESS, UNKNOWN, only_marks, shown
from openguardrails.effects.shell.aims import aims_in, aims_of
from openguardrails.effects.shell.options import NO_GRAMMAR, Grammar, Options
from openguardrails.effects.shell.process import Process

ENDLESS_DEVICES = ("/dev/zero", "/dev/random", "/dev/urandom")


class Doubt(NamedTuple):
    """A handler's reading of arguments in which an unknown option is followed by a word."""

    args: list[str]  # all of the call's
    offset: int  # where the ones that were parsed begin
    options: Options
    ends_options: bool  # whether that word was taken for the start of a command
    knows_letters: bool  # a handler lists every letter that takes a value, unless a spec lists the flags

    def positions(self) -> list[int]:
        """Of the words that may be values. An option that the handler asked about is one that it knows."""
        return [
            self.offset + at
            for at, name in self.options.doubts.items()
            if name not in self.options.asked and not (len(name) == 2 and self.knows_letters)
        ]


class Call:
    __slots__ = ("args", "doubts", "grammar", "machine", "name", "shell", "stdin")

    def __init__(self, shell: Process, argv: list[str], stdin: str, grammar: Grammar = NO_GRAMMAR) -> None:
        self.grammar = grammar
        self.doubts: list[Doubt] = []
        self.shell = shell
        self.machine = shell.machine
        self.name = argv[0]
        self.args = argv[1:]
        self.stdin = stdin

    def announce(self) -> None:
        """Record the run itself, and make it the command that later effects belong to."""
        machine, argv = self.machine, (self.name, *self.args)
        machine.argv = argv if "".join(argv).isascii() else tuple(map(shown, argv))
        folder, aims = "" if machine.other_cwds else machine.cwd, aims_of(self.shell)
        machine.emit("exec", self.name, folder=folder, aims=aims)

    def options(self, valued: str = "", *, stop_at_operand: bool = False) -> Options:
        """The arguments, as the program's spec reads them. `valued` adds options that take a value."""
        return self.options_in(self.args, valued, stop_at_operand=stop_at_operand)

    def options_in(
        self,
        rest: list[str],
        valued: str = "",
        *,
        subcommand: str = "",
        stop_at_operand: bool = False,
        count: int | None = None,
    ) -> Options:
        """As `options`, for the last of the arguments, such as those after a subcommand. Only `count` are read."""
        grammar = self.grammar.subcommands.get(subcommand, self.grammar)
        options = Options(rest[:count], valued, stop_at_operand=stop_at_operand, grammar=grammar)
        if options.doubts:
            knows_letters = not (stop_at_operand or grammar.flags)
            self.doubts.append(
                Doubt(self.args, len(self.args) - len(rest), options, stop_at_operand, knows_letters)
            )
        return options

    def emit(self, kind: EffectKind, why: str, target: str = "") -> None:
        self.machine.emit(kind, target, why=why)

    def read(self, paths: list[str], *, recursive: bool = False) -> str:
        """The files' content, or standard input if there are none."""
        if not paths:
            return self.stdin
        if len(paths) == 1 and paths[0] in ENDLESS_DEVICES:
            return ENDLESS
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

    def aimed_by(self, code: str) -> "Call":
        """This call, for starting programs with the variables that its code may set."""
        if not (aims := aims_in(code)):
            return self
        aimed = Call(self.shell.fork(), [self.name, *self.args], self.stdin)
        aimed.shell.aims_in_code += aims
        return aimed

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
