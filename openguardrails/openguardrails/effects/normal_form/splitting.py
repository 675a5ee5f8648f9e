"""Cut shell code into its simple commands and the text between them, losing nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from openguardrails.effects.shell.parser import Parser
from openguardrails.effects.shell.syntax import Assignment, Function, Node, Redirect, Word

_BLANKS = r"(?:[ \t]|\\\n)*+"
_LINES = r"(?:[ \t\n]|\\\n|#[^\n]*+)*+"
_JOINT = re.compile(rf"{_BLANKS}(?:(&&|\|\||\||;)|(?=[#\n])){_LINES}")
_START, _END = re.compile(_LINES), re.compile(rf"{_BLANKS};?{_LINES}")


class DefinesFunction(Exception):
    """So a name may not be the program that it seems."""


@dataclass
class Simple:
    """A simple command. Its words are as typed, with their quotes."""

    before: str = ""  # ";", "&&", "||" or "|", or else all the text since the last command
    assignments: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    redirects: list[tuple[str, str]] = field(default_factory=list)  # such as ("2>&", "1")


def split(code: str) -> tuple[list[Simple], str]:
    """The commands, and any text after the last one that isn't blank. Raises DefinesFunction or LimitError."""
    parser = _Splitter(code)
    parser.script()
    commands, rest = parser.commands, code[parser.done :]
    if any("<<" in operator.replace("<<<", "") for command in commands for operator, _ in command.redirects):
        return commands, rest  # the lines of a heredoc are neither blanks nor comments
    for number, command in enumerate(commands):
        if match := (_JOINT if number else _START).fullmatch(command.before):
            command.before = (number and match[1]) or ";"
        else:
            command.before = f" {command.before}"  # so that it is never taken for an operator
    return commands, "" if _END.fullmatch(rest) else rest


class _Splitter(Parser):
    def __init__(self, text: str, depth: int = 0, budget: list[int] | None = None) -> None:
        super().__init__(text, depth, budget)
        self.commands: list[Simple] = []
        self.done = 0  # where the last piece of a command ended
        self._command_now: Simple | None = None
        self._is_in_piece = False

    def plain_words(self) -> list[Word]:
        return []

    def word(self) -> Word | None:
        start = self.at
        with self._piece() as command:
            word = super().word()
            if command and word is not None:
                command.words.append(self._taken(command, start))
        return word

    def _assignment(self, match: re.Match[str]) -> Assignment:
        with self._piece() as command:
            assignment = super()._assignment(match)
            if command:
                command.assignments.append(self._taken(command, match.start()))
        return assignment

    def _redirect(self, redirects: list[Redirect]) -> bool:
        start = self.at
        with self._piece() as command:
            is_redirect = super()._redirect(redirects)
            if command and is_redirect:
                operator = redirects[-1].descriptor + redirects[-1].operator
                command.redirects.append(
                    (operator, self._taken(command, start)[len(operator) :].lstrip(" \t"))
                )
        return is_redirect

    def _simple(self) -> Node:
        if self._is_in_piece:
            return super()._simple()
        self._command_now = Simple()
        node = super()._simple()
        self._command_now = None
        return node

    def _function(self, name: str) -> Function:
        raise DefinesFunction

    @contextmanager
    def _piece(self) -> Iterator[Simple | None]:
        """Gives the command that the piece belongs to. What is nested in a piece is only a part of its text."""
        was_in_piece, self._is_in_piece = self._is_in_piece, True
        yield None if was_in_piece else self._command_now
        self._is_in_piece = was_in_piece

    def _taken(self, command: Simple, start: int) -> str:
        if not (self.commands and self.commands[-1] is command):
            command.before = self.text[self.done : start]
            self.commands.append(command)
        self.done = self.at
        return self.text[start : self.at]
