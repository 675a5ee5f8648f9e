"""What JavaScript, Ruby, PHP and the like do to a database."""

import re

from openguardrails._util.lazy import lazy_regex
from openguardrails.effects.languages import orm, sql
from openguardrails.effects.languages.orm import STRING
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.shell.call import Call

_SENDERS = (
    r"query!?|execute|exec|exec_query|exec_delete|exec_update|raw|unsafe|(?:execute|query)Raw(?:Unsafe)?|statement"
    r"|unprepared|delete|update|run|prepare|sql|do|mysqli_query|pg_query"
)
_TEXT = rf"(?:{STRING})(?:\s*+[+.]\s*+(?:{STRING}|[$\w]++))*+"
_TOKEN = lazy_regex(
    rf"\b(?:{_SENDERS})\s*+\(?\s*+(?:[$\w.]++\s*+,\s*+|\{{\s*+(?:text|sql):\s*+|sql(?=`))?"
    rf"(?:(?P<sent>{_TEXT})|(?P<passed>[$\w]++)(?=\s*+[,)]))"
    rf"|(?<![$\w])(?P<variable>[$\w]++)\s*+=\s*+(?P<kept>{_TEXT})|{STRING}|(?<!\S)(?://|#)[^\n]*"
)
_PIECE = lazy_regex(rf"({STRING})|[$\w]+")
_INTERPOLATION = lazy_regex(r"[$#]\{[^{}]*\}")
_IS_SQL = lazy_regex(
    r"(?i)\s*(?:(?:drop|alter|create) (?:table|database|schema|user|role)\b|truncate [\w\"`]|truncate table\b"
    r"|delete\s+from\b|update\s+\S+\s+set\b|insert\s+into\b|(?:select|with|begin|do|set|grant)\b)"
)
# A server, a library or a test suite: what it holds is not run just because the file is.
_WAITS_FOR_CALLERS = lazy_regex(
    r"\.listen\(|\bcreateServer\(|\bmodule\.exports\b|^[ \t]*+export "
    r"|\b(?:describe|beforeEach|afterEach|it|test)[ (]['\"(]"
    r"|^[ \t]*+(?:class|module|defmodule) [A-Z]",
    re.MULTILINE,
)


def read(call: Call, code: str) -> None:
    if not orm.may_wipe(code) or orm.is_scratch(call, code):
        return
    if call.machine.script and _WAITS_FOR_CALLERS.search(code):
        return
    orm.report_wipes(call, code)
    variables: dict[str, str] = {}
    for token in _TOKEN.finditer(code):
        if token["variable"]:
            variables[token["variable"]] = token["kept"]
        elif _IS_SQL.match(text := _value(token["sent"] or variables.get(token["passed"], ""))):
            sql.run(call, text)


def _value(expression: str) -> str:
    """The text of strings and variables that are joined."""
    joined = "".join(string[1:-1] if string else UNKNOWN for string in _PIECE.findall(expression))
    return re.sub(r"""\\(['"`\\])""", r"\1", _INTERPOLATION.sub(UNKNOWN, joined).replace("\\n", "\n"))
