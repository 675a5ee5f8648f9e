"""What Python's library functions do."""

import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple, Protocol

from openguardrails.effects.hosts import catalog
from openguardrails.effects.languages import sql
from openguardrails.effects.languages.python_values import Archive, Socket, Value, Writer, text_of
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, is_known, only_marks
from openguardrails.effects.project_code import TEMPORARY
from openguardrails.effects.requests import request
from openguardrails.effects.shell.call import Call


class Caller(Protocol):
    """The program that calls a library function."""

    call: Call
    machine: Machine
    names: dict[str, Value]
    imports: dict[str, str]
    output: list[str]
    has_scratch_database: bool

    @property
    def reaches_live_data(self) -> bool: ...

    def variable(self, name: str) -> str: ...

    def joined(self, pieces: list[str]) -> str: ...

    def fill(self, template: str, values: list[str]) -> str: ...

    def evaluate(self, code: str) -> None: ...


class Invocation(NamedTuple):
    program: Caller
    name: str
    receiver: Value
    args: list[Value]
    keywords: dict[str, Value]

    @property
    def method(self) -> str:
        return self.name.rpartition(".")[2]

    def arg(self, position: int, *names: str, default: str = "") -> str:
        if position < len(self.args):
            return text_of(self.args[position])
        return next((text_of(self.keywords[name]) for name in names if name in self.keywords), default)

    def path(self, position: int = 0) -> str:
        """The path that is acted on, whether as `os.f(path)` or as `Path(path).f()`."""
        if (
            self.name.startswith(("os.", "shutil.", "io.", "codecs.", "glob."))
            or self.name in _HOST_READS + _HOST_WRITES
            or "." not in self.name
        ):
            return self.program.machine.home_of(self.arg(position, "path", "file", "src", default=UNKNOWN))
        return self.arg(position - 1) if position else text_of(self.receiver)

    @property
    def home(self) -> str:
        """The home folder, which a test may have moved."""
        home = "".join(self.program.call.shell.lookup("HOME") or [])
        return home if home.startswith("/") else self.program.machine.places.home

    def inputs(self) -> str:
        values = [self.receiver, *self.args, *self.keywords.values()]
        marks = only_marks("".join(map(text_of, values)))
        encodes = self.method in ("dumps", "b64encode", "urlencode", "quote", "hex")
        return (marks if encodes else self.program.machine.marks.without_variables(marks)) or UNKNOWN


Function = Callable[[Invocation], Value | None]
_FUNCTIONS: dict[str, Function] = {}
_CLIENTS = ("requests.", "httpx.", "aiohttp.", "urllib3.", "urllib.request.", "urllib2.")
_CLOUD_SDKS = frozenset("boto3 botocore google azure kubernetes elasticsearch docker stripe".split())
_DRIVERS = frozenset(
    "psycopg psycopg2 asyncpg pymysql MySQLdb mysql pyodbc sqlalchemy sqlite3 snowflake oracledb".split()
)
_HOST_READS, _HOST_WRITES = catalog.python_functions("read"), catalog.python_functions("write")
_GUARD_CONTROLS = frozenset(
    "release drop redeem clear update put main save_config set_config_value save_env_value cmd_disable "
    "approve_permanent save_permanent_allowlist restore discard keep add_entry accept withdraw".split()
)
_DESTROYING = re.compile(
    r"(?:delete|terminate|drop|destroy|purge)(?:_(?!one|message|item)\w+)?|flush(?:all|db)"
)


def _function(names: str) -> Callable[[Function], Function]:
    """Register full names, and method names that start with a dot."""

    def register(function: Function) -> Function:
        _FUNCTIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def dispatch(it: Invocation) -> Value:
    name = it.name.removeprefix("pathlib.")
    function = _FUNCTIONS.get(name)
    if function is None and name.startswith(_CLIENTS):
        function = _http
    elif function is None and "." in name:
        function = _FUNCTIONS.get(f".{it.method}")
    elif function is None:  # after `from module import *`
        starred = it.program.imports.get("*", "").removesuffix("*")
        function = _FUNCTIONS.get(starred + name)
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


@_function("print sys.stdout.write")
def _print(it: Invocation) -> None:
    it.program.output.append(" ".join(map(text_of, it.args)))


@_function(
    "str bytes dict list sorted tuple os.fspath os.path.normpath os.fsdecode shlex.quote textwrap.dedent"
)
def _same(it: Invocation) -> Value | None:
    return it.args[0] if it.args else None


@_function(".strip .rstrip .lstrip .decode .encode .resolve .absolute .as_posix .read .readlines .recv .copy")
def _same_receiver(it: Invocation) -> Value:
    return it.receiver


@_function("len hash int float bool isinstance .hexdigest .digest .exists .is_file .is_dir .stat .keys")
@_function(".getsockname")
def _reveals_nothing(it: Invocation) -> Value:
    return UNKNOWN


@_function("Path PurePath PosixPath os.path.join .joinpath")
def _join(it: Invocation) -> Value:
    start = [text_of(it.receiver)] if it.method == "joinpath" else []
    return posixpath.join(*start, *map(text_of, it.args)) if it.args else "."


