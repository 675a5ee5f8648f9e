"""The network that a session's sandboxes share on Linux. Like srt's own, it has nothing but loopback."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from openguardrails._util.lock import Lock
from openguardrails_sandbox.srt.installation import START_SECONDS, SandboxError, did_not_start


class Namespace:
    def __init__(self) -> None:
        self._line, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._line.settimeout(START_SECONDS)
        self._lock = Lock("the sandbox's network", SandboxError, START_SECONDS)
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("namespace_keeper.py")],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        try:
            self._reply()
        except OSError as error:
            self.close()
            raise did_not_start(f"no network of its own: {error}") from None

    @property
    def alive(self) -> bool:
        return self._keeper.poll() is None

    @property
    def nsenter_options(self) -> list[str]:
        return ["--target", str(self._keeper.pid), "--user", "--net", "--preserve-credentials"]

    def socket(self, family: int, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
        """A socket that belongs to that network, wherever it is used."""
        with self._lock:
            self._line.send(f"{family:d} {kind:d} {protocol:d}".encode())
            made = socket.socket(fileno=self._reply()[0])
        made.set_inheritable(False)
        return made

    def mount(self, folder: str, mounts: int) -> None:
        """Make a folder writable in a running sandbox, given a descriptor of its mount namespace."""
        with self._lock:
            socket.send_fds(self._line, [os.fsencode(folder)], [mounts])
            self._reply()

    def close(self) -> None:
        self._line.close()
        self._keeper.kill()
        self._keeper.wait()

    def _reply(self) -> list[int]:
        reply, descriptors, *_ = socket.recv_fds(self._line, 16, 1)
        if not reply:
            raise ConnectionError("its keeper has ended")
        if error := int(reply):
            raise OSError(error, os.strerror(error))
        return descriptors
