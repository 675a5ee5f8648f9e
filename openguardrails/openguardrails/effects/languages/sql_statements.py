"""Cut SQL into statements, as a dialect quotes and comments.

This is not sqlglot's tokenizer, which takes seconds over a dump and gives up on a client's own commands.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from openguardrails.effects.marks import UNKNOWN

_PLAIN_STRING = r"'(?:[^']++|'')*+'"
_ESCAPED_STRING = r"'(?:[^'\\]++|\\.|'')*+'"
_DOUBLE_QUOTED = r'"(?:[^"]++|"")*+"'
_ESCAPED_DOUBLE_QUOTED = r'"(?:[^"\\]++|\\.|"")*+"'
_BACKTICKED = r"`(?:[^`]++|``)*+`"
_BRACKETED = r"\[[^][]*+\]"
_LINE_COMMENT = r"--[^\n\r]*+"


class Dialect(NamedTuple):
    strings: str
    names: str  # quoted ones
    comments: str  # that end with their line
    nests_comments: bool = False
    has_dollar_quotes: bool = False


POSTGRES = Dialect(
    rf"(?<![\w$])[eE]{_ESCAPED_STRING}|{_PLAIN_STRING}",
    _DOUBLE_QUOTED,
    _LINE_COMMENT,
    nests_comments=True,
    has_dollar_quotes=True,
)
MYSQL = Dialect(f"{_ESCAPED_STRING}|{_ESCAPED_DOUBLE_QUOTED}", _BACKTICKED, r"(?:--(?!\S)|#)[^\n]*+")
SQLITE = Dialect(_PLAIN_STRING, f"{_DOUBLE_QUOTED}|{_BACKTICKED}|{_BRACKETED}", r"--[^\n]*+")
TSQL = Dialect(_PLAIN_STRING, f"{_DOUBLE_QUOTED}|{_BRACKETED}", _LINE_COMMENT, nests_comments=True)

_OF_CLIENT = {
    **dict.fromkeys(("psql", "pgcli", "cockroach", "duckdb"), POSTGRES),
    **dict.fromkeys(("mysql", "mariadb", "mycli"), MYSQL),
    **dict.fromkeys(("sqlite3", "sqlite", "litecli"), SQLITE),
    **dict.fromkeys(("sqlcmd", "osql"), TSQL),
}
_DIALECTS_DIFFER = re.compile(r'["`[\\$#]|--\S|/\*|\r(?!\n)')
_CLIENT_COMMAND = (
    r"\\[gG]\b|\\[^\n;\\]*+|^[ \t]*+(?:\.[a-z][^\n;]*+|(?i:go)[ \t\r]*+$|(?i:delimiter|source) [^\n;]*+)"
)
_STARTS_A_TOKEN = r"[^\w (),.=]|[eE]'|^|\Z"  # spares most characters a try of each kind of token
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_COPIES_ROWS = re.compile(r"copy .* from stdin\b")
_REST_OF_LINE_IS_BLANK = re.compile(r"[ \t\r]*+\n")
_PLAIN_INSERTS = re.compile(  # that every dialect reads alike
    r"""(?i)(?:\s*+insert into [\w.]*+(?:"\w++"|`\w++`)?+ ?(?:\((?:[\w, ]|"\w++"|`\w++`)*+\) ?)?values"""
    r"(?:[\d\s(),.+]++|-(?!-)|'[^'\\]*+'|null|true|false)*+;)*+"
)
_INSERTS_LISTED = 100
_NUMBERED_STRING = re.compile(r"'(\d+)'")
_NOT_IN_A_NAME = re.compile(rf"[^\w.#{UNKNOWN}-\U0010fffd]")


class Statement(NamedTuple):
    code: str  # in lower case, with single spaces and no comments; each string is a number in quotes
    strings: list[str]  # by that number

    @property
    def shape(self) -> str:
        """The code with its strings emptied."""
        return _NUMBERED_STRING.sub("''", self.code)

    def strings_after(self, start: int) -> list[str]:
        numbers = map(int, _NUMBERED_STRING.findall(self.code, start))
        return [self.strings[number] for number in numbers if number < len(self.strings)]


class ClientCommand(NamedTuple):
    """A line for the client itself, such as `\\copy` or `.read`."""

    name: str
    rest: str


def dialects_for(client: str, text: str) -> tuple[Dialect, ...]:
    """Every dialect that the text may be in, as far as that changes how it is cut."""
    if client in _OF_CLIENT:
        return (_OF_CLIENT[client],)
    return (POSTGRES, MYSQL, SQLITE, TSQL) if _DIALECTS_DIFFER.search(text) else (POSTGRES,)


@cache
def _tokens(dialect: Dialect) -> re.Pattern[str]:
    dollar = r"(?<![\w$])\$(?:[^\W\d]\w*+)?\$" if dialect.has_dollar_quotes else "(?!)"
    executed = r"/\*M?!\d*+|\*/" if dialect is MYSQL else "(?!)"
    return re.compile(
        rf"(?={_STARTS_A_TOKEN})(?:(?P<string>{dialect.strings})|(?P<name>{dialect.names})|(?P<end>;|\Z)"
        rf"|(?P<space>{dialect.comments}|{executed})|(?P<comment>/\*)|(?P<dollar>{dollar})"
        rf"|(?P<command>{_CLIENT_COMMAND})|(?P<unclosed>['\"`]))",
        re.DOTALL | re.MULTILINE,
    )


def split(text: str, dialect: Dialect) -> Iterator[Statement | ClientCommand]:
    """Plain INSERTs are passed over once there have been many, as in a dump."""
    tokens, at, count = _tokens(dialect), 0, 0
    last_end_of_rows = text.rfind("\n\\.")
    pieces: list[str] = []
    numbers: dict[str, int] = {}
    while token := tokens.search(text, at):
        pieces.append(text[at : token.start()])
        kind, at = token.lastgroup, token.end()
        if kind == "string":
            pieces.append(f"'{numbers.setdefault(_unquoted(token[0]), len(numbers))}'")
        elif kind == "dollar":
            end = _end_of(token[0], text, at)
            pieces.append(f"'{numbers.setdefault(text[at:end], len(numbers))}'")
            at = end + len(token[0])
        elif kind == "name":
            pieces.append(f'"{_NOT_IN_A_NAME.sub("_", token[0][1:-1])}"')
        elif kind in ("space", "comment", "unclosed"):  # what follows an unclosed quote is read as code
            pieces.append(" ")
            at = _end_of_comment(text, at, dialect) if kind == "comment" else at
        else:
            if code := " ".join("".join(pieces).lower().split()):
                yield Statement(code, list(numbers))
            pieces, numbers = [], {}
            if kind == "command":
                name, _, rest = token[0].strip().partition(" ")
                yield ClientCommand(name.lower(), rest.strip())
            elif not token[0]:
                return
            elif (
                at <= last_end_of_rows and _COPIES_ROWS.match(code) and _REST_OF_LINE_IS_BLANK.match(text, at)
            ):
                at = text.find("\n\\.", at) + 3
            elif code.startswith("insert") and (count := count + 1) > _INSERTS_LISTED:
                inserts = _PLAIN_INSERTS.match(text, at)
                at = inserts.end() if inserts else at


def _unquoted(string: str) -> str:
    quote = string[-1]
    return string.lstrip("eE")[1:-1].replace(quote * 2, quote)


def _end_of(closing: str, text: str, start: int) -> int:
    end = text.find(closing, start)
    return len(text) if end < 0 else end


def _end_of_comment(text: str, start: int, dialect: Dialect) -> int:
    if not dialect.nests_comments:
        return _end_of("*/", text, start) + 2
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(text)
