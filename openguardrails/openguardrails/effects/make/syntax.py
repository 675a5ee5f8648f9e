"""Cut a Makefile's text into lines, and a line at the marks that stand outside `$(...)`."""

import re
from collections.abc import Iterator

_BRACKETS = {"(": re.compile(r"[()]"), "{": re.compile(r"[{}]")}
_PUNCTUATION = re.compile(r"\$[$({]|\\#|[#:;=,()]")


def lines_of(text: str) -> Iterator[str]:
    """Each line, together with those that a backslash joins to it."""
    held: list[str] = []
    for line in text.split("\n"):
        held.append(line.removesuffix("\r"))
        if (len(held[-1]) - len(held[-1].rstrip("\\"))) % 2 == 0:
            yield "\n".join(held)
            held = []
    if held:
        yield "\n".join(held)


def joined(line: str) -> str:
    """A continued line as one."""
    if "\n" not in line:
        return line
    *firsts, last = line.split("\n")
    indent = "\t" * line.startswith("\t")
    return indent + " ".join(filter(None, [*(piece[:-1].strip() for piece in firsts), last.lstrip()]))


def closing(text: str, opening: int) -> int:
    """Where the bracket at `opening` is closed, or the end of the text."""
    depth, opener = 0, text[opening]
    for bracket in _BRACKETS[opener].finditer(text, opening):
        depth += 1 if bracket[0] == opener else -1
        if depth == 0:
            return bracket.start()
    return len(text)


def find(text: str, wanted: str, start: int = 0) -> int:
    """The first of the wanted characters outside any reference, or -1. Brackets also hide a comma."""
    while found := _PUNCTUATION.search(text, start):
        start = found.end()
        if found[0] in ("$(", "${") or (found[0] == "(" and wanted == ","):
            start = closing(text, start - 1) + 1
        elif found[0] in wanted:
            return found.start()
    return -1


def cut(text: str, wanted: str) -> tuple[str, str, str]:
    """As `str.partition`, at the first of the wanted characters outside any reference."""
    at = find(text, wanted)
    return (text, "", "") if at < 0 else (text[:at], text[at], text[at + 1 :])


def arguments(text: str, most: int = 0) -> list[str]:
    """A function's arguments. The last of `most` keeps its commas."""
    found: list[str] = []
    start = 0
    while len(found) + 1 != most and (comma := find(text, ",", start)) >= 0:
        found.append(text[start:comma])
        start = comma + 1
    return [*found, text[start:], *[""] * (most - len(found) - 1)]


def without_comment(line: str) -> str:
    return cut(line, "#")[0].replace("\\#", "#")
