"""Whether a database statement, or a script for sed or awk, is known to change nothing."""

import re

from openguardrails._util.lazy import lazy_regex
from openguardrails.contract.effects import UNKNOWN_PART
from openguardrails.effects.shell.options import Options

SCRIPTED = ("sed", "awk", "mawk", "nawk")
_LONGEST = 1000  # a longer statement is recorded only in part
_QUERY = lazy_regex(r"[( ]*(?:select|with|values|table|explain)\b")
_LOOKUP = lazy_regex(
    r"(?:show|describe|desc|use)\b.*|(?:begin|commit|rollback)(?: transaction)?(?: read only)?"
    r"|pragma (?:\w+_(?:info|list|check|count)\b[^=]*|\w+_(?:version|mode|size))"
    r"|\\(?:d\w*|l|list|c|connect|conninfo|x|t|a|timing|s[fv]|z|q|\?)\+?(?: [\w.*\"]+)?|\\g"
    r"|\.(?:tables|schema|indexes|indices|databases|dbinfo|dump|fullschema|headers?|mode|width|timer|show|quit|exit)"
    r"(?: [\w%]+)*"
)
_CHANGE = lazy_regex(
    r"\b(?:insert|update|delete|merge|into|create|drop|alter|truncate|execute|exec|call)\b|\\(?!g$)"
)
_CALLED = lazy_regex(r'([\w$]+|["`\]]) ?\(')
_BEFORE_BRACKETS = frozenset(
    "select from where and or not in as on by join using exists any all over filter values with union having "
    "when then else case between like is limit distinct group lateral explain materialized interval".split()
)
_READING_FUNCTION = lazy_regex(
    r"count|sum|avg|min|max|round|floor|ceil(?:ing)?|abs|mod|power|sqrt|greatest|least|stddev\w*|percentile_\w+"
    r"|coalesce|nullif|ifnull|isnull|iif|if|cast|convert|numeric|decimal|varchar|char|typeof|top"
    r"|now|age|date|time|datetime|year|month|day|hour|extract|strftime|julianday|curdate|getdate|today"
    r"|date_(?:trunc|part|format|add|sub)|datediff|dateadd|timestampdiff|to_(?:char|date|timestamp)"
    r"|from_unixtime|unix_timestamp|current_(?:setting|database|schema|user|timestamp)|version|database|user"
    r"|length|char_length|lower|upper|left|right|trim|substr(?:ing)?|concat(?:_ws)?|replace|split_part|format|md5"
    r"|regexp_replace|(?:array|string|json|jsonb)_agg|group_concat|array_length|unnest|generate_series"
    r"|json_extract|jsonb?_(?:pretty|build_object|array_length)|row_number|rank|dense_rank|lag|lead"
    r"|pg_\w*size(?:_pretty)?|pg_(?:is|last|get|stat_get|current_wal)_\w+|pg_wal_lsn_diff|pg_blocking_pids"
    r"|pg_backend_pid|pg_postmaster_start_time"
)
_READING_METHOD = lazy_regex(
    r"find|findone|count|countdocuments|estimateddocumentcount|distinct|limit|skip|sort|pretty|toarray|explain"
    r"|stats|serverstatus|currentop|status|version|hello|getcollection|getcollectionnames|getindexes"
    r"|getsiblingdb|objectid|isodate|date"
)

_SED_ADDRESS = r"(?:[\d$~+]+|/(?:[^/\\\n[]|\\.|\[[^]/\n]*\])*/I?)"
_SED_SCRIPT = lazy_regex(
    rf"(?:[\s;{{}}]|(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?)? *!? *(?:[pdqnN={{]|"
    r"s(?P<mark>[/|#,@])(?:(?!(?P=mark))[^\\\n[]|\\.|\[(?:(?!(?P=mark))[^]\n])*\])*(?P=mark)"
    r"(?:(?!(?P=mark))[^\\\n]|\\.)*(?P=mark)[gpiI\d]*+(?=[\s;}]|$)))*+"
)
_AWK_CHANGE = lazy_regex(r"system|getline|@")
_REDIRECTION = lazy_regex(r">|(?<!\|)\|(?!\|)")


def is_reading_statement(statement: str) -> bool:
    """A function that we don't know may write, as `select archive_orders()` does."""
    statement = statement.lower()
    if len(statement) >= _LONGEST or UNKNOWN_PART in statement:
        return False
    called = _CALLED.findall(statement)
    if statement.startswith(("db.", "rs.", "sh.")):
        return not re.search(r"[=`]|\) ?\(", statement) and all(map(_READING_METHOD.fullmatch, called))
    if _QUERY.match(statement):
        functions = (name for name in called if name not in _BEFORE_BRACKETS)
        return not _CHANGE.search(statement) and all(map(_READING_FUNCTION.fullmatch, functions))
    return bool(_LOOKUP.fullmatch(statement)) and not re.search(r"\bwhere\b.*\(", statement)


def script_of(options: Options) -> str:
    """The script or pattern that sed, awk or grep is given on its command line."""
    return "\n".join(options.values("-e", "--expression", "--source", "--regexp") or options.operands[:1])


def has_writing_script(name: str, options: Options) -> bool:
    """Whether it is sed or awk, with a script that may do more than print."""
    if name not in SCRIPTED:
        return False
    script = script_of(options)
    if len(script) >= _LONGEST or UNKNOWN_PART in script:
        return True
    if name == "sed":
        return not _SED_SCRIPT.fullmatch(script)
    return bool(_AWK_CHANGE.search(script) or _REDIRECTION.search(script.partition("print")[2]))
