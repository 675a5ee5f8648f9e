"""Find the passwords that a command is given.

A person approves the masked command, so whatever could be a command, a substitution or a path stays in sight.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, islice
from typing import Any

from openguardrails._util.regex import compile_regex, compile_set
from openguardrails.secrets import programs
from openguardrails.secrets.programs import Use
from openguardrails.secrets.words import (
    Command,
    Span,
    Word,
    certain_until,
    commands_in,
    first_break,
    line_around,
)

_NAMES = {name for use in (*programs.ARGUMENTS, *programs.INPUT) for name in use.programs.split()}
_NOT_A_SCHEME = "(?:$|[^:]|:$|:[^/])"  # `https` is a program too, and every URL would look like a command
KEYWORD = (
    rf"(?:\b|\\[nt])(?:{'|'.join(sorted(_NAMES))})\b{_NOT_A_SCHEME}|{programs.SECRET_NAME}"
    r"|(?i:cookie|authorization|identified|\bpwd|-key)|(?:\b|\\[nt])PW=|PASS="
)
"""Any text in which something could be found holds this, as it is and as JSON."""

_NESTING = 4
_NAMES_PER_COMMAND = 8
_HEREDOC_LINES = 200
# After one of these, a word is a path or a text, whatever program it is named like.
_TAKES_PATHS = frozenset(
    "rm rmdir unlink shred mv cp ln dd chmod chown mkdir find tee cat grep truncate rsync scp tar".split()
)
_READS_AGAIN = frozenset("eval ssh watch su parallel".split())  # these give their arguments to a shell
_SHELLS = frozenset("sh bash zsh dash ksh su python python3 perl node".split())
_SUBSTITUTION = re.compile(r"\$[({]|`|[<>]\(|\n")
_OPERATOR = re.compile(r"[;|&<>()]")
_AND_OR = re.compile(r"&&|\|\|")
_PATH_OR_OPTION = re.compile(r"[/~*-]|\.\.?(?:/|$)|\.\w+/|\$(?:HOME|PWD)\b|[;|&\s]|@\S*[./]|file://")
_COMMAND_LINE = re.compile(r"\s['\"]?(?:[/~*]|-+\w|\.\.?(?:/|\s|$)|\$\w)|\s(?:&&|\|\|?)\s")
_NO_SECRET = re.compile(r"\$\w+|\d+:\d+(?:/\w+)?|(?:%s|\\n|:)+")
_MASKED = re.compile(r"\[REDACTED:[a-z-]+\](?:$|[$`])")
_COOKIES = re.compile(r"(?i)(?:-H|--header=)?(?:set-)?cookie:")
_COOKIE_VALUE = re.compile(r"=([^;\s]+)")
_INPUT_LINE = re.compile(r"(?:[^\\\n]|\\[^n])+|\\n")
_RUNS_VARIABLE = re.compile(r"""(?:^|[;|&(\n]|\beval|\bsudo|-c)[ "']{0,4}\$\{?(\w+)""")

Part = tuple[Word, int, int]


def maskable_length(value: str, *, is_inert: bool) -> int:
    """How much of a value may be hidden. An inert one is surely a single argument that no shell reads again."""
    if _PATH_OR_OPTION.match(value) or _NO_SECRET.fullmatch(value) or _MASKED.match(value):
        return 0
    stop = _SUBSTITUTION.search(value)
    length = stop.start() if stop else len(value)
    if not is_inert and (operator := _OPERATOR.search(value, 0, length)):
        length = operator.start()
    return 0 if _COMMAND_LINE.search(value, 0, length) else length


def reads_as_command(value: str) -> bool:
    return maskable_length(value, is_inert=True) < len(value)


def in_text(text: str, depth: int = 0) -> list[Span]:
    data = text.encode("ascii", "replace")  # one byte for each code point keeps the offsets
    keyword, done = compile_regex(KEYWORD), 0
    if depth > _NESTING or not (found := keyword.search(data)):
        return []
    certain, runs_variable = certain_until(text), bool(_RUNS_VARIABLE.search(text))
    spans: list[Span] = []
    breaks: list[int] = []
    while found:
        start, done = line_around(text, found.start())
        previous = None
        for command in commands_in(text, start, done):
            breaks.append(command.end)
            is_inert = command.end <= certain and not runs_variable
            parts = [
                *_in_words(command.words, depth, is_inert),
                *_in_input(command, previous, text, done, is_inert),
            ]
            spans += [span for word, first, last in parts for span in word.spans(first, last, text)]
            previous = command
        found = keyword.search(data, done) if done < len(data) else None
    return spans + list(_in_statements(text, data, breaks, certain))


def run_variables(text: str) -> tuple[str, ...]:
    """How the text would start to assign each variable that it runs as a command."""
    names = set(_RUNS_VARIABLE.findall(text)) if "$" in text else ()
    return tuple(f"{name}={quote}" for name in names for quote in ("", "'", '"'))


def in_argv(argv: Sequence[str]) -> list[list[Span]]:
    """The passwords in each of a program's arguments."""
    words = [Word(arg, range(len(arg))) for arg in argv]
    spans: dict[int, list[Span]] = {id(word): [] for word in words}
    for word, start, end in _in_words(words, 0, True):
        spans[id(word)].append((start, end))
    return list(spans.values())


def command_end(text: str, start: int, end: int) -> int:
    """Where a stretch of text would run into a substitution or another command, or else `end`."""
    if stop := _SUBSTITUTION.search(text, start, end):
        end = stop.start()
    if not _OPERATOR.search(text, start, end):
        return end
    if joined := _AND_OR.search(text, start, end):
        end = joined.start()
    return first_break(text, start, end)


def _in_words(words: list[Word], depth: int, is_inert: bool) -> Iterator[Part]:
    names = [word.text.rpartition("/")[2].removesuffix(".exe") for word in words]
    is_inert = is_inert and _READS_AGAIN.isdisjoint(names)
    plain = words[: next((at for at, name in enumerate(names) if name in _TAKES_PATHS), len(words))]
    for word, start, end in [*_in_arguments(plain), *_in_cookies(plain)]:
        if length := maskable_length(word.text[start:end], is_inert=is_inert):
            yield word, start, start + length
    for word in words:
        if " " in word.text:  # it may be a command or a statement itself
            yield from ((word, *span) for span in in_text(word.text, depth + 1))


def _in_arguments(words: list[Word]) -> Iterator[Part]:
    yield from _matching(programs.ANY_PROGRAM, words)
    patterns = defaultdict(list)
    for use, arguments in _uses(programs.ARGUMENTS, words):
        patterns[len(arguments)].append(use.pattern)
    for count, same_arguments in patterns.items():
        yield from _matching(same_arguments, words[len(words) - count :])


def _in_cookies(words: list[Word]) -> Iterator[Part]:
    for word in words:
        if _COOKIES.match(word.text):
            yield from ((word, *value.span(1)) for value in _COOKIE_VALUE.finditer(word.text))


@cache
def _by_program(table: tuple[Use, ...]) -> dict[str, list[Use]]:
    return {name: [use for use in table if name in use.programs.split()] for name in _NAMES}


def _uses(table: tuple[Use, ...], words: list[Word]) -> Iterator[tuple[Use, list[Word]]]:
    """The rows that apply to a command, behind any wrapper, each with its program's arguments."""
    named: dict[str, int] = {}  # where each first stands, since its arguments include those of the others
    for at, word in enumerate(words):
        name = word.text.rpartition("/")[2].removesuffix(".exe")
        name = name if at else name.rpartition("=")[2]  # a command that is kept in a variable
        if name in _TAKES_PATHS:
            break
        is_other_name = at > 0 and words[at - 1].text in ("ssh", "--name")
        if name in _NAMES and not (is_other_name or word.text.startswith("/etc/")):
            named.setdefault(name, at)
    for name, at in islice(named.items(), _NAMES_PER_COMMAND):
        arguments = words[at + 1 :]
        for use in _by_program(table)[name]:
            if not use.when or any(re.fullmatch(use.when, word.text[:80]) for word in arguments):
                yield use, arguments


@cache
def _any_of(patterns: tuple[str, ...]) -> Any:
    """Tells in one pass which of the patterns fit."""
    return compile_set(patterns)


def _matching(patterns: Sequence[str], words: list[Word]) -> Iterator[Part]:
    line = "\0".join(["", *(word.text for word in words)]).encode("ascii", "replace")
    fitting = _any_of(tuple(patterns)).Match(line) or ()
    starts = list(accumulate((len(word.text) + 1 for word in words), initial=1)) if fitting else []
    for number in fitting:
        for match in compile_regex(patterns[number]).finditer(line):
            start, end = match.span(1)
            at = bisect_right(starts, start) - 1
            yield words[at], start - starts[at], end - starts[at]


def _in_input(
    command: Command, previous: Command | None, text: str, end: int, is_inert: bool
) -> Iterator[Part]:
    """What is piped, or given by `<<<` or a here-document, to a program that reads a password."""
    if not (command.fed or command.heredocs or (previous and previous.ending == "|")):
        return
    names = [word.text.rpartition("/")[2] for word in command.words]
    if "-c" not in names and not _SHELLS.isdisjoint(names):  # that shell might run the input
        return
    for use, _ in _uses(programs.INPUT, command.words):
        lines = list(_input_lines(command, previous, text, end))
        for word, start, stop in lines[:1] if use.programs == "sudo" else lines:
            match = re.match(use.pattern, word.text[start:stop])
            if match and (length := maskable_length(match[1], is_inert=is_inert)):
                yield word, start + match.start(1), start + match.start(1) + length


def _input_lines(command: Command, previous: Command | None, text: str, end: int) -> Iterator[Part]:
    words, heredocs = list(command.fed), list(command.heredocs)
    if previous and previous.ending == "|" and previous.words:
        heredocs += previous.heredocs
        if previous.words[0].text in ("echo", "printf", "yes"):
            words += [word for word in previous.words[1:] if not _NO_SECRET.fullmatch(word.text)]
    for word in words:
        if not re.fullmatch("-[neE]+", word.text):
            yield from ((word, *line.span()) for line in _INPUT_LINE.finditer(word.text) if line[0] != r"\n")
    body = text[end + 1 : end + 1 + _HEREDOC_LINES * 80].split("\n") if heredocs else []
    closing = next((at for at, line in enumerate(body) if line.strip() in heredocs), 0)
    for line in body[:closing]:
        yield Word(line, range(end + 1, end + 1 + len(line))), 0, len(line)
        end += len(line) + 1


def _in_statements(text: str, data: bytes, breaks: list[int], certain: int) -> Iterator[Span]:
    for pattern in programs.STATEMENTS:
        for match in compile_regex(pattern).finditer(data):
            start, end = match.span(match.lastindex)
            following = bisect_right(breaks, start - 1)
            end = min([end, *breaks[following : following + 1]])
            is_quoting = text[start:end].strip("\\'\"") != text[start:end]  # the word's own text will show it
            if not is_quoting and (length := maskable_length(text[start:end], is_inert=end <= certain)):
                yield start, start + length
