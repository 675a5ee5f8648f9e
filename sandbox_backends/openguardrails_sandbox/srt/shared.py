"""What all of a session's sandboxes share: srt and its proxy, a localhost, and a line to the outbound gate."""

import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from openguardrails.agent.deployment import Deployment
from openguardrails_sandbox.srt.denials import Denial
from openguardrails_sandbox.srt.git_files import Made
from openguardrails_sandbox.srt.installation import Installation
from openguardrails_sandbox.srt.localhost import Localhost
from openguardrails_sandbox.srt.ports import Listener
from openguardrails_sandbox.srt.sidecar import Sidecar
from openguardrails_sandbox.srt.watch import Watch


class Shared:
    def __init__(self, installation: Installation, folder: Path, scratch: Path) -> None:
        self.programs = installation.programs
        self.watches: dict[str, Watch] = {}
        """Of the running commands. A command's id is random, and only that command is told it."""
        self.made = Made()
        self.localhost: Localhost | None = None
        with ExitStack() as started:
            self.sidecar = Sidecar(installation, folder, scratch, self._may_connect, self._proxy_is_up)
            started.callback(self.sidecar.kill)
            if sys.platform == "linux":
                self.localhost = Localhost()
                started.callback(self.localhost.close)
                self.gate_port = self.localhost.serve(0, self._answer_gate)
            else:
                listener = Listener(socket.socket, 0, self._answer_gate)
                started.callback(listener.close)
                self.gate_port = listener.port
            self._started = started.pop_all()

    @property
    def alive(self) -> bool:
        return self.sidecar.alive and (self.localhost is None or self.localhost.namespace.alive)

    def wrap(self, settings: dict[str, Any], command: str, id: str) -> str:
        if self.localhost is None:
            network = settings["network"]
            network["allowLocalPorts"] = [*network.get("allowLocalPorts", ()), self.gate_port]
        return self.sidecar.wrap(settings, command, id)

    def close(self) -> None:
        self.sidecar.close()
        self.kill()

    def kill(self) -> None:
        self._started.close()

    def _proxy_is_up(self, port: int) -> None:
        if self.localhost:
            self.localhost.serve_proxy(port)

    def _may_connect(self, id: str, connection: Denial) -> bool:
        watch = self.watches.get(id)
        return watch is not None and watch.may_connect(connection)

    def _answer_gate(self, connection: socket.socket) -> None:
        from openguardrails.oversight import gate_line

        gate_line.answer(connection, self._guard_of)

    def _guard_of(self, id: str) -> Deployment | None:
        watch = self.watches.get(id)
        return watch.action.session.guard if watch else None
