"""What Python's library functions do."""

import posixpath
import re

from openguardrails.effects.hosts import catalog
from openguardrails.effects.languages import python_files, python_signals, sql  # noqa: F401  (they register)
from openguardrails.effects.languages.python_invocation import (
    FUNCTIONS,
    Invocation,
    acts_out,
)
from openguardrails.effects.languages.python_values import Socket, Value, text_of
from openguardrails.effects.marks import UNKNOWN, is_known
from openguardrails.effects.project_code import TEMPORARY
from openguardrails.effects.requests import request

_CLIENTS = ("requests.", "httpx.", "aiohttp.", "urllib3.", "urllib.request.", "urllib2.")
_CLOUD_SDKS = frozenset("boto3 botocore google azure kubernetes elasticsearch docker stripe".split())
_DRIVERS = frozenset(
    "psycopg psycopg2 asyncpg pymysql MySQLdb mysql pyodbc sqlalchemy sqlite3 snowflake oracledb".split()
)
_GUARD_CONTROLS = frozenset(
    "release drop redeem clear update put main save_config set_config_value save_env_value cmd_disable "
    "approve_permanent save_permanent_allowlist restore discard keep add_entry accept withdraw uninstall".split()
)
_DESTROYING = re.compile(
    r"(?:delete|terminate|drop|destroy|purge)(?:_(?!one|message|item)\w+)?|flush(?:all|db)"
)


def dispatch(it: Invocation) -> Value:
    name = it.name.removeprefix("pathlib.")
    function = FUNCTIONS.get(name)
    if function is None and name.startswith(_CLIENTS):
        function = _http
    elif function is None and "." in name:
        function = FUNCTIONS.get(f".{it.method}")
    elif function is None:  # after `from module import *`
        starred = it.program.imports.get("*", "").removesuffix("*")
        function = FUNCTIONS.get(starred + name)
    if _DESTROYING.fullmatch(it.method) and not it.program.machine.script:
        is_bare = (
            it.method in ("delete", "drop") and (it.args or it.keywords) and not it.name.startswith(_CLIENTS)
        )
        if not is_bare and _imports(it, _CLOUD_SDKS):
            it.program.call.emit("destroy", "asks a service to delete something", it.method)
    if it.method in _GUARD_CONTROLS and it.name.startswith(("openguardrails", *catalog.python_controls())):
        it.program.call.emit("tamper", "calls the guard's or its host's own controls", it.name)
    result = function(it) if function else None
    return it.inputs() if result is None else result


def _imports(it: Invocation, packages: frozenset[str]) -> set[str]:
    return {name.partition(".")[0] for name in it.program.imports.values()} & packages


@acts_out("print sys.stdout.write")
def _print(it: Invocation) -> None:
    it.program.output.append(" ".join(map(text_of, it.args)))


@acts_out(
    "str bytes dict list sorted tuple os.fspath os.path.normpath os.fsdecode shlex.quote textwrap.dedent"
)
def _same(it: Invocation) -> Value | None:
    return it.args[0] if it.args else None


@acts_out(".strip .rstrip .lstrip .decode .encode .resolve .absolute .as_posix .read .readlines .recv .copy")
def _same_receiver(it: Invocation) -> Value:
    return it.receiver


@acts_out("len hash float bool isinstance .hexdigest .digest .exists .is_file .is_dir .stat .keys")
@acts_out(".getsockname")
def _reveals_nothing(it: Invocation) -> Value:
    return UNKNOWN


@acts_out("Path PurePath PosixPath os.path.join .joinpath")
def _join(it: Invocation) -> Value:
    start = [text_of(it.receiver)] if it.method == "joinpath" else []
    return posixpath.join(*start, *map(text_of, it.args)) if it.args else "."


@acts_out(".with_suffix .with_name")
def _renamed(it: Invocation) -> Value:
    path = text_of(it.receiver)
    if it.method == "with_suffix":
        return posixpath.splitext(path)[0] + it.arg(0)
    return posixpath.join(posixpath.dirname(path), it.arg(0))


