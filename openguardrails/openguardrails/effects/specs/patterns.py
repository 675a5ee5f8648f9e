"""Patterns over a command's arguments.

A pattern is a list of terms, and each term a choice of globs separated by `|`:

    word        the next operand
    !word       the next operand, if there is one, is something else
    ...         any operands; `... !word` asks for some later operand that is something else
    {a|b}       any number of these operands
    $           no more operands
    -f|--flag   an option, anywhere; `--flag=glob` also tests its value
    !--flag     no such option
    [-a|-b]     no options but these, and those that the pattern asks for
"""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import lru_cache
from typing import NamedTuple

Test = Callable[[str], object]


class Word(NamedTuple):
    fits: Test | None  # None is the end of the operands
    gap: Test | None  # the operands that may come first
    is_negated: bool


class Option(NamedTuple):
    name: str
    fits: Test | None  # of its value


class Pattern(NamedTuple):
    words: tuple[Word, ...]
    required: tuple[tuple[Option, ...], ...]  # one of each choice
    forbidden: tuple[Option, ...]
    only: frozenset[str] | None

    @property
    def options(self) -> list[Option]:
        return [*(option for choice in self.required for option in choice), *self.forbidden]


def _globs(choices: list[str]) -> Test:
    return re.compile("|".join(translate(choice.lower()) for choice in choices)).match


def _option(text: str) -> Option:
    name, equals, glob = text.partition("=")
    return Option(name, _globs([glob]) if equals else None)


@lru_cache(maxsize=4096)
def parse(text: str) -> Pattern:
    words, required = [], []
    forbidden: list[Option] = []
    only: frozenset[str] | None = None
    gap: Test | None = None
    for term in text.split():
        is_negated, choices = term[0] == "!", term.removeprefix("!").split("|")
        if term == "...":
            gap = _globs(["*"])
        elif term[0] == "{" and term[-1] == "}":
            gap = _globs(term[1:-1].split("|"))
        elif term.startswith(("[-", "[]")):
            only = frozenset(term[1:-1].split("|"))
        elif not choices[0].startswith("-"):
            words.append(Word(None if term == "$" else _globs(choices), gap, is_negated))
            gap = None
        elif is_negated:
            forbidden += map(_option, choices)
        else:
            required.append(tuple(map(_option, choices)))
    if only is not None:
        only |= {option.name for choice in required for option in choice}
    return Pattern(tuple(words), tuple(required), tuple(forbidden), only)
