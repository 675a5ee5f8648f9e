"""Find passwords in the commands that a result lists, as `ps`, a shell's history and a build's log do."""

import re
from collections.abc import Iterator

from openguardrails._util.regex import compile_regex
from openguardrails.secrets import passwords, programs
from openguardrails.secrets.values import looks_secret
from openguardrails.secrets.words import Span

_PROGRAMS = sorted({name for use in programs.ARGUMENTS if not use.when for name in use.programs.split()})
KEYWORD = rf"(?:\b|\\[nt])(?:{'|'.join(_PROGRAMS)}) "
_WITH_OPTION = rf"{KEYWORD}(?:[^\n\\]*? )??(?:-[a-zA-Z]?[pPauUw]|--(?:user|pass|auth))"
_COMMAND = re.compile(r"(?:\\[nt])?((?:[^\n\\]|\\[^nr\n]){0,1000})")


def in_text(text: str, data: bytes) -> Iterator[Span]:
    """Manuals are full of such commands, so only a value that looks like a real password counts."""
    pattern, done = compile_regex(_WITH_OPTION), 0
    while (found := pattern.search(data, done)) and (command := _COMMAND.match(text, found.start())):
        line, start = command[1], command.start(1)
        for first, last in passwords.in_text(line):
            if looks_secret(line[first:last], "password"):
                yield start + first, start + last
        done = max(found.end(), command.end())
