"""A running shell, as the commands that it runs see it."""

import copy
import re
from abc import abstractmethod
from collections.abc import Callable
from typing import Self

from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.shell.expansion import Expander, Value
from openguardrails.effects.shell.syntax import Node

_COMMAND_VARIABLES = frozenset(
    "PAGER GIT_PAGER EDITOR GIT_EDITOR GIT_SSH_COMMAND GIT_EXTERNAL_DIFF LESSOPEN PROMPT_COMMAND".split()
)
_LOADING_VARIABLES = frozenset(
    "PATH LD_PRELOAD LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES BASH_ENV GIT_CONFIG_COUNT GIT_CONFIG_GLOBAL".split()
)
_PRELOADING_VARIABLES = frozenset({"LD_PRELOAD", "LD_AUDIT", "DYLD_INSERT_LIBRARIES"})
_INSTALLED_LIBRARIES = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/", "/usr/local/lib/", "/opt/homebrew/")


class Process(Expander):
    def __init__(self, machine: Machine, run_program: Callable[["Process", list[str], str], str]) -> None:
        super().__init__(machine)
        self.run_program = run_program  # given its words and its input, returns its output
        self.functions: dict[str, Node] = {}
        self.definitions: dict[str, str] = {}  # the text of each function
        self.exported: set[str] = set()
        self.exports_all = False
        self.aims_in_code: tuple[str, ...] = ()  # what the code that started this shell may have set
        self.after_and = False  # whether an `&&` leads here
        self.chained: set[str] = set()  # variables set after one, which a failure leaves as they were
        self.has_moved = False
        self.exits_on_error = False
        self.left_in: tuple[str, ...] = ()  # where it stays if a `cd` fails, whose folder isn't there yet
        self.aliases: dict[str, str] = {}
        self.descriptors: dict[str, str] = {}  # the path behind each open descriptor
        self.locals: list[dict[str, Value | None]] = []
        self.calls: dict[tuple[str, ...], int] = {}
        self.called: set[str] = set()  # holds UNKNOWN once any function may have been called
        self.calling: list[tuple[str, int]] = []
        self.forks = 0
        self.looping = self.replaying = False
        self.traps: list[str] = []  # code that something else will run later
        self.stdin = UNKNOWN

    def assign(self, name: str, value: Value) -> None:
        super().assign(name, value)
        if self.after_and:
            self.chained.add(name)
        if self.exports_all or name in self.machine.context.environment:
            self.exported.add(name)
        if name in _COMMAND_VARIABLES:
            self.traps.append(" ".join(value).lstrip("|"))
        elif name in _LOADING_VARIABLES:
            self.machine.emit("environment", name)
        if name in _PRELOADING_VARIABLES:
            for library in re.split(r"[:\s]+", " ".join(value)):
                if not self._is_installed(library, name):
                    self.machine.emit("expose", library, why="loads a library into other programs")

    def _is_installed(self, library: str, variable: str) -> bool:
        """As an allocator or a sanitizer is: the loader finds it by name, or it is among the system's."""
        machine = self.machine
        if origins := machine.marks.origins(library):
            commands = (effect.argv for effect in machine.effects[-2:])
            from_compiler = any("-print-file-name" in word for argv in commands for word in argv)
            return from_compiler or (len(library) == 1 and origins[0].name == variable)
        return "/" not in library or machine.absolute(library).startswith(_INSTALLED_LIBRARIES)

    def fork(self) -> Self:
        """A subshell, whose changes stay its own."""
        self.machine.step(len(self.variables) * 4)
        child = copy.copy(self)
        for name in (
            "variables",
            "alternatives",
            "references",
            "readonly",
            "functions",
            "descriptors",
            "exported",
        ):
            setattr(child, name, getattr(self, name).copy())
        child.locals = [{}] if self.locals else []
        return child

    @abstractmethod
    def main(self, code: str, stdin: str = UNKNOWN) -> str:
        """Run a whole program, and return its output."""

    @abstractmethod
    def source(self, code: str, stdin: str = UNKNOWN) -> str:
        """Run more code in this shell."""

    @abstractmethod
    def call(self, name: str, arguments: list[str], stdin: str) -> str:
        """Call a shell function."""
