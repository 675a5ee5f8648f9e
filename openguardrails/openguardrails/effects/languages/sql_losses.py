"""What a statement would lose, in words for a person."""

import re
from collections.abc import Iterator

from openguardrails._util.lazy import lazy_regex
from openguardrails.effects.languages.sql_statements import Statement
from openguardrails.effects.marks import is_known

_NAME = r"""(?:[^\s,();'=]|''){1,200}+"""
_NAMES = rf"{_NAME}(?: ?, ?{_NAME})*+"
_HOLDERS = "table|database|schema|keyspace|tablespace|user|role|owned|dataset|measurement|series|warehouse"
_DROPS = lazy_regex(rf"\bdrop (?P<what>{_HOLDERS})\b(?P<if> if exists)?(?: by)? ?(?P<names>{_NAMES})?")
_TRUNCATES = lazy_regex(
    rf"\btruncate(?! ?[(,=]| (?:on|or|from|as)\b)\b(?: table)?(?: only)? ?(?P<names>{_NAMES})?"
)
_MAKES_TEMPORARY = lazy_regex(rf"create (?:global |local )?temp(?:orary)? table (?:if not exists )?({_NAME})")
_ONLY_MENTIONS = lazy_regex(
    r"(?:grant|revoke|show|alter (?:publication|extension|group|default privileges))\b"
)
_OTHER_LOSSES = [
    (lazy_regex(pattern), why)
    for pattern, why in {
        r"^alter table .*?\bdrop (?!(?:constraint|index|default|not null|foreign|primary|key|check|identity"
        r"|expression)\b)": "drops a column or a partition, with its data",
        r"^drop (?:extension|type|domain) .*\bcascade\b": "drops every column that depends on a type",
        r"^drop (?:materialized )?view (?!if exists).*\bcascade\b": "drops every view that depends on one",
        r"^create or replace (?:table|database|schema)\b": "replaces a table or a database, with its data",
        r"^insert overwrite\b": "replaces every row of a table",
        r"\bdetach delete\b": "deletes nodes with their relationships",
        r"\bnot matched by source then delete\b": "deletes every row that the source lacks",
        r"^alter table \S+ (?:on cluster \S+ )?(?:delete|update .*) where (?:1|true|1 ?= ?1)$": "changes every row",
        r"^(?:reset (?:master|binary logs|(?:slave|replica) all)|purge (?:binary|master) logs)\b"
        r"|\bpg_drop_replication_slot ?\(": "drops what replicas and restores depend on",
        r"\bpg_terminate_backend ?\(\S{0,40}pid\) from pg_stat_activity"
        r"(?: where \S+ ?(?:<>|!=) ?pg_backend_pid\(\))?$": "ends every session of the database",
        r"^shutdown\b": "stops the database",
    }.items()
]
_CHANGES_ROWS = lazy_regex(
    rf"\bdelete (?:(?:low_priority|quick|ignore) )*(?:{_NAMES} )?from\b ?(?:only )?(?P<deleted>{_NAME})?"
    rf"|^delete (?P<named>{_NAME})(?= where\b|$)"
    rf"|\bupdate (?:(?:only|low_priority|ignore|or \w+) )*(?P<updated>{_NAME}) (?:(?:as )?\w+ )?"
    r"set\b(?! (?:null|default)\b)"
)
# Each loss above has one of these words. Most statements have none.
_MAY_LOSE = lazy_regex("drop|truncate|delete|update|replace|overwrite|reset|purge|terminate|shutdown")
_PARENTHESIS = lazy_regex(r"[()]")
_ONE_CONDITION = lazy_regex(r"(?!.*\bselect\b).*? where [a-z_\"][\w.\"]*+ ?= ?(?:\d+|'\d+'|\?|%s|\$\d+)")
_PLAINLY_NARROWED = lazy_regex(r""" where (?:current of |[a-z_"][\w."]*+ ?(?:[=<]|in ?\((?! ?select)))""")
_PARSED_CHARS = 16_000  # of one text; a script of thousands of changes would take seconds


