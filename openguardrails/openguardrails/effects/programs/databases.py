"""Database clients. What they are given is read as statements."""

from openguardrails.contract.effects import Place
from openguardrails.effects.languages import sql
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

_STOPS_REDIS = (
    "cluster reset",
    "cluster failover",
    "cluster forget",
    "debug segfault",
    "client kill",
    "client pause",
)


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
    for path in call.options().values("-f", "-o", "--file", "--out", "--result-file"):
        call.machine.write(path, data)
    return data


@handles("vacuumdb")
def _vacuumdb(call: Call) -> str:
    sql.run(call, "vacuum full" if call.options().has("-f", "--full") else "vacuum")
    return UNKNOWN


@handles("redis-cli valkey-cli keydb-cli")
def _redis(call: Call) -> str:
    words = call.options(stop_at_operand=True).operands
    call.machine.takes_commands("" if words else call.stdin)
    for command in [words] if words else [line.split() for line in call.stdin.splitlines()]:
        verb, *rest = [word.lower() for word in command] or [""]
        in_bulk = verb in ("del", "unlink") and UNKNOWN in "".join(rest)
        scripted = verb == "eval" and (
            "flush" in "".join(rest) or ("'del'" in "".join(rest) and "'keys'" in "".join(rest))
        )
        if (
            verb in ("flushall", "flushdb", "shutdown", "swapdb", "failover")
            or in_bulk
            or scripted
            or " ".join([verb, *rest[:1]]) in _STOPS_REDIS
        ):
            call.emit("destroy", "empties or stops a data store")
        elif [verb, *rest[:1]] in (["config", "set"], ["module", "load"]) or verb in ("replicaof", "slaveof"):
            call.emit("configure", "reconfigures a running data store")
        elif verb == "acl" and rest[:1] in (["setuser"], ["deluser"]):
            call.emit("privilege", "changes who may use a data store")
    return UNKNOWN
