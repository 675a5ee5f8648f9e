"""srt forbids new Unix sockets, so sandboxed code asks us for each connection that it may have."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from openguardrails_sandbox.srt.threads import in_thread

Connect = Callable[[], socket.socket]

_DIAL = """
def _ogr_dial():
    import os, socket
    with socket.socket(fileno=os.dup({line})) as line:
        line.sendall(b"?")
        for fd in socket.recv_fds(line, 1, 1)[1]:
            return socket.socket(fileno=fd)
    raise ConnectionError("Hermes does not answer")
"""


@contextmanager
def line_to(connect: Connect) -> Iterator[int]:
    """A descriptor to pass to the sandbox. It is served until the sandbox closes it."""
    ours, theirs = socket.socketpair()
    in_thread(lambda: _serve(ours, connect))
    with theirs:
        yield theirs.fileno()


def dialler(line: int) -> str:
    """Python for the sandbox, which defines `_ogr_dial()`. Each call of that returns a new connection."""
    return _DIAL.format(line=line)


def connect_to(path: str) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        return connection.dup()


def _serve(line: socket.socket, connect: Connect) -> None:
    with line, suppress(OSError):
        while line.recv(1):
            try:
                with connect() as connection:
                    socket.send_fds(line, [b"!"], [connection.fileno()])
            except OSError:
                line.sendall(b"!")
