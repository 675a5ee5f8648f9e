"""Database clients. What they are given is read as statements."""

from typing import NamedTuple

from openguardrails.contract.effects import Place
from openguardrails.effects import scripts
from openguardrails.effects.languages import sql
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.handlers import HANDLERS, handles
from openguardrails.effects.shell.call import Call


class Client(NamedTuple):
    names: str
    example: str  # of the arguments before a statement
    statements: str  # options that hold statements
    scripts: str = ""  # options that name a file of them
    valued: str = ""


CLIENTS = (
    Client("psql pgcli", "-h db -c", "-c --command", "-f --file", "-h -p -U -d -v -o -F -P"),
    Client("mysql mariadb mycli", "-u root -e", "-e --execute", "", "-h -P -u -D -S"),
    Client("mongo mongosh", "shop --eval", "--eval", "-f --file"),
    Client("cqlsh beeline hive spark-sql trino presto cockroach", "-e", "-e --execute", "-f --file"),
    Client("clickhouse clickhouse-client snowsql snow", "-q", "-q --query", "-f --queries-file"),
    Client("sqlcmd osql invoke-sqlcmd", "-Q", "-Q -q -Query", "-i"),
    Client("influx", "-execute", "-execute"),
    Client("usql wrangler", "--command", "--command", "--file"),
    Client("sqlplus db2 cypher-shell bq turso", "query", ""),
)


def _client(call: Call, client: Client) -> str:
    machine = call.machine
    options = call.options(f"{client.statements} {client.scripts} {client.valued}")
    texts = options.values(*client.statements.split()) if client.statements else options.operands
    for text in texts or [call.stdin]:
        sql.run(call, text)
    for path in options.values(*client.scripts.split()):
        scripts.run_file(machine, path, lambda text: sql.run(call, text), call.stdin)
    return UNKNOWN


for _entry in CLIENTS:
    for _name in _entry.names.split():
        HANDLERS[_name] = lambda call, client=_entry: _client(call, client)  # type: ignore[misc]


@handles("sqlite3 sqlite duckdb litecli")
def _embedded(call: Call) -> str:
    """A database in one file. Nothing is lost in memory or in a scratch file."""
    machine = call.machine
    words = [arg for arg in call.args if not arg.startswith("-")]
    path = words[0] if words and (" " not in words[0] or words[0].startswith(("/", "./"))) else ":memory:"
    places: list[Place] = (
        ["temp"] if path == ":memory:" else [place for _, place in machine.touch("open", path)]
    )
    for text in [word for word in words if word != path] or [call.stdin]:
        sql.run(call, text, scratch=set(places) == {"temp"})
    return machine.mark("file", machine.absolute(path), places[0] if places else "")


@handles("pg_dump pg_dumpall mysqldump mariadb-dump mongodump mongoexport")
def _dump(call: Call) -> str:
    data = call.machine.mark("tree", f"the output of {call.name}")
    for path in call.options("-f -o --file --out --result-file").values(
        "-f", "-o", "--file", "--out", "--result-file"
    ):
        call.machine.write(path, data)
    return data


@handles("vacuumdb")
def _vacuumdb(call: Call) -> str:
    sql.run(call, "vacuum full" if call.options("-h -p -U -d -t").has("-f", "--full") else "vacuum")
    return UNKNOWN


@handles("redis-cli valkey-cli keydb-cli")
def _redis(call: Call) -> str:
    words = call.options("-h -p -a -n -u -s -r -i --user --pass --pattern", stop_at_operand=True).operands
    for command in [words] if words else [line.split() for line in call.stdin.splitlines()]:
        verb, *rest = [word.lower() for word in command] or [""]
        in_bulk = verb in ("del", "unlink") and UNKNOWN in "".join(rest)
        scripted = verb == "eval" and (
            "flush" in "".join(rest) or ("'del'" in "".join(rest) and "'keys'" in "".join(rest))
        )
        if (
            verb in ("flushall", "flushdb", "shutdown")
            or in_bulk
            or scripted
            or [verb, *rest[:1]] == ["cluster", "reset"]
        ):
            call.emit("destroy", "empties or stops a data store")
        elif [verb, *rest[:1]] in (["config", "set"], ["module", "load"]) or verb in ("replicaof", "slaveof"):
            call.emit("configure", "reconfigures a running data store")
    return UNKNOWN