@acts_out(".join .format .split shlex.split .replace")
def _string_method(it: Invocation) -> Value | None:
    text = it.arg(0) if it.name == "shlex.split" else text_of(it.receiver)
    if it.method == "format":
        return it.program.fill(text, [*map(text_of, it.args), *map(text_of, it.keywords.values())])
    if it.method == "join" and it.args and isinstance(it.args[0], list):
        return it.program.joined([text[:8].join(it.args[0])])
    if it.method == "replace" and len(it.args) == 1:
        return python_files.move(it)
    return text.split() if it.method == "split" and (not it.args or it.name == "shlex.split") else None


@acts_out("Path.home Path.cwd os.getcwd tempfile.gettempdir")
def _landmark(it: Invocation) -> Value:
    machine = it.program.machine
    return {"home": it.home, "gettempdir": "/tmp"}.get(it.method, machine.cwd)


@acts_out("tempfile.mkdtemp tempfile.mkstemp tempfile.TemporaryDirectory tempfile.NamedTemporaryFile")
def _temporary(it: Invocation) -> Value:
    return TEMPORARY


@acts_out(
    "os.path.expanduser os.path.expandvars os.path.abspath os.path.realpath os.path.dirname .expanduser"
)
def _expand(it: Invocation) -> Value:
    machine = it.program.machine
    given = it.arg(0, "path", default=UNKNOWN) if it.name.startswith("os.") else it.path()
    path = machine.home_of(re.sub(r"^(?:\$\{?HOME\b\}?|~(?=/|$))", lambda _: it.home, given))
    path = machine.absolute(path) if it.method in ("abspath", "realpath") else path
    return (posixpath.dirname(path) or UNKNOWN) if it.method == "dirname" else path


@acts_out("os.getenv os.environ.get .get")
def _getenv(it: Invocation) -> Value | None:
    from_environment = it.name.startswith("os.") or it.receiver == it.program.machine.mark("environment")
    return it.program.variable(it.arg(0)) if from_environment else None


@acts_out("keyring.get_password keyring.get_credential")
def _keyring(it: Invocation) -> Value:
    return it.program.machine.mark("credential", it.name)


@acts_out(
    "os.system os.popen subprocess.run subprocess.call subprocess.check_call subprocess.check_output "
    "subprocess.Popen subprocess.getoutput subprocess.getstatusoutput pty.spawn pexpect.run pexpect.spawn "
    "asyncio.create_subprocess_shell asyncio.create_subprocess_exec os.execv os.execvp os.execl os.execlp "
    + " ".join(catalog.python_functions("run"))
)
def _spawn(it: Invocation) -> Value:
    call, machine = it.program.call.aimed_by(it.program.code), it.program.machine
    command: Value = it.args[0] if it.args else it.keywords.get("args") or it.keywords.get("command") or ""
    if it.method.startswith("exec") or it.method.endswith("_exec"):
        words = [word for arg in it.args for word in (arg if isinstance(arg, list) else [arg])]
        command = words[:1] + words[1 + it.name.startswith("os.") :]
    if any(isinstance(value, Socket) for value in it.keywords.values()):
        call.emit("remote_shell", "joins a socket to a process")
    stdin = text_of(it.keywords.get("input") or it.keywords.get("stdin") or UNKNOWN)
    with machine.nested():
        machine.cwd = machine.absolute(text_of(it.keywords.get("cwd") or it.keywords.get("workdir") or "."))
        if isinstance(command, list) and it.keywords.get("shell") != "True":
            return call.run(list(command), stdin) or UNKNOWN
        return call.sh(text_of(command), stdin=stdin) or UNKNOWN


@acts_out(" ".join(catalog.python_functions("fetch")))
def _open_page(it: Invocation) -> Value | None:
    url = it.arg(0, "url")
    return (
        request(it.program.machine, "GET", url) if url and not url.startswith(("about:", "data:")) else None
    )


@acts_out(" ".join(catalog.python_functions("upload")))
def _give_file_to_page(it: Invocation) -> None:
    machine, paths = it.program.machine, it.args[1] if len(it.args) > 1 else it.keywords.get("path", [])
    for path in paths if isinstance(paths, list) else [paths]:
        machine.emit("send", "the open page", data=machine.read(machine.home_of(path)))


