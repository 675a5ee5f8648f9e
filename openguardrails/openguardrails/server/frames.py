"""The messages between a worker's two processes."""

import struct
from enum import IntEnum
from typing import NamedTuple

_HEAD = struct.Struct("!QHIdIQ")


class Ask(IntEnum):
    EVALUATE = 1
    HEARTBEAT = 2
    HEALTH = 3
    REFUSE = 4  # the body is an event's id, a space and the reason
    LIST_HOLDS = 5
    SHOW_HOLD = 6
    RELEASE_HOLD = 7
    DROP_HOLD = 8


class Frame(NamedTuple):
    number: int  # an answer has its question's
    code: int  # what is asked, or the answer's HTTP status
    tenant: int = 0  # by its place in the settings
    start: float = 0  # when the request arrived, by the machine's monotonic clock
    body: bytes = b""
    about: str = ""  # what the request says outside its body: a workspace, or an approver and a hold

    def pack(self) -> bytes:
        about = self.about.encode(errors="replace")
        return _HEAD.pack(*self[:4], len(about), len(self.body)) + about + self.body


class Unpacker:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[Frame]:
        """The frames that this data completes."""
        buffer, frames = self._buffer, []
        buffer += data
        while len(buffer) >= _HEAD.size:
            number, code, tenant, start, about_size, size = _HEAD.unpack_from(buffer)
            middle = _HEAD.size + about_size
            if len(buffer) < (end := middle + size):
                break
            about = buffer[_HEAD.size : middle].decode()
            frames.append(Frame(number, code, tenant, start, bytes(buffer[middle:end]), about))
            del buffer[:end]
        return frames