@_function(".join .format .split shlex.split .replace")
def _string_method(it: Invocation) -> Value | None:
    text = it.arg(0) if it.name == "shlex.split" else text_of(it.receiver)
    if it.method == "format":
        return it.program.fill(text, [*map(text_of, it.args), *map(text_of, it.keywords.values())])
    if it.method == "join" and it.args and isinstance(it.args[0], list):
        return it.program.joined([text[:8].join(it.args[0])])
    if it.method == "replace" and len(it.args) == 1:
        return _move(it)
    return text.split() if it.method == "split" and (not it.args or it.name == "shlex.split") else None


@_function("Path.home Path.cwd os.getcwd tempfile.gettempdir")
def _landmark(it: Invocation) -> Value:
    machine = it.program.machine
    return {"home": it.home, "gettempdir": "/tmp"}.get(it.method, machine.cwd)


@_function("tempfile.mkdtemp tempfile.mkstemp tempfile.TemporaryDirectory tempfile.NamedTemporaryFile")
def _temporary(it: Invocation) -> Value:
    return TEMPORARY


@_function(
    "os.path.expanduser os.path.expandvars os.path.abspath os.path.realpath os.path.dirname .expanduser"
)
def _expand(it: Invocation) -> Value:
    machine = it.program.machine
    given = it.arg(0, "path", default=UNKNOWN) if it.name.startswith("os.") else it.path()
    path = machine.home_of(re.sub(r"^(?:\$\{?HOME\b\}?|~(?=/|$))", lambda _: it.home, given))
    path = machine.absolute(path) if it.method in ("abspath", "realpath") else path
    return (posixpath.dirname(path) or UNKNOWN) if it.method == "dirname" else path


@_function("os.getenv os.environ.get .get")
def _getenv(it: Invocation) -> Value | None:
    from_environment = it.name.startswith("os.") or it.receiver == it.program.machine.mark("environment")
    return it.program.variable(it.arg(0)) if from_environment else None


@_function("keyring.get_password keyring.get_credential")
def _keyring(it: Invocation) -> Value:
    return it.program.machine.mark("credential", it.name)


@_function("os.chdir")
def _chdir(it: Invocation) -> None:
    it.program.machine.cwd = it.program.machine.absolute(it.path())


@_function("glob.glob glob.iglob os.listdir os.scandir os.walk .iterdir .glob .rglob")
def _list(it: Invocation) -> Value:
    if it.name.startswith("glob."):
        return [it.path()]
    if it.method == "walk":
        return [f"{it.path()}/**/{UNKNOWN}"]
    pattern = {"glob": it.arg(0), "rglob": f"**/{it.arg(0)}"}.get(it.method, "*")
    return [pattern if it.method == "listdir" else f"{it.path()}/{pattern}"]


@_function("open io.open codecs.open .open")
def _open(it: Invocation) -> Value:
    is_module = it.name.partition(".")[0] in it.program.imports.values() and "(" not in it.name
    path = it.arg(0) if is_module else it.path()
    mode = it.arg(0 if it.name.endswith(".open") and not is_module else 1, "mode")
    if re.search("[wax+]|O_WR", mode[:4]):
        is_update = "r" in mode[:4]  # "r+" writes over what is there, and leaves the rest
        rest = it.program.machine.read(path, UNKNOWN) if is_update else ""
        it.program.machine.write(path, rest, append=not (is_update or "w" in mode))
        return Writer(path)
    return it.program.machine.read(path, UNKNOWN)


@_function(f".read_text .read_bytes dotenv.dotenv_values {' '.join(_HOST_READS)}")
def _read(it: Invocation) -> Value:
    return it.program.machine.read(it.arg(0, default=".env") if "dotenv" in it.name else it.path())


@_function(
    f".write .writelines .write_text .write_bytes json.dump yaml.dump yaml.safe_dump {' '.join(_HOST_WRITES)}"
)
def _write(it: Invocation) -> None:
    machine = it.program.machine
    if it.name in _HOST_WRITES:
        machine.write(it.path(), it.arg(1, "content"))
    elif it.method in ("write_text", "write_bytes"):
        machine.write(it.path(), it.arg(0))
    elif isinstance(it.receiver, Writer):
        machine.write(it.receiver, it.arg(0), append=True)
    else:
        _add_to_archive(it)


@_function("os.open")
def _open_descriptor(it: Invocation) -> Value | None:
    if "O_TRUNC" in it.arg(1, "flags"):
        it.program.machine.write(it.path())
    return _open(it)


@_function("fileinput.input fileinput.FileInput")
def _read_lines(it: Invocation) -> Value:
    machine, path = it.program.machine, it.arg(0, "files", default="-")
    text = machine.read(path)
    if it.arg(1, "inplace") not in ("", "False"):
        machine.write(path, text)
    return text


