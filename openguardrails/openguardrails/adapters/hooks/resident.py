"""The process that keeps a guard loaded between hooks. It only judges, so nobody can release a hold through it.

A client that gets no answer judges the call itself, and starts a new resident process if there is none.
"""

import gc
import marshal
import os
import site
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import chdir, suppress
from pathlib import Path

from openguardrails.adapters.hooks import client
from openguardrails.adapters.hooks.client import Answer, Request
from openguardrails.adapters.hooks.judge import Judge, OtherSettings
from openguardrails.contract import environment, limits

_POLL_SECONDS = 5
_ANSWERING = "answering a hook"
_MACOS_PEER = 0, 2  # SOL_LOCAL, LOCAL_PEERPID


def answer_alone(request: Request) -> Answer:
    """Judge one event in the client's own process."""
    try:
        answer = Judge().answer(request, os.getpid())
    except OtherSettings as other:
        for name in other.names:
            del os.environ[name]
        return Judge().answer((*request[:2], dict(os.environb), request[3]), os.getpid())
    with suppress(OSError):  # the next call is then judged in this way too
        _start(request[2])
    return answer


def _start(variables: dict[bytes, bytes]) -> None:
    """The socket is opened first, so that clients wait for the new process and don't each start their own."""
    (folder, name), base = client.address(variables), client.base_folder(variables)
    environment.home().mkdir(0o700, parents=True, exist_ok=True)
    os.makedirs(folder, 0o700, exist_ok=True)
    os.chmod(folder, 0o700)
    with chdir(folder), socket.socket(socket.AF_UNIX) as probe, socket.socket(socket.AF_UNIX) as listener:
        probe.setblocking(False)
        if probe.connect_ex(name) == 0:
            return
        Path(name).unlink(missing_ok=True)
        listener.bind(name)
        listener.listen(socket.SOMAXCONN)
        with open("errors.log", "wb") as errors:
            subprocess.Popen(
                [sys.executable, "-I", "-m", __name__, os.path.abspath(name)],
                stdin=listener.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=errors,
                cwd=base,
                start_new_session=True,
            )


class Resident:
    """Serves a socket until it is idle, replaced or out of date."""

    def __init__(self, listener: socket.socket, path: Path) -> None:
        self._listener, self._path, self._inode = listener, path, path.stat().st_ino
        self._code = [*site.getsitepackages(), *_own_folders()]
        self._judge = Judge()
        self._judge.warm_up()
        gc.freeze()  # else a large judgement has the collector go through all that was loaded
        self._versions = _versions(self._code)

    def serve(self, idle_seconds: float = limits.RESIDENT_IDLE_SECONDS) -> None:
        self._listener.settimeout(min(_POLL_SECONDS, idle_seconds))
        last_call = time.monotonic()
        while self._has_the_socket() and time.monotonic() - last_call < idle_seconds:
            with suppress(TimeoutError):
                connection = self._listener.accept()[0]
                last_call = time.monotonic()
                if _versions(self._code) != self._versions:
                    self._stop_listening()
                    connection.close()
                    return
                threading.Thread(target=self._answer, args=[connection], name=_ANSWERING, daemon=True).start()
        self._stop_listening()

    def _has_the_socket(self) -> bool:
        try:
            return self._path.stat().st_ino == self._inode
        except OSError:
            return False

    def _stop_listening(self) -> None:
        if self._has_the_socket():
            self._path.unlink(missing_ok=True)
        self._listener.close()

    def _answer(self, connection: socket.socket) -> None:
        with connection, suppress(OSError, EOFError, OtherSettings):  # with no answer, the client judges
            connection.settimeout(client.ANSWER_SECONDS)
            connection.sendall(client.GREETING)
            if (peer := _peer_of(connection)) is not None:
                with connection.makefile("rb") as stream:
                    request = marshal.loads(stream.read())
                connection.sendall(marshal.dumps(tuple(self._judge.answer(request, peer))))


def _peer_of(connection: socket.socket) -> int | None:
    """The id of the client's process, if it is this user's and can be seen from here."""
    if sys.platform == "darwin":
        return connection.getsockopt(*_MACOS_PEER)
    process, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return process if process and user == os.geteuid() else None


def _own_folders() -> list[str]:
    """In a checkout, an upgrade changes these and not site-packages."""
    package = Path(__file__).parents[2]
    if package.parent.name != "openguardrails":
        return []
    modules = package.parents[1].glob("*/openguardrails*/**/")
    return [str(folder) for folder in modules if folder.name != "__pycache__"]


def _versions(folders: list[str]) -> list[int | None]:
    return list(map(_changed_at, folders))


def _changed_at(folder: str) -> int | None:
    """Debian's Python lists folders for packages that don't exist."""
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return None


def main() -> None:
    listener = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    Resident(listener, Path(sys.argv[1])).serve()
    deadline = time.monotonic() + client.ANSWER_SECONDS
    for thread in threading.enumerate():
        if thread.name == _ANSWERING:
            thread.join(deadline - time.monotonic())


if __name__ == "__main__":
    main()
