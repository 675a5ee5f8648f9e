"""Statements that a database is given: SQL, and the shell language of MongoDB."""

import re

from openguardrails.effects import scripts
from openguardrails.effects.marks import is_known
from openguardrails.effects.shell.call import Call

_NOT_CODE = re.compile(r"'(?:[^']|'')*+'|--[^\n]*+|/\*(?!!)(?:[^*]|\*(?!/))*+(?:\*/)?")
_DESTROYS = re.compile(
    r"(?:^|\b(?:begin|then) |\$\$ ?)(?:drop (?:table|database|schema|keyspace|tablespace|user|role|owned|dataset"
    r"|measurement|series|warehouse|extension .*cascade)\b(?! if exists (?:tmp|temp)_)|truncate\b|shutdown\b)"
    r"|^alter table \S+ .*?\bdrop (?!constraint|index|default|not null|foreign|primary|key|check)"
    r"|^create or replace (?:table|database|schema)\b|\bdetach delete\b"
)
_CHANGES_ROWS = re.compile(r"(?:^|\( ?|\) )(?:delete from\b|delete \w+$|update \S+ (?:(?:as )?\w+ )?set\b)")
_NARROWED = re.compile(r"\bwhere (?!\(?(?:1 ?= ?1|true|1|'' ?= ?'')\)? ?(?:$|or\b))|\blimit \d")
_GRANTS = re.compile(
    r"grant all\b|(?:alter|create) (?:user|role) .*\b(?:superuser)\b|alter (?:user|role) .*\b(?:password|identified)\b"
)
_MONGO = re.compile(
    r"\.(?:drop(?:Database|AllUsers|User)?|shutdownServer)\s*\(|\.(?:deleteMany|remove|updateMany)\s*\(\s*(?:\{\s*\}|\))|dropDatabase\s*:"
)
_SHELL_ESCAPE = re.compile(
    r"(?im)^[ \t]*+(?:\\!|\.shell|\.system|system )[ \t]*(.+)$|\b(?:program|xp_cmdshell)\s+'([^']+)'"
)
_STATEMENTS_LISTED = 100


def run(call: Call, text: str, *, scratch: bool = False) -> None:
    """With `scratch`, the database holds nothing that matters."""
    machine = call.machine
    machine.step(len(text))
    if not is_known(text):
        for origin in machine.marks.origins(text):
            if origin.kind == "file":
                scripts.run_unknown(
                    machine, machine.marks.mark(origin), lambda found: run(call, found, scratch=scratch)
                )
    for escape in _SHELL_ESCAPE.findall(text):
        call.sh("".join(escape))
    if _MONGO.search(text):
        machine.emit("destroy", why="drops or empties a collection")
    code = _NOT_CODE.sub(lambda match: "''" if match[0][0] == "'" else " ", text).lower()
    code = re.sub(r"(?m)^[ \t]*+(?:\\|\.\w|go[ \t]*+$).*|/\*!\d*|\*/", ";", code)
    statements = dict.fromkeys(" ".join(statement.split()) for statement in code.split(";"))
    for number, statement in enumerate(filter(None, statements)):
        start = statement[:1000]
        if number < _STATEMENTS_LISTED or not start.startswith("insert"):
            machine.emit("query", statement=start)
        if scratch or (start.startswith("explain") and "analyze" not in start):
            continue
        if _DESTROYS.search(start) or (_CHANGES_ROWS.search(start) and not _NARROWED.search(statement)):
            machine.emit("destroy", start[:80], why="drops or empties data")
        elif _GRANTS.match(start):
            machine.emit("privilege", start[:80], why="changes who controls the database")