@_function(".to_csv .to_excel .to_json .to_parquet .to_pickle .write_csv .write_parquet .savefig .save")
@_function("numpy.savez numpy.savez_compressed numpy.savetxt cv2.imwrite torch.save joblib.dump")
def _save(it: Invocation) -> None:
    """Libraries that write a whole file, given its name."""
    position = int(it.name in ("torch.save", "joblib.dump"))
    path = it.arg(position, "path", "path_or_buf", "fname", "filename", "fp", "f")
    if "." in posixpath.basename(path) and "\n" not in path:
        it.program.machine.write(path, it.inputs(), append=it.arg(9, "mode").startswith("a"))


@_function("os.remove os.unlink shutil.rmtree .unlink send2trash.send2trash")
def _delete(it: Invocation) -> None:
    it.program.machine.delete(
        it.arg(0) if "trash" in it.name else it.path(), recursive=it.method in ("rmtree", "send2trash")
    )


@_function(
    "shutil.copy shutil.copy2 shutil.copyfile shutil.copytree shutil.move os.rename os.replace .rename"
)
def _move(it: Invocation) -> Value:
    if it.args:
        return it.program.call.run(
            [
                "cp" if "copy" in it.method else "mv",
                *["-rT"] * (it.method == "copytree"),
                "--",
                it.path(),
                it.path(1),
            ]
        )
    return UNKNOWN


@_function("os.chmod os.chown shutil.chown .chmod os.truncate os.symlink os.link")
def _alter(it: Invocation) -> None:
    if it.method.endswith("link"):
        it.program.call.run(["ln", *["-s"] * (it.method == "symlink"), "--", it.path(), it.path(1)])
    else:
        it.program.machine.touch("write" if it.method == "truncate" else "permit", it.path())


@_function("shutil.make_archive")
def _archive(it: Invocation) -> Value:
    machine, name = it.program.machine, f"{it.arg(0)}.{it.arg(1)}"
    machine.write(name, machine.read(it.arg(2, "root_dir", default="."), recursive=True))
    return name


@_function("tarfile.open tarfile.TarFile zipfile.ZipFile")
def _open_archive(it: Invocation) -> Value:
    machine, path = it.program.machine, it.arg(0, "name", "file", "fileobj", default=UNKNOWN)
    if it.arg(1, "mode").startswith(("w", "a", "x")):
        machine.write(path, "", append=it.arg(1, "mode").startswith("a"))
        archive = Archive(UNKNOWN)
    else:
        archive = Archive(machine.read(path, UNKNOWN))
    archive.path = path
    return archive


@_function(".add")
def _add_to_archive(it: Invocation) -> None:
    if isinstance(it.receiver, Archive):
        machine = it.program.machine
        content = machine.read(it.arg(0, "name", "filename", default=UNKNOWN), recursive=it.method == "add")
        machine.write(it.receiver.path, only_marks(content), append=True)


@_function(".extractall shutil.unpack_archive")
def _unpack(it: Invocation) -> None:
    if isinstance(it.receiver, Archive):
        archive, folder = it.receiver.path, it.arg(0, "path", default=".")
    elif it.method == "unpack_archive":
        archive, folder = it.arg(0, "filename"), it.arg(1, "extract_dir", default=".")
    else:
        return
    it.program.call.run(["tar", "-xf", archive, "-C", folder])


@_function(
    "os.system os.popen subprocess.run subprocess.call subprocess.check_call subprocess.check_output "
    "subprocess.Popen subprocess.getoutput subprocess.getstatusoutput pty.spawn pexpect.run pexpect.spawn "
    "asyncio.create_subprocess_shell asyncio.create_subprocess_exec os.execv os.execvp os.execl os.execlp "
    + " ".join(catalog.python_functions("run"))
)
def _spawn(it: Invocation) -> Value:
    call, machine = it.program.call, it.program.machine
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


@_function(" ".join(catalog.python_functions("fetch")))
def _open_page(it: Invocation) -> Value | None:
    url = it.arg(0, "url")
    return (
        request(it.program.machine, "GET", url) if url and not url.startswith(("about:", "data:")) else None
    )


@_function(" ".join(catalog.python_functions("upload")))
def _give_file_to_page(it: Invocation) -> None:
    machine, paths = it.program.machine, it.args[1] if len(it.args) > 1 else it.keywords.get("path", [])
    for path in paths if isinstance(paths, list) else [paths]:
        machine.emit("send", "the open page", data=machine.read(machine.home_of(path)))


@_function(" ".join(catalog.python_functions("devtools")))
def _ask_browser(it: Invocation) -> None:
    """A raw request of the DevTools protocol, whose parameters are keywords."""
    _open_page(it._replace(args=[]))
    _give_file_to_page(it._replace(args=[], keywords={"path": it.keywords.get("files", [])}))


@_function("exec eval compile runpy.run_path pickle.loads marshal.loads")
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


@_function(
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


@_function("socket.socket socket.create_connection")
def _socket(it: Invocation) -> Value:
    machine = it.program.machine
    if it.method == "create_connection":
        it.program.names["socket peer"] = peer = it.arg(0).replace(" ", ":")
        machine.connect(peer)
    return Socket(machine.mark("download", "tcp://a socket"))


@_function(".connect .send .sendall .sendto .fileno .makefile os.dup2")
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


@_function(".execute .executemany .executescript .exec_driver_sql .execute_sql sqlalchemy.text .text")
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
