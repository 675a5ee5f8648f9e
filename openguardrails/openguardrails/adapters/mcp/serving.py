"""Serve the client on this process's standard streams, until either end leaves."""

import asyncio
import logging
import os
import selectors
import signal
import sys
from collections.abc import Callable
from typing import Any, Protocol

from openguardrails._util.display import printable
from openguardrails._util.json_text import dumps
from openguardrails.adapters.mcp.messages import Lines
from openguardrails.adapters.mcp.proxy import Proxy
from openguardrails.adapters.mcp.servers import Server
from openguardrails.agent.guard import Guard
from openguardrails.contract import environment, limits
from openguardrails.secrets import known, mask
from openguardrails.secrets.variables import secret_values

_STDIN, _STDOUT = 0, 1
_LAST_REPLIES_SECONDS = 5.0  # for requests that are open when the client's input ends
_POLL_SECONDS = 0.01
_SIGNALS = signal.SIGTERM, signal.SIGINT, signal.SIGHUP


class Transport(Protocol):
    async def start(self, proxy: Proxy) -> None: ...

    def send(self, message: Any) -> None: ...

    def stop(self, signal: int | None = None) -> None: ...

    async def wait(self) -> int:
        """Until it has ended. Returns the proxy's exit code."""


class _OneMaskedLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"ogr: {printable(mask(record.getMessage()))}"


def serve(guard: Guard, server: Server, transport: Callable[[], Transport], client: str | None) -> int:
    environment.mark_agent()  # so that the server can't release a hold
    server = server._replace(secrets=server.secrets | secret_values(list(os.environ.items())))
    known.remember(server.secrets)
    handler = logging.StreamHandler()
    handler.setFormatter(_OneMaskedLine())
    logging.getLogger("openguardrails").addHandler(handler)
    # Only `select` takes every kind of standard input, a plain file included.
    with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.SelectSelector())) as runner:
        return runner.run(_Service(guard, server, transport(), client).run())


class _Service:
    def __init__(self, guard: Guard, server: Server, transport: Transport, client: str | None) -> None:
        self._transport, self._lines = transport, Lines()
        self._proxy = Proxy(guard, server, self._write, transport.send, client)
        self._leaving: asyncio.Task[None] | None = None
        self._output = os.dup(_STDOUT)
        os.set_blocking(self._output, True)
        os.dup2(sys.stderr.fileno(), _STDOUT)  # so that nothing that a detector prints reaches the client

    async def run(self) -> int:
        loop = asyncio.get_running_loop()
        early: list[int] = []  # a signal may come while the server is being started
        for number in _SIGNALS:
            loop.add_signal_handler(number, early.append, number)
        await self._transport.start(self._proxy)
        for number in _SIGNALS:
            loop.add_signal_handler(number, self._transport.stop, number)
        if early:
            self._transport.stop(early[0])
        loop.add_reader(_STDIN, self._read)
        return await self._transport.wait()

    def _read(self) -> None:
        try:
            data = os.read(_STDIN, 64 * limits.KB)
        except ConnectionError:
            data = b""
        for line in filter(bytes.strip, self._lines.feed(data or b"\n")):
            self._proxy.from_client(line)
        if not data:
            asyncio.get_running_loop().remove_reader(_STDIN)
            self._leaving = asyncio.create_task(self._leave())

    def _write(self, message: Any) -> None:
        """It waits for a slow client, which in turn holds back a server that floods it."""
        data = memoryview(dumps(message) + b"\n")
        try:
            while data:
                data = data[os.write(self._output, data) :]
        except ConnectionError:
            self._transport.stop()

    async def _leave(self) -> None:
        for _ in range(int(_LAST_REPLIES_SECONDS / _POLL_SECONDS)):
            self._proxy.client_left()
            if not self._proxy.is_busy:
                break
            await asyncio.sleep(_POLL_SECONDS)
        self._transport.stop()
