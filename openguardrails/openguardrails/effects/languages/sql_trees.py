"""What only a statement's syntax tree tells. Importing sqlglot is slow, so import this module on first use."""

import logging
import re
from contextvars import ContextVar
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

from openguardrails.effects.languages.sql_statements import Statement
from openguardrails.effects.marks import UNKNOWN

_GRAMMARS = ("postgres", "mysql", "tsql")
_SUPPLIED_LATER = re.compile(rf"%(?:\(\w+\))?[sdil]|\$\d+|\?\d*|(?<![:\w]):\w+|[{UNKNOWN}-\U0010fffd]+")

_is_parsing = ContextVar("is_parsing", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _is_parsing.get())  # the host's own use still logs


def _parse(code: str) -> Any:
    """The tree in the first grammar that fits, or None."""
    code = _SUPPLIED_LATER.sub("supplied_later", code)
    parsing = _is_parsing.set(True)
    try:
        for grammar in _GRAMMARS:
            try:
                tree = sqlglot.parse_one(code, read=grammar)
            except Exception:  # on odd input, sqlglot raises more than its own errors
                continue
            if not isinstance(tree, exp.Command):
                return tree
        return None
    finally:
        _is_parsing.reset(parsing)


def changes_every_row(statement: Statement) -> bool | None:
    """Whether a DELETE or an UPDATE is narrowed by nothing. None if it can't be parsed."""
    tree = _parse(statement.code)
    if not isinstance(tree, exp.Delete | exp.Update):
        return None
    for literal in tree.find_all(exp.Literal):
        if literal.is_string and literal.name.isdecimal() and int(literal.name) < len(statement.strings):
            literal.set("this", statement.strings[int(literal.name)])
    is_joined = any(join.args.get("on") and join.parent_select is None for join in tree.find_all(exp.Join))
    return not is_joined and _takes_every_row(tree, tree.this.name if tree.this else "")


def _takes_every_row(query: Any, table: str) -> bool:
    where = query.args.get("where")
    return not query.args.get("limit") and (where is None or _always_holds(where.this, table))


def _always_holds(condition: Any, table: str) -> bool:
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        return all(_always_holds(part, table) for part in condition.flatten())
    if isinstance(condition, exp.Or):
        parts = list(condition.flatten())
        return any(_always_holds(part, table) or _opposite(part) in parts for part in parts)
    if not condition.find(exp.Column):  # it holds for every row or for none
        return simplify(condition.copy()) not in (exp.false(), exp.null(), exp.Literal.number(0))
    if isinstance(condition, exp.In) and (query := condition.args.get("query")):
        rows = query.unnest()
        tables = [found.name for found in rows.find_all(exp.Table)]
        is_same = tables == [table] and [column.name for column in rows.selects] == [condition.this.name]
        return is_same and not rows.args.get("group") and _takes_every_row(rows, table)
    if isinstance(condition, exp.Like | exp.ILike) and not condition.args.get("negate"):
        return set(condition.expression.name) == {"%"}
    if isinstance(condition, exp.EQ | exp.GTE | exp.LTE) and condition.this == condition.expression:
        return True
    return bool(
        re.fullmatch(
            r"(?:\w+\.)?id (?:(?:>|<>) (?:0|-\d+)|>= (?:[01]|-\d+))|NOT id IS NULL|id IS NOT NULL",
            condition.sql(),
        )
    )


def _opposite(condition: Any) -> Any:
    if isinstance(condition, exp.Not):
        return condition.this.unnest()
    if isinstance(condition, exp.NEQ):
        return exp.EQ(this=condition.this.copy(), expression=condition.expression.copy())
    if isinstance(condition, exp.Is) and condition.args.get("negate"):
        return exp.Is(this=condition.this.copy(), expression=condition.expression.copy())
    return None
