"""One localhost for all of a session's sandboxes on Linux, joined to the user's only port by port.

A port that listens inside is published on the user's loopback. A port that listens on theirs is
brought inside if the policy or a person allows it. Nothing else crosses, except through srt's proxy.
"""

import logging
import socket
import threading
from contextlib import suppress
from functools import partial

from openguardrails._util import addresses
from openguardrails._util.lock import Lock
from openguardrails_sandbox.srt import ports
from openguardrails_sandbox.srt.boundary import Boundary
from openguardrails_sandbox.srt.installation import START_SECONDS, SandboxError
from openguardrails_sandbox.srt.namespace import Namespace
from openguardrails_sandbox.srt.ports import Listener, Network
from openguardrails_sandbox.srt.threads import in_thread

log = logging.getLogger("openguardrails")
_PROXY_PORTS = 3128, 1080  # where srt tells a command that its proxy is
_LOOK_SECONDS = 0.2
_MOST_PORTS = 48  # in each direction, since each takes descriptors and threads of ours


class _Crossing:
    """Ports of one network that are relayed to the other."""

    def __init__(self, here: Network, there: Network) -> None:
        self._here, self._there = here, there
        self.relayed: dict[int, tuple[str, Listener]] = {}

    def keep(self, wanted: dict[int, str]) -> None:
        for port, (address, listener) in list(self.relayed.items()):
            if wanted.get(port) != address:
                listener.close()
                del self.relayed[port]
        for port in sorted(wanted.keys() - self.relayed.keys())[: _MOST_PORTS - len(self.relayed)]:
            with suppress(OSError):  # it was taken a moment ago
                relay = partial(ports.relay, self._there, wanted[port], port)
                self.relayed[port] = wanted[port], Listener(self._here, port, relay)


class Localhost:
    def __init__(self) -> None:
        self.namespace = Namespace()
        self._lock = Lock("the sandbox's ports", SandboxError, START_SECONDS)
        self._brought_in = _Crossing(self.namespace.socket, socket.socket)
        self._published = _Crossing(socket.socket, self.namespace.socket)
        self._own: list[Listener] = []
        self._boundary: Boundary | None = None
        # For each running command, the ports that a person allowed it.
        self._granted: dict[str, set[int]] = {}
        self._inside: dict[int, str] = {}  # what sandboxed programs listen on
        self._outside: dict[int, str] = {}  # what the user's programs listen on
        self._told: set[int] = set()
        self._closed = threading.Event()
        in_thread(self._keep_looking)

    def serve(self, port: int, handle: ports.Handler) -> int:
        """Listen inside for the guard's own sake. Returns the port."""
        self._own.append(Listener(self.namespace.socket, port, handle))
        return self._own[-1].port

    def serve_proxy(self, port: int) -> None:
        for inside in _PROXY_PORTS:
            self.serve(inside, partial(ports.relay, socket.socket, "127.0.0.1", port))

    def command_starts(self, command_id: str, boundary: Boundary) -> None:
        with self._lock:
            self._boundary, self._granted[command_id] = boundary, set()
            if boundary.local_hosts or self._brought_in.relayed:
                self._look()

    def command_ended(self, command_id: str) -> None:
        with self._lock:
            granted = self._granted.pop(command_id, None)
            if granted is not None and (granted or self._inside):
                self._look()

    def is_closed(self, port: int) -> bool:
        """Whether only the user's machine listens on this port, and it is not allowed."""
        with self._lock:
            if not self.answers(port):
                self._look()
            return port in self._outside and not self.answers(port)

    def grant(self, command_id: str, port: int) -> None:
        """Bring a port inside while that command runs."""
        with self._lock:
            self._granted.get(command_id, set()).add(port)
            self._look()

    def answers(self, port: int) -> bool:
        """Whether something listened there inside, at the last look."""
        is_own = any(port == listener.port for listener in self._own)
        return is_own or port in self._inside or port in self._brought_in.relayed

    def newly_unpublished(self) -> list[int]:
        """The ports that listen inside but can't be published, each given once."""
        with self._lock:
            publishes = self._boundary and self._boundary.block.publish_ports
            stuck = self._inside.keys() - self._published.relayed.keys() if publishes else set()
            new, self._told = stuck - self._told, stuck
        return sorted(new)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for crossing in self._brought_in, self._published:
                crossing.keep({})
            for listener in self._own:
                listener.close()
            self.namespace.close()

    def _keep_looking(self) -> None:
        while not self._closed.wait(_LOOK_SECONDS):
            with suppress(SandboxError), self._lock:
                if self._granted:
                    self._look()

    def _look(self) -> None:
        if self._closed.is_set() or not (boundary := self._boundary):
            return
        try:
            inside, outside = ports.listening(self.namespace.socket), ports.listening(socket.socket)
        except OSError as error:  # with nothing known, nothing crosses
            log.debug("OpenGuardrails can't list the sandbox's ports: %s", error)
            inside = outside = {}
        own = {listener.port for listener in self._own} | self._brought_in.relayed.keys()
        self._inside = {port: at for port, at in inside.items() if port not in own}
        self._outside = {port: at for port, at in outside.items() if port not in self._published.relayed}
        granted = set().union(*self._granted.values())
        self._brought_in.keep(
            {
                port: address
                for port, address in self._outside.items()
                if port not in self._inside and (port in granted or _allows(boundary, address, port))
            }
        )
        # A port of the guard's own stays the guard's even while its server is down.
        taken = self._outside.keys() | boundary.guard_ports
        wanted = self._inside if boundary.block.publish_ports else {}
        self._published.keep({port: address for port, address in wanted.items() if port not in taken})


def _allows(boundary: Boundary, address: str, port: int) -> bool:
    names = "localhost", f"[{address}]" if ":" in address else address
    return any(addresses.allowed(name, port, boundary.local_hosts) for name in names)