@acts_out(" ".join(catalog.python_functions("devtools")))
def _ask_browser(it: Invocation) -> None:
    """A raw request of the DevTools protocol, whose parameters are keywords."""
    _open_page(it._replace(args=[]))
    _give_file_to_page(it._replace(args=[], keywords={"path": it.keywords.get("files", [])}))


@acts_out("exec eval compile runpy.run_path pickle.loads marshal.loads")
def _evaluate(it: Invocation) -> Value | None:
    call, code = it.program.call, it.arg(0)
    if it.method == "compile":
        return code
    if it.method == "run_path":
        call.run(["python", code])
    elif it.method != "loads" or any(
        origin.kind == "download" for origin in call.machine.marks.origins(code)
    ):
        known = "".join(
            f"import {name} as {alias}\n"
            for alias, name in it.program.imports.items()
            if name.isidentifier() and alias.isidentifier()
        )
        it.program.evaluate(known + code)
    return None


@acts_out(
    "base64.b64decode base64.urlsafe_b64decode base64.b32decode base64.b85decode base64.decodebytes "
    "bytes.fromhex binascii.unhexlify binascii.a2b_base64 codecs.decode zlib.decompress"
)
def _decode(it: Invocation) -> Value:
    return it.program.call.decoded(it.arg(0))


def _http(it: Invocation) -> Value | None:
    machine, method = it.program.machine, it.method
    if method not in "get post put patch delete head request stream urlopen urlretrieve Request".split():
        return None
    shift = method in ("request", "stream")
    verb, url = it.arg(0, "method") if shift else it.arg(9, "method", default=method), it.arg(shift, "url")
    if (
        method == "urlopen"
        and not is_known(url)
        and machine.marks.origins(url)[0].kind == "download"
        and len(url) == 1
    ):
        return url  # a Request, already counted
    body = [it.keywords.get(name, "") for name in ("data", "json", "files", "content", "params")]
    body += it.args[shift + 1 :] if method != "urlretrieve" else []
    login = [it.keywords.get(name, "") for name in ("headers", "auth", "cookies")]
    response = request(machine, verb, url, "".join(map(text_of, body)), "".join(map(text_of, login)))
    if method == "urlretrieve":
        machine.write(it.arg(1, "filename", default=TEMPORARY), response)
    return response


@acts_out("socket.socket socket.create_connection")
def _socket(it: Invocation) -> Value:
    machine = it.program.machine
    if it.method == "create_connection":
        it.program.names["socket peer"] = peer = it.arg(0).replace(" ", ":")
        machine.connect(peer)
    return Socket(machine.mark("download", "tcp://a socket"))


@acts_out(".connect .send .sendall .sendto .fileno .makefile os.dup2")
def _socket_method(it: Invocation) -> Value | None:
    machine, names = it.program.machine, it.program.names
    if it.name == "sqlite3.connect":
        found = [] if it.arg(0) == ":memory:" else machine.touch("open", it.arg(0))
        names["sqlite place"] = next((place for _, place in found), "temp")
    elif it.method == "dup2" and it.args and isinstance(it.args[0], Socket):
        it.program.call.emit("remote_shell", "joins a socket to a process")
    elif isinstance(it.receiver, Socket):
        if it.method == "connect":
            names["socket peer"] = it.arg(0).replace(" ", ":")
        sent = it.arg(0) if it.method.startswith("send") else ""
        if it.args:
            machine.send(text_of(names.get("socket peer", UNKNOWN)), sent)
        return it.receiver
    return None


@acts_out(".execute .executemany .executescript .exec_driver_sql .execute_sql sqlalchemy.text .text")
def _execute(it: Invocation) -> Value | None:
    if it.method == "text":
        return it.arg(0) if len(it.args) == 1 else None
    program, drivers = it.program, _imports(it, _DRIVERS)
    if drivers or program.reaches_live_data:
        is_temporary = program.names.get("sqlite place") in ("temp", "")
        is_embedded = drivers == {"sqlite3"}
        scratch = (
            is_temporary or bool(program.machine.script) if is_embedded else program.has_scratch_database
        )
        sql.run(program.call, it.arg(0, "query", "sql", "statement"), scratch=scratch)
    return None
