"""Text that is partly unknown.

During analysis every value and stream is a string. A piece that only exists at run time, such as
a download, is one private-use character that stands for its Origin. So data flow follows from
ordinary string operations, through any nesting of quotes and languages.
"""

import re

from openguardrails._util.globs import matches
from openguardrails.contract.effects import UNKNOWN_PART, Origin
from openguardrails.contract.errors import LimitError

SPLIT, BRACE_OPEN, BRACE_COMMA, BRACE_CLOSE = map(chr, range(0xF0000, 0xF0004))
UNKNOWN = chr(0xF0010)
ENDLESS = chr(0xF0011)  # a stream with no end, as from `yes`
_OUTPUT = Origin("output")
_FIRST, _LAST = ord(UNKNOWN), 0x10FFFD
_MARK = re.compile(f"[{UNKNOWN}-{chr(_LAST)}]")
_RESERVED = re.compile(f"[{SPLIT}-{chr(_LAST)}\ud800-\udfff]")


def clean(text: str) -> str:
    """Outside text, without the characters that we reserve or that can't be encoded."""
    text = text.replace("\0", "")
    return text if text.isascii() else _RESERVED.sub("\ufffd", text)


def is_known(text: str) -> bool:
    return text.isascii() or not _MARK.search(text)


def only_marks(text: str) -> str:
    """What flows on when the text goes through something that we don't model."""
    if text.isascii():
        return ""
    return text if len(text) == 1 and text >= UNKNOWN else "".join(dict.fromkeys(_MARK.findall(text)))


def without_marks(text: str) -> str:
    return text if text.isascii() else _MARK.sub("", text)


def shown(text: str) -> str:
    return text if text.isascii() else _MARK.sub(UNKNOWN_PART, text)


class Marks:
    """The origins of one analysis."""

    def __init__(self) -> None:
        self._origins = {UNKNOWN: _OUTPUT, ENDLESS: _OUTPUT}
        self._marks: dict[Origin, str] = {}

    def mark(self, origin: Origin) -> str:
        if origin not in self._marks:
            if _FIRST + len(self._origins) > _LAST:
                raise LimitError("the action draws on too many files and variables")
            self._marks[origin] = mark = chr(_FIRST + len(self._origins))
            self._origins[mark] = origin
        return self._marks[origin]

    def without_variables(self, text: str) -> str:
        """The marks that flow through unknown code. It uses a setting such as a token, and doesn't print it."""
        return "".join(
            mark for mark in only_marks(text) if all(o.kind != "variable" for o in self.origins(mark))
        )

    def without_matches(self, text: str, glob: str) -> str:
        """Without the marks of a glob and of the files that it matches."""
        names = {ord(mark): self._origins.get(mark, _OUTPUT).name for mark in only_marks(text)}
        return text.translate(
            {code: None for code, name in names.items() if name == glob or matches(glob, name)}
        )

    def origins(self, text: str) -> tuple[Origin, ...]:
        if text.isascii():
            return ()
        return tuple([self._origins[mark] for mark in only_marks(text) if mark in self._origins])
