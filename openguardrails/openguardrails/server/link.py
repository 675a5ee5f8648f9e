"""The HTTP process's end of the line to its judging process.

One long call into C stops every thread of a Python process. So only a process that judges nothing can
promise to answer in time.
"""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, cast

from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError
from openguardrails.server.frames import Ask, Frame, Unpacker

Launch = Callable[[socket.socket], Callable[[], object]]
"""Starts whatever serves the other end of a socket, and returns a function that waits for it to end."""

_BACKLOG_BYTES = 256 * limits.MB
_EXIT_SECONDS = 5


def spawn(end: socket.socket) -> Callable[[], object]:
    with end:
        process = subprocess.Popen([sys.executable, "-P", "-m", f"{__package__}.process"], stdin=end.fileno())

    def wait() -> None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        process.kill()

    return wait


class Link(asyncio.Protocol):
    """A judging process that dies fails its questions, and the next question starts another."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._transport: asyncio.Transport | None = None
        self._starting = asyncio.Lock()
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Frame]] = {}

    async def ask(
        self, what: Ask, tenant: int = 0, start: float = 0, body: bytes = b"", about: str = ""
    ) -> Frame:
        transport = self._transport or await self._start()
        if transport.is_closing():
            raise OGRError("the judging process has stopped")
        if transport.get_write_buffer_size() > _BACKLOG_BYTES:
            raise OGRError("the server is overloaded")
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        transport.write(Frame(number, what, tenant, start, body, about).pack())
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    async def close(self) -> None:
        if self._transport:
            self._transport.abort()
            await asyncio.to_thread(self._wait)

    async def _start(self) -> asyncio.Transport:
        async with self._starting:
            if self._transport is None:
                ours, theirs = socket.socketpair()
                self._unpacker, self._wait = Unpacker(), self._launch(theirs)
                await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=ours)
            if self._transport is None:
                raise OGRError("the judging process did not start")
            return self._transport

    def connection_made(self, transport: Any) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        for frame in self._unpacker.feed(data):
            if (answer := self._waiting.get(frame.number)) and not answer.done():
                answer.set_result(frame)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(OGRError("the judging process has stopped"))
