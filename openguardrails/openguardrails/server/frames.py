"""The messages between a worker's two processes."""

import struct
from enum import IntEnum
from typing import NamedTuple

_HEAD = struct.Struct("!QHIdQ")


class Ask(IntEnum):
    EVALUATE = 1
    HEARTBEAT = 2
    HEALTH = 3
    REFUSE = 4  # the body is an event's id, a space and the reason


class Frame(NamedTuple):
    number: int  # an answer has its question's
    code: int  # what is asked, or the answer's HTTP status
    tenant: int = 0  # by its place in the settings
    start: float = 0  # when the request arrived, by the machine's monotonic clock
    body: bytes = b""

    def pack(self) -> bytes:
        return _HEAD.pack(self.number, self.code, self.tenant, self.start, len(self.body)) + self.body


class Unpacker:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Frame]:
        """The frames that this data completes."""
        buffer, frames = self._buffer, []
        buffer += data
        while len(buffer) >= _HEAD.size:
            number, code, tenant, start, size = _HEAD.unpack_from(buffer)
            if len(buffer) < (end := _HEAD.size + size):
                break
            frames.append(Frame(number, code, tenant, start, bytes(buffer[_HEAD.size : end])))
            del buffer[:end]
        return frames
