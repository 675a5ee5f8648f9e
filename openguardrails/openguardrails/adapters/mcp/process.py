"""A server that the proxy starts, and talks to over its standard streams."""

import asyncio
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from signal import SIGKILL, SIGTERM
from typing import Any, cast

from openguardrails import secrets
from openguardrails._util.json_text import dumps
from openguardrails.adapters.mcp.messages import Lines
from openguardrails.adapters.mcp.proxy import Proxy
from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError

_STDOUT = 1
_GRACE_SECONDS = 2.0  # to exit once its input is closed
_KILL_SECONDS = 1.5  # to obey a signal; a client gives the proxy itself only two
_DRAIN_SECONDS = 0.5  # a process that it started may keep its output open
_OPEN_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY(?!.*-----END)", re.DOTALL)
_HELD_BYTES = 64 * limits.KB


class Process(asyncio.SubprocessProtocol):
    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._output, self._errors, self._unfinished = Lines(), Lines(limits.MB), b""
        self._exited, self._drained = asyncio.Event(), asyncio.Event()
        self._stopping: asyncio.Task[None] | None = None

    async def start(self, proxy: Proxy) -> None:
        self._proxy = proxy
        try:
            self._process, _ = await asyncio.get_running_loop().subprocess_exec(lambda: self, *self._command)
        except OSError as error:
            raise OGRError(
                f"can't start {self._command[0]!r}: {error.strerror}. A desktop client has a short PATH, "
                "so give the program's whole path"
            ) from None
        self._input = cast(asyncio.WriteTransport, self._process.get_pipe_transport(0))

    def send(self, message: Any) -> None:
        if not self._input.is_closing():
            self._input.write(dumps(message) + b"\n")

    def stop(self, signal: int | None = None) -> None:
        if signal:
            self._signal(signal)
            asyncio.get_running_loop().call_later(_KILL_SECONDS, self._signal, SIGKILL)
        self._stopping = self._stopping or asyncio.create_task(self._stop())

    async def wait(self) -> int:
        """Its exit code, as a shell would give it."""
        await self._exited.wait()
        await _within(_DRAIN_SECONDS, self._drained)
        self._process.close()
        self._show_errors(self._errors.rest(), is_last=True)
        code = self._process.get_returncode() or 0
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        self._proxy.server_left(f"The MCP server {how}. A call that it had begun may have taken effect.")
        return 128 - code if code < 0 else code

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == _STDOUT:
            for line in filter(bytes.strip, self._output.feed(data)):
                self._proxy.from_server(line)
        else:
            self._show_errors(b"".join(line + b"\n" for line in self._errors.feed(data)))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT:
            self.pipe_data_received(fd, b"\n")
        if fd <= _STDOUT:  # it can't be talked to any more
            self.stop()

    def process_exited(self) -> None:
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._drained.set()

    async def _stop(self) -> None:
        self._input.close()
        if not await _within(_GRACE_SECONDS, self._exited):
            self.stop(SIGTERM)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            self._process.send_signal(number)

    def _show_errors(self, lines: bytes, *, is_last: bool = False) -> None:
        """Clients keep these in log files. A private key is masked whole, so its first lines wait for the rest."""
        self._unfinished += lines
        if is_last or len(self._unfinished) > _HELD_BYTES or not _OPEN_KEY.search(self._unfinished):
            text, self._unfinished = self._unfinished.decode(errors="replace"), b""
            with suppress(OSError):
                print(secrets.mask(text), end="", file=sys.stderr, flush=True)


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
