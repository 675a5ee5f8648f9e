"""Parse Python. A module's functions are mostly never called, so their bodies are parsed only when they are."""

import ast
import re
import warnings
from contextlib import suppress
from typing import cast

from openguardrails.effects.marks import is_known, only_marks

_TEXT = "|".join(
    [
        *(rf"{q}{q}{q}(?:[^{q}\\]++|\\.|{q}(?!{q}{q}))*+{q}{q}{q}" for q in "\"'"),
        *(rf"{q}(?!{q}{q})(?:[^{q}\\\n]++|\\.)*+{q}" for q in "\"'"),
        r"\#[^\n]*+",
    ]
)
"""A string or a comment."""
_LINE = rf"(?:[^\"'\#\\\n]++|{_TEXT}|\\.)*+\n"
_END_OF_LINE = r"[ \t]*+(?:\#[^\n]*+)?\n"
_BRACKET_DEPTH = 6
_PLACEHOLDER = "_function_body_"


def _in_brackets(depth: int) -> str:
    inner = f"|{_in_brackets(depth - 1)}" if depth > 1 else ""
    return rf"[(\[{{](?:[^][(){{}}\"'\#]++|{_TEXT}{inner})*+[)\]}}]"


_UP_TO_A_FUNCTION = re.compile(rf"(?:[^\"'\#\n]++|{_TEXT}|\n(?![ \t]*+(?:async )?def ))*+\n", re.DOTALL)
_FUNCTION = re.compile(
    rf"(?P<indent>[ \t]*+)(?P<head>(?:[^][(){{}}\"'\#:\n]++|{_in_brackets(_BRACKET_DEPTH)}|{_TEXT})++:)"
    rf"{_END_OF_LINE}"
    rf"(?P<body>(?:(?P=indent)[ \t]{_LINE}|{_END_OF_LINE})++)",
    re.DOTALL,
)


class Outline:
    """A module in which a placeholder stands for each function's body, until that is asked for."""

    def __init__(self) -> None:
        self._bodies: dict[str, str] = {}
        self.source = ""

    def parse(self, code: str) -> ast.Module:
        """Where the indentation misleads, as a stray bracket's may, all of it is parsed at once."""
        self.source = code
        lines = code.replace("\r\n", "\n") + "\n"
        if not any(odd in lines for odd in ("\r", "\f", _PLACEHOLDER)):
            with suppress(SyntaxError):
                return parse(self._without_bodies(lines))
        return parse(code)

    def text_of(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> str | None:
        """A function's body, if it is still unparsed."""
        match function.body:
            case [ast.Expr(ast.Name(name))]:
                return self._bodies.get(name)
        return None

    def _without_bodies(self, code: str) -> str:
        pieces: list[str] = []
        done = at = 0
        while skipped := _UP_TO_A_FUNCTION.match(code, at):
            at = skipped.end()
            if function := _FUNCTION.match(code, at):
                self._bodies[name := f"{_PLACEHOLDER}{len(self._bodies)}"] = function["body"]
                pieces += code[done : function.end("head")], name
                done = at = function.end() - 1
        return "".join(pieces) + code[done:]


def parse_body(text: str) -> list[ast.stmt]:
    """The statements of an indented block."""
    block, *rest = parse(f"if 1:\n{text}").body
    return [*cast(ast.If, block).body, *rest]


def parse(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code if is_known(code) else "\n".join(map(_parsable, code.split("\n"))))


def _parsable(line: str) -> str:
    """Outside a string, a mark becomes a name."""
    pieces = re.split(r"""('[^']*'|"[^"]*")""", line)
    return "".join(
        p if at % 2 or is_known(p) else re.sub(f"[{only_marks(p)}]", "_", p) for at, p in enumerate(pieces)
    )
