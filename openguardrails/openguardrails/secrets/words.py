"""Split text into commands and words as a shell would, remembering where each character stood."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Span = tuple[int, int]

_NEARBY_CHARS = 1024  # how far to look for the quotes around a stretch of a long line
_TOKEN = re.compile(
    r"""(?P<end>\|\||&&|[;|&()`\n])|(?P<redirect><<<|<<-?|[<>]+&?)"""
    r"""|(?P<word>(?:[^\s;|&()`<>'"\\]++|\\[^\n]|'[^'\n]*+'|"(?:[^"\\\n]|\\.)*+")++)|\\\n"""
)
_PIECE = re.compile(r"""\$?'([^']*)'|"((?:[^"\\]|\\.)*+)"|\\(.)|([^'"\\$]+|\$)""")
_QUOTING = re.compile(r"""['"\\]""")
_ESCAPED = re.compile(r"""\\([\\"$`])|(.)""")
_PLAINLY_QUOTED = re.compile(
    r"""(?:[^'"\\$`]++|\$(?!['{])|\\.|'[^'\n]*+'|"(?:[^"\\\n`$]|\\.|\$(?![({]))*+")*+""", re.DOTALL
)


class Word(NamedTuple):
    text: str  # without its quotes
    offsets: Sequence[int]  # of each of those characters in the source

    def spans(self, start: int, end: int, source: str) -> Iterator[Span]:
        """Where a part of the word stands in the source. Quotes between its pieces are left out."""
        first = self.offsets[start]
        if self.offsets[end - 1] - first == end - 1 - start:
            yield first, first + end - start
            return
        for last, following in zip(self.offsets[start:end], self.offsets[start + 1 : end], strict=False):
            if source[last + 1 : following] not in ("", "\\"):
                yield first, last + 1
                first = following
        yield first, self.offsets[end - 1] + 1


class Command(NamedTuple):
    words: list[Word]
    fed: list[Word]  # by `<<<`
    heredocs: list[str]  # the words that end them
    ending: str = ""  # such as `|`
    end: int = 0


def commands_in(text: str, start: int, end: int) -> Iterator[Command]:
    command, redirect = Command([], [], []), ""
    for token in _TOKEN.finditer(text, start, end):
        if token["end"]:
            yield command._replace(ending=token[0], end=token.start())
            command = Command([], [], [])
        elif token["word"] and redirect == "<<<":
            command.fed.append(_word(text, *token.span()))
        elif token["word"] and redirect.startswith("<<"):
            command.heredocs.append(_word(text, *token.span()).text)
        elif token["word"] and not redirect:
            command.words.append(_word(text, *token.span()))
        redirect = token["redirect"] or ""
    yield command._replace(end=end)


def _word(text: str, start: int, end: int) -> Word:
    if not _QUOTING.search(text, start, end):
        return Word(text[start:end], range(start, end))
    offsets: list[int] = []
    for piece in _PIECE.finditer(text, start, end):
        if piece.lastindex == 2:
            offsets += [char.end() - 1 for char in _ESCAPED.finditer(text, *piece.span(2))]
        else:
            offsets += range(*piece.span(piece.lastindex or 0))
    return Word("".join(text[at] for at in offsets), offsets)


def first_break(text: str, start: int, end: int) -> int:
    """Where a command first ends within a stretch of the text, or else `end`."""
    nearby = max(start - _NEARBY_CHARS, 0)
    line = max(text.rfind("\n", nearby, start) + 1, nearby)
    tokens = _TOKEN.finditer(text, line, end + _NEARBY_CHARS)
    return min(end, next((token.start() for token in tokens if token["end"] and token.start() >= start), end))


def certain_until(text: str) -> int:
    """Past this offset, a substitution or an unclosed quote may have misled us."""
    match = _PLAINLY_QUOTED.match(text)
    return match.end() if match else 0


def line_around(text: str, at: int) -> Span:
    """With the lines that a backslash joins to it."""
    start = text.rfind("\n", 0, at) + 1
    while text[max(start - 2, 0) : start] == "\\\n":
        start = text.rfind("\n", 0, start - 1) + 1
    end = text.find("\n", at)
    while end > 0 and text[end - 1] == "\\":
        end = text.find("\n", end + 1)
    return start, len(text) if end < 0 else end
