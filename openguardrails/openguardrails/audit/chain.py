"""The files of a trail and the links between its records.

A line ends with `"seq"`, `"prev"` and `"hash"`. The hash is SHA-256 over every byte before
`,"hash"`. A head file holds the last link, so that removing the newest records shows too.
"""

import re
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from openguardrails.contract import limits

FORMAT_VERSION = 1
HEAD_BYTES = 128
_ENDING = re.compile(rb',"seq":(\d+),"prev":"([0-9a-f]{64})"(,"hash":"([0-9a-f]{64})"\}\n)\Z')


class Head(NamedTuple):
    seq: int = 0
    hash: bytes = b"0" * 64
    size: int = 0  # of the current file
    first: int = 1  # the oldest record that rotation has kept

    def pack(self) -> bytes:
        return (b"%d %b %d %d" % self).ljust(HEAD_BYTES)

    @classmethod
    def unpack(cls, data: bytes) -> "Head | None":
        match = re.fullmatch(rb"(\d+) ([0-9a-f]{64}) (\d+) (\d+) *", data)
        return match and cls(int(match[1]), match[2], int(match[3]), int(match[4]))


class Link(NamedTuple):
    seq: int
    prev: bytes
    hash: bytes
    intact: bool


def seal(record: bytes, head: Head) -> tuple[bytes, bytes]:
    """The line that follows `head` for a JSON object, and its hash."""
    body = b'%b,"seq":%d,"prev":"%b"' % (record[:-1], head.seq + 1, head.hash)
    digest = sha256(body).hexdigest().encode()
    return b'%b,"hash":"%b"}\n' % (body, digest), digest


def link(line: bytes) -> Link | None:
    match = _ENDING.search(line, max(0, len(line) - 200))
    if not match:
        return None
    intact = sha256(line[: match.start(3)]).hexdigest().encode() == match[4]
    return Link(int(match[1]), match[2], match[4], intact)


def head_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.head")


def generations(path: Path) -> list[Path]:
    """Every name that the trail's files may have, oldest first."""
    return [*(path.with_name(f"{path.name}.{n}") for n in range(limits.AUDIT_FILES - 1, 0, -1)), path]
