"""TCP ports on loopback, in this machine's network or a sandbox's: list them, listen on them and relay them."""

import errno
import os
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from openguardrails_sandbox.srt.threads import in_thread

Handler = Callable[[socket.socket], None]
Network = Callable[..., socket.socket]
"""Makes a socket in some network, as `socket.socket` does in this machine's."""

LOOPBACK = dict.fromkeys(["127.0.0.1", "0.0.0.0", "::ffff:127.0.0.1"], "127.0.0.1")
LOOPBACK |= dict.fromkeys(["::1", "::"], "::1")
"""The addresses that `localhost` reaches, each with the one to connect to."""

_SOCK_DIAG, _BY_FAMILY, _DUMP, _LISTENING, _ERROR, _DONE = 4, 20, 0x301, 1 << 10, 2, 3
_NO_IPV6 = errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL
_CHUNK = 1 << 18
_room = threading.Semaphore(256)  # more connections wait, so that a command can't use up our descriptors


def listening(network: Network) -> dict[int, str]:
    """Each port that is open on localhost, with its address. /proc/net/tcp takes 40 times as long to say."""
    found = {}
    with network(socket.AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
        for family, size in (socket.AF_INET6, 16), (socket.AF_INET, 4):
            kernel.send(
                struct.pack("IHH8xBB2xI48x", 72, _BY_FAMILY, _DUMP, family, socket.IPPROTO_TCP, _LISTENING)
            )
            for entry in _answers(kernel):
                if address := LOOPBACK.get(socket.inet_ntop(family, entry[8 : 8 + size])):
                    found[int.from_bytes(entry[4:6])] = address
    return found


def _answers(kernel: socket.socket) -> list[bytes]:
    entries: list[bytes] = []
    while True:
        data = kernel.recv(1 << 16)
        while data:
            length, kind, error = struct.unpack_from("IH10xi", data)
            if kind == _ERROR:
                raise OSError(-error, os.strerror(-error))
            if kind == _DONE:
                return entries
            entries.append(data[16:length])
            data = data[(length + 3) & ~3 :]


class Listener:
    """Listens on both loopback addresses, and handles each connection on a thread. Raises OSError."""

    def __init__(self, network: Network, port: int, handle: Handler) -> None:
        self.port, self._handle = port, handle
        with ExitStack() as opened:
            self._sockets = [opened.enter_context(self._listen(network, "127.0.0.1"))]
            try:
                self._sockets += [opened.enter_context(self._listen(network, "::1"))] if port else []
            except OSError as error:
                if error.errno not in _NO_IPV6:
                    raise
            opened.pop_all()
        self._is_open = True
        for listener in self._sockets:
            in_thread(partial(self._accept, listener))

    def close(self) -> None:
        """Connections that were made go on."""
        self._is_open = False
        for listener in self._sockets:
            with listener, suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)

    def _listen(self, network: Network, address: str) -> socket.socket:
        with network(_family(address)) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, self.port))
            listener.listen(socket.SOMAXCONN)
            self.port = listener.getsockname()[1]
            return _blocking(listener.dup())

    def _accept(self, listener: socket.socket) -> None:
        while self._is_open:
            try:
                connection = _blocking(listener.accept()[0])
            except OSError:  # closed, or out of descriptors for now
                time.sleep(0.05)
                continue
            _room.acquire()
            in_thread(partial(self._serve, connection)).add_done_callback(lambda _: _room.release())

    def _serve(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            self._handle(connection)


def relay(network: Network, address: str, port: int, client: socket.socket) -> None:
    """Join a connection to a port in another network, until both ends are done."""
    with _blocking(network(_family(address))) as server:
        server.connect((address, port))
        upstream = in_thread(partial(_copy, client, server))
        _copy(server, client)
        upstream.result()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(_CHUNK):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in source, sink:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _blocking(end: socket.socket) -> socket.socket:
    """Whatever default timeout the host program has set."""
    end.settimeout(None)
    return end


def _family(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
