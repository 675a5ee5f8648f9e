"""Read server-sent events."""

from collections.abc import Iterator

from openguardrails.adapters.mcp.messages import Lines
from openguardrails.contract import limits


class EventStream:
    """It outlives a connection, since the next one goes on from `last_id`."""

    def __init__(self) -> None:
        self.last_id, self.retry_seconds = b"", 1.0
        self.reconnected()

    def reconnected(self) -> None:
        """An event that was cut off is forgotten."""
        self._lines, self._ended_in_return = Lines(limits.MCP_MESSAGE_BYTES + limits.KB), False
        self._id, self._kind, self._data = self.last_id, b"", bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """The data of each message that this chunk completes."""
        data = chunk.removeprefix(b"\n") if self._ended_in_return else chunk
        self._ended_in_return = chunk.endswith(b"\r")
        for line in self._lines.feed(data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            if line:
                name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
                self._take(name, value.removeprefix(b" "))
                continue
            message, is_message = bytes(self._data[:-1]), self._kind in (b"", b"message")
            self.last_id, self._kind, self._data = self._id, b"", bytearray()
            if is_message and message.strip():
                yield message

    def _take(self, name: bytes, value: bytes) -> None:
        if name == b"data" and len(self._data) <= limits.MCP_MESSAGE_BYTES + 1:
            self._data += value + b"\n"
        elif name == b"event":
            self._kind = value
        elif name == b"id" and b"\0" not in value:
            self._id = value
        elif name == b"retry" and value.isdigit() and len(value) < 9:
            self.retry_seconds = int(value) / 1000
