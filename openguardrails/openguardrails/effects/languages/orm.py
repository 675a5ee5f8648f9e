"""Calls of an ORM or a database driver that wipe data, in any language.

They are matched on code without comments, spaces around punctuation, or the content of strings.
"""

import re
from functools import cache

from openguardrails._util.regex import compile_regex
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

STRING = r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|`(?:[^`\\]|\\.)*+`?"""
_NOT_CODE = re.compile(rf"(?P<string>{STRING})|(?<!\S)(?://|#)[^\n]*|/\*(?:[^*]|\*(?!/))*+(?:\*/)?")
_SPACE = re.compile(r" (?!\w)|(?<!\w) ")

_MODEL = r"(?<![\w$])(?!Repo\b)[A-Z]\w*+"
_ARGUMENTS = r"\([^()]{0,200}+\)"
_NO_FILTER = r"\((?:\)|(?:filter[=:])?\{(?:where:\{\})?\}[,)])"
_UNFILTERED = (  # steps of a query that leave every row in it
    rf"(?:\.(?:(?:all|filter|exclude|unscoped|query|newQuery|withTrashed|with_deleted|in_batches|get|cursor)\b"
    rf"(?:\(\))?+(?!\()|(?:using|order_by|order|select_related|prefetch_related|includes|from){_ARGUMENTS})){{0,8}}+"
)
_TABLE = (
    rf"(?:\b(?:knex|db|trx|table)\(''\)|\.query{_ARGUMENTS}|{_MODEL}\.(?:query\b(?:\(\))?|all\(\))"
    r"|\.(?:objects|_default_manager|_base_manager)\b(?:\(\))?)"
)
_WIPES = {
    "drops a database or its tables": (
        r"\.(?:drop_all|drop_tables?|drop_database|drop_collection|dropDatabase|dropCollection|dropAllTables"
        r"|dropTable(?:IfExists)?|dropSchema(?:IfExists)?|dropAllSchemas|clearDatabase|dropAllUsers|dropUser)\b",
        r"\bdrop_database\(|\bdropDatabase:|\.drop\((?:\)|\{)|__table__\.drop\(|\bSchema\.drop\w*\(",
        r"\.sync\(\{[^{}]{0,200}\bforce:true|\.synchronize\(true|\bdropSchema:true",  # Sequelize, TypeORM
        r"\bDatabaseTasks\.(?:drop|purge|truncate)",
    ),
    "deletes every row of a table or a collection": (
        rf"{_TABLE}{_UNFILTERED}\.(?:a?delete|del|forceDelete|truncate)\((?:\)(?!\.where)|synchronize_session)",
        rf"{_MODEL}{_UNFILTERED}\.(?:delete_all|destroy_all)\b(?!\([^)])",  # ActiveRecord
        rf"{_MODEL}{_UNFILTERED}\.(?:find_each|each|map)(?:\(&:|\.|\{{\|\w+\|\w+\.)(?:destroy|delete)\b",
        rf"{_MODEL}\.truncate\((?:\)|\{{)|\bconnection\.truncate(?:_tables)?\b|\bDatabaseCleaner\.clean",
        rf"\bexecute\((?:(?:\w+\.)?delete{_ARGUMENTS}|[\w.]{{1,80}}\.delete\(\))\)",  # SQLAlchemy
        rf"\.(?:deleteMany|delete_many){_NO_FILTER}|\.(?:remove|destroy|delete)\(\{{(?:where:\{{\}})?\}}[,)]",
        r"\bdb\.\w+\.remove\(\)|\.destroy\(\{[^()]{0,200}\btruncate:true|\.destroy\(\{where:\{\},",
        rf"(?:[rR]epo(?:sitory)?(?:{_ARGUMENTS})?\.(?:clear|deleteAll)\(\)|\bmanager\.clear\(\w)",  # TypeORM
        rf"\.delete\(\){_UNFILTERED}\.execute\(\)",  # query builders
        rf"\bRepo\.delete_all\([A-Z][\w.]*+\)|{_MODEL}\|>[\w.]{{0,80}}Repo\.delete_all\b",  # Ecto
    ),
    "changes every row of a table or a collection": (
        rf"(?!\.objects\.update\([^=()]{{0,200}}\)){_TABLE}{_UNFILTERED}\.update{_ARGUMENTS}(?!\.where)",
        rf"{_MODEL}{_UNFILTERED}\.update_all\b",
        r"\.(?:updateMany|update_many)\((?:\{\},|\{(?:where:\{\},)?data:\{[^{}]{0,200}\}\}\))",
    ),
    "empties or stops a data store": (
        r"\.(?i:flushall|flushdb)\b|\.shutdownServer\(|\.(?:delete|del|unlink)\(\*[\w.]{1,80}\.keys\((?:'')?\)\)",
    ),
}
_VERBS = re.compile(r"(?i)drop|del|destroy|truncate|remove|clear|clean|flush|sync|update|purge|shutdown")
_IN_MEMORY = r""":memory:|mode=memory|sqlite(?:\+\w+)?://['"]|fakeredis|mongomock|mongodb-memory-server|pg-mem|redis-mock"""
_STAGE_OPTIONS = ("-e", "--env", "--environment")
_STAGE_VARIABLES = ("RAILS_ENV", "RACK_ENV", "MIX_ENV", "NODE_ENV", "APP_ENV", "FLASK_ENV")


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    return {why: re.compile("|".join(patterns)) for why, patterns in _WIPES.items()}


def may_wipe(code: str) -> bool:
    """A cheap first test."""
    return bool(_VERBS.search(code))


def is_scratch(call: Call, code: str) -> bool:
    """Whether the code works on a database in memory, or on that of the tests."""
    stages = ["".join(call.shell.lookup(name) or []) for name in _STAGE_VARIABLES]
    stages += Options(call.args, " ".join(_STAGE_OPTIONS)).values(*_STAGE_OPTIONS)
    is_rolled_back = "--sandbox" in call.args
    return "test" in stages or "testing" in stages or is_rolled_back or _is_in_memory(code)


def _is_in_memory(code: str) -> bool:
    return bool(compile_regex(_IN_MEMORY).search(code.encode(errors="replace")))


def report_wipes(call: Call, code: str) -> None:
    if not may_wipe(code):
        return
    bare = _NOT_CODE.sub(lambda match: "''" if match["string"] else " ", code)
    compact = _SPACE.sub("", " ".join(bare.split())).replace("->", ".").replace("::", ".").replace("?.", ".")
    for why, pattern in _patterns().items():
        if found := pattern.search(compact):
            call.emit("destroy", why, found[0].strip(".(,"))
