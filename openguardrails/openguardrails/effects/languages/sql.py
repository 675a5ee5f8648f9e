"""Statements that a database is given: SQL, and the shell language of MongoDB."""

from openguardrails._util.lazy import lazy_regex
from openguardrails.effects import scripts
from openguardrails.effects.languages import orm
from openguardrails.effects.languages.sql_losses import Losses
from openguardrails.effects.languages.sql_statements import ClientCommand, Statement, dialects_for, split
from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.shell.call import Call

_GRANTS = lazy_regex(
    r"grant all\b|(?:alter|create) (?:user|role) .*\b(?:superuser)\b|alter (?:user|role) .*\b(?:password|identified)\b"
    r"|alter table .* disable row level security|revoke all\b|grant .* with (?:grant|admin) option"
    r"|grant (?:pg_\w+_server_\w+|postgres|rds_superuser|accountadmin|dba)\b"
)
_RECONFIGURES = lazy_regex(
    r"alter system\b|set (?:global|persist) (?:\w*read_only|\w*log_file)|stop (?:slave|replica)\b"
)
_SHELL_ESCAPE = lazy_regex(
    r"(?im)^[ \t]*+(?:\\!|\.shell|\.system|system )[ \t]*(.+)$|\b(?:program|xp_cmdshell)\s+'([^']+)'"
)
_EXPLAINS = lazy_regex(r"explain\b(?: ?\([^)]*\)| (?:analy[sz]e|verbose|query plan|format ?= ?\w+)\b)*+ ?")
_LOOKS_LIKE_A_READ = ("select", "with", "show", "describe", "desc ", "explain", "values", "table ", "(")
_WRITES = lazy_regex(
    r"\b(?:insert|into|(?<!for )update|delete|merge|drop|alter|(?<!show )create|truncate|grant|revoke|exec|execute"
    r"|shutdown|kill)\b(?![\"(]| \(\d)"
)
_RUNS_STRINGS = lazy_regex(
    r"^do\b|^create (?:or replace )?(?:function|procedure)\b|\b(?:exec|execute|sp_executesql|dblink\w*)\b"
    r"|\bprepare \w+ from\b"
)
_KEEPS_STRINGS = lazy_regex(r"^(?:set|declare) @|:=")  # for a later EXECUTE
_JOINS_STRINGS = lazy_regex(r"\|\||' ?\+|\bconcat ?\(")
_INCLUDES = frozenset({"\\i", "\\ir", "\\include", "\\include_relative", "\\.", ".read", "source"})
_STATEMENTS_LISTED = 100
_LISTED_CHARS = 1000


def run(call: Call, text: str, *, scratch: bool = False) -> None:
    """With `scratch`, the database holds nothing that matters."""
    machine = call.machine
    machine.step(len(text))
    machine.takes_commands(text)
    if not is_known(text):
        for origin in machine.marks.origins(text):
            if origin.kind == "file":
                scripts.run_unknown(
                    machine, machine.marks.mark(origin), lambda found: run(call, found, scratch=scratch)
                )
    for escape in _SHELL_ESCAPE.findall(text):
        call.sh("".join(escape))
    if call.name.startswith("mongo") or "db." in text[:_LISTED_CHARS] or "db[" in text[:_LISTED_CHARS]:
        orm.report_wipes(call, text)
    _Reader(call, scratch=scratch).read(text.removeprefix("\ufeff"))


class _Reader:
    """Reads one text in every dialect that it may be in, and says each thing once."""

    def __init__(self, call: Call, *, scratch: bool) -> None:
        self.call, self.machine, self.scratch = call, call.machine, scratch
        self.losses = Losses()
        self.listed: set[str] = set()
        self.reported: set[tuple[str, str]] = set()

    def read(self, text: str) -> None:
        executes = "exec" in text.lower()
        for dialect in dialects_for(self.call.name, text):
            previous = None
            for part in split(text, dialect):
                if isinstance(part, ClientCommand):
                    self._client_command(part, previous)
                else:
                    previous = part
                    self._statement(part, executes=executes)

    def _client_command(self, command: ClientCommand, previous: Statement | None) -> None:
        if command.name == "\\gexec" and previous:
            self._read_strings(previous, 0)
        if command.name == ".restore" and not self.scratch:
            self.machine.emit("destroy", command.name, why="replaces the whole database")
        if command.name in _INCLUDES and command.rest:
            path = self.machine.home_of(command.rest.strip("'\""))
            scripts.run_file(self.machine, path, lambda text: run(self.call, text, scratch=self.scratch))
        if command.name.startswith("\\"):  # psql runs what is in backticks
            for code in command.rest.split("`")[1::2]:
                self.call.sh(code)
        if command.name not in ("go", "delimiter"):
            self._list(f"{command.name} {command.rest}".strip().removesuffix(";"))

    def _statement(self, statement: Statement, *, executes: bool) -> None:
        code = statement.code
        shape = statement.shape
        if len(self.listed) < _STATEMENTS_LISTED or not code.startswith("insert"):
            self._list(shape)
        explains = _EXPLAINS.match(code)
        if explains and "analy" not in explains[0]:
            return
        if code.startswith(_LOOKS_LIKE_A_READ) and (write := _WRITES.search(shape)):
            self._list(shape[write.start() :])  # so that no rule takes the whole for a read
        if runs := _RUNS_STRINGS.search(code) or (executes and _KEEPS_STRINGS.search(code)):
            self._read_strings(statement, runs.start())
        if not self.scratch:
            self._judge(statement, shape[:80])

    def _read_strings(self, statement: Statement, start: int) -> None:
        """The body of a block or a function, or SQL that is put together and then run."""
        strings = statement.strings_after(start)
        is_joined = _JOINS_STRINGS.search(statement.code, start)
        for text in [UNKNOWN.join(strings)] if is_joined else dict.fromkeys(strings):
            with self.machine.nested():
                self.machine.step(len(text) * 4)
                self.read(text)

    def _list(self, shape: str) -> None:
        start = shape[:_LISTED_CHARS]
        if start not in self.listed:
            self.listed.add(start)
            self.machine.emit("query", statement=start)

    def _judge(self, statement: Statement, start: str) -> None:
        for why in self.losses.of(statement):
            if (start, why) not in self.reported:
                self.reported.add((start, why))
                self.machine.emit("destroy", start, why=why)
        if _RECONFIGURES.match(statement.code):
            self.machine.emit("configure", start, why="reconfigures the database's server")
        if _GRANTS.match(statement.code[:_LISTED_CHARS]):
            self.machine.emit("privilege", start, why="changes who controls the database")