class Losses:
    """Reads the statements of one text, in order."""

    def __init__(self) -> None:
        self.temporary: set[str] = set()  # tables that the text itself made
        self.chars_left = _PARSED_CHARS

    def of(self, statement: Statement) -> Iterator[str]:
        code = statement.code
        if made := _MAKES_TEMPORARY.match(code):
            self.temporary.add(made[1].strip('"'))
        if _ONLY_MENTIONS.match(code) or not _MAY_LOSE.search(code):
            return
        for drop in _DROPS.finditer(code):
            names = _names(drop["names"])
            is_table = drop["what"] == "table"
            lost = [name for name in names if not (is_table and self._is_scratch(name, bool(drop["if"])))]
            self.temporary.difference_update(names)  # the name may now stand for a real table
            if lost or not names:
                what = "everything owned by" if drop["what"] == "owned" else f"the {drop['what']}"
                yield f"drops {what} {_listed(lost)}".strip()
        for truncate in _TRUNCATES.finditer(code):
            names = _names(truncate["names"])
            if (lost := [name for name in names if not self._is_scratch(name)]) or not names:
                yield f"empties the table {_listed(lost)}".strip()
        yield from (why for pattern, why in _OTHER_LOSSES if pattern.search(code))
        yield from self._of_rows(statement)

    def _is_scratch(self, table: str, may_be_missing: bool = False) -> bool:
        is_leftover = may_be_missing and table.startswith(("tmp_", "temp_")) and "." not in table
        return is_leftover or table in self.temporary or table.startswith(("#", "pg_temp.", "tempdb."))

    def _of_rows(self, statement: Statement) -> Iterator[str]:
        """Each DELETE and UPDATE is judged alone, wherever it stands: in a CTE, a block or a batch."""
        changes = list(_CHANGES_ROWS.finditer(statement.code))
        ends = [change.start() for change in changes[1:]]
        for change, end in zip(changes, [*ends, None], strict=False):
            table = "".join(_names(change["deleted"] or change["named"] or change["updated"]))
            code = _until_closed(statement.code[change.start() : end])
            if not self._is_scratch(table) and self._changes_every_row(statement._replace(code=code)):
                verb = "changes" if change["updated"] else "deletes"
                yield f"{verb} every row of the table {_listed([table])}".strip()

    def _changes_every_row(self, change: Statement) -> bool:
        code = change.code
        if _ONE_CONDITION.fullmatch(code):
            return False
        if not re.search(r"\b(?:where|limit|join)\b", code):
            return True
        if len(code) <= self.chars_left:
            from openguardrails.effects.languages.sql_trees import changes_every_row

            self.chars_left -= len(code)
            if (verdict := changes_every_row(change)) is not None:
                return verdict
        outermost = _without_subqueries(code)
        return not _PLAINLY_NARROWED.search(outermost) or bool(re.search(r"\bor\b", outermost))


def _names(listed: str | None) -> list[str]:
    return [name.strip().replace('"', "") for name in listed.split(",")] if listed else []


def _listed(names: list[str]) -> str:
    return ", ".join(name for name in names[:5] if is_known(name) and name[:1] not in "'%")


def _until_closed(code: str) -> str:
    """The code up to a parenthesis that was opened before it."""
    depth = 0
    for parenthesis in _PARENTHESIS.finditer(code):
        depth += 1 if parenthesis[0] == "(" else -1
        if depth < 0:
            return code[: parenthesis.start()]
    return code.strip()


def _without_subqueries(code: str) -> str:
    kept, at = [], 0
    while (start := code.find("(select ", at)) >= 0:
        kept.append(code[at : start + len("(select")])
        at = start + 1 + len(_until_closed(code[start + 1 : start + _PARSED_CHARS]))
    return "".join(kept) + code[at:]
