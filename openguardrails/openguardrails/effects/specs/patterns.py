"""Patterns over a command's arguments.

A pattern is a list of terms, and each term a choice of globs separated by `|`:

    word        the next operand
    !word       the next operand, if there is one, is something else
    ...         any operands; `... !word` asks for some later operand that is something else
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
    after_gap: bool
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
    only, after_gap = None, False
    for term in text.split():
        is_negated, choices = term[0] == "!", term.removeprefix("!").split("|")
        if term == "...":
            after_gap = True
        elif term.startswith(("[-", "[]")):
            only = frozenset(term[1:-1].split("|"))
        elif not choices[0].startswith("-"):
            words.append(Word(None if term == "$" else _globs(choices), after_gap, is_negated))
            after_gap = False
        elif is_negated:
            forbidden += map(_option, choices)
        else:
            required.append(tuple(map(_option, choices)))
    if only is not None:
        only |= {option.name for choice in required for option in choice}
    return Pattern(tuple(words), tuple(required), tuple(forbidden), only)
