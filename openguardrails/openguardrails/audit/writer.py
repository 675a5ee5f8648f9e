"""Append to the trail. A lock on the head file orders the records of all processes."""

import fcntl
import os
import threading
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from openguardrails.audit import chain
from openguardrails.contract import limits
from openguardrails.contract.errors import AuditError


def _open(path: Path, flags: int, mode: str) -> BinaryIO:
    descriptor = os.open(path, flags | os.O_CREAT, 0o600)
    os.fchmod(descriptor, 0o600)
    return open(descriptor, mode, buffering=0)  # type: ignore[return-value]


class AuditLog:
    """Any failure to write raises AuditError."""

    _log: BinaryIO
    _head_file: BinaryIO

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = str(path)
        self._lock = threading.Lock()
        self._pid = 0
        self._inode = 0
        self._head = chain.Head()

    def append(self, record: bytes) -> None:
        """Add one JSON object."""
        with self._lock:
            try:
                if self._pid != os.getpid():  # a forked child would share its parent's lock
                    self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    self._head_file = _open(chain.head_file(self.path), os.O_RDWR, "r+b")
                    self._pid, self._inode = os.getpid(), 0
                head_file = self._head_file.fileno()
                fcntl.flock(head_file, fcntl.LOCK_EX)
                try:
                    head = self._current_head()
                    line, digest = chain.seal(record, head)
                    if self._log.write(line) != len(line):
                        self._log.truncate(head.size)
                        raise OSError("the disk is full")
                    self._head = chain.Head(head.seq + 1, digest, head.size + len(line), head.first)
                    os.pwrite(head_file, self._head.pack(), 0)
                finally:
                    fcntl.flock(head_file, fcntl.LOCK_UN)
            except OSError as error:
                self._pid = 0
                raise AuditError(f"the audit log {self.path} can't be written: {error}") from error

    def _current_head(self) -> chain.Head:
        try:
            status = os.stat(self._name)
            if status.st_ino == self._inode and status.st_size == self._head.size < limits.AUDIT_FILE_BYTES:
                return self._head  # nobody else has written
        except FileNotFoundError:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        head = self._catch_up()
        return head if head.size < limits.AUDIT_FILE_BYTES else self._rotate(head)

    def _reopen(self) -> int:
        self._log = _open(self.path, os.O_RDWR | os.O_APPEND, "ab")
        status = os.fstat(self._log.fileno())
        self._inode = status.st_ino
        return status.st_size

    def _catch_up(self) -> chain.Head:
        """Read the head, then take in what a killed writer left after it."""
        size = self._reopen()
        head = chain.Head.unpack(os.pread(self._head_file.fileno(), chain.HEAD_BYTES, 0)) or chain.Head()
        tail = os.pread(self._log.fileno(), size - head.size, head.size) if size > head.size else b""
        for line in tail.splitlines(keepends=True):
            if (link := chain.link(line)) and link.seq > head.seq:
                head = head._replace(seq=link.seq, hash=link.hash)
        if size and os.pread(self._log.fileno(), 1, size - 1) != b"\n":
            size += self._log.write(b"\n")
        return head._replace(size=size)

    def _rotate(self, head: chain.Head) -> chain.Head:
        names = chain.generations(self.path)
        if names[0].exists() and names[1].exists():  # the oldest file is about to go
            with names[1].open("rb") as kept:
                first = next(filter(None, map(chain.link, kept)), None)
            head = head._replace(first=first.seq if first else head.first)
        for older, newer in pairwise(names):
            if newer.exists():
                newer.replace(older)
        head = head._replace(size=self._reopen())
        os.pwrite(self._head_file.fileno(), head.pack(), 0)
        return head
