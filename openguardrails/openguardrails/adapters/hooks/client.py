"""How a hook reaches the resident process.

A hook starts for every tool call, so this imports only what is built into Python. Even `os` would cost a tenth more.
"""

import _socket
import marshal
import posix
import sys

# The host, the event's name, the variables and the input.
Request = tuple[str, str, dict[bytes, bytes], bytes]
Answer = tuple[int, bytes, bytes]  # the exit status, standard output and standard error

GREETING = b"+"
GREETING_SECONDS = 10  # it may still be loading, on a busy machine
ANSWER_SECONDS = 45
LIFE_SECONDS = 100  # a host that gave up first would run the tool
FOLDER_VARIABLES = b"""HOME TMPDIR XDG_CONFIG_HOME XDG_DATA_HOME
    CLAUDE_CONFIG_DIR CODEX_HOME COPILOT_HOME CURSOR_CONFIG_DIR GEMINI_CLI_HOME HERMES_HOME""".split()


def settings_in(variables: dict[bytes, bytes]) -> list[tuple[bytes, bytes]]:
    """The variables that a guard reads for itself. Sessions share a resident process only if these are equal."""
    return sorted(
        (name, value)
        for name, value in variables.items()
        if name.startswith((b"OGR_", b"OTEL_")) or name.endswith(b"_API_KEY") or name in FOLDER_VARIABLES
    )


def base_folder(variables: dict[bytes, bytes]) -> str:
    """Where the resident process runs. That matters only if a setting is a relative path."""
    names = b"OGR_POLICY", b"OGR_HOME", b"OGR_AUDIT_LOG"
    policy, *paths = (variables.get(name) or b"/" for name in names)
    if b"." in policy or b"/" in policy or posix.access(policy, posix.F_OK):  # else it is a preset's name
        paths.append(policy)
    return "/" if all(path.startswith((b"/", b"~")) for path in paths) else posix.getcwd()


def address(variables: dict[bytes, bytes]) -> tuple[bytes, str]:
    """The folder of the resident process's socket, and its name there."""
    home = variables.get(b"OGR_HOME") or b"~/.openguardrails"
    if home.startswith(b"~/") and b"HOME" in variables:
        home = variables[b"HOME"] + home[1:]
    elif home.startswith(b"~"):
        from os.path import expanduser

        home = expanduser(home)
    identity = ascii(
        (__file__, sys.executable, posix.uname().nodename, base_folder(variables), settings_in(variables))
    )
    return home + b"/resident", f"{int.from_bytes(identity.encode()) % (2**64 - 59):x}.sock"


def ask_resident(request: Request) -> Answer:
    """Raises OSError or EOFError if it gives no whole answer."""
    folder, name = address(request[2])
    connection, start = _socket.socket(_socket.AF_UNIX), posix.open(".", posix.O_RDONLY)
    connection.settimeout(GREETING_SECONDS)
    posix.chdir(folder)  # a socket's whole path may be too long
    try:
        connection.connect(name)
        connection.sendall(marshal.dumps(request))
        connection.shutdown(_socket.SHUT_WR)
        connection.recv(len(GREETING))
        connection.settimeout(ANSWER_SECONDS)
        answer: Answer = marshal.loads(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
        return answer
    except TimeoutError:
        posix.unlink(name)  # it hangs, so another takes its place
        raise
    finally:
        connection.close()
        posix.fchdir(start)
        posix.close(start)
