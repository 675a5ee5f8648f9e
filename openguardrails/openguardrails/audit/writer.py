"""Append to the trail. A lock on the head file orders the records of all processes."""

import os
from contextlib import suppress
from io import FileIO
from itertools import pairwise
from pathlib import Path

from openguardrails._util.file_lock import FileLock
from openguardrails._util.lock import Lock
from openguardrails.audit import chain
from openguardrails.contract import limits
from openguardrails.contract.errors import AuditError


class AuditLog:
    """Any failure to write raises AuditError."""

    _log: FileIO

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = str(path)
        self._lock = Lock(f"the audit log {path}", AuditError)
        self._head_lock = FileLock(chain.head_file(path), limits.AUDIT_WAIT_SECONDS, os.O_RDWR | os.O_CREAT)
        self._inode = 0
        self._head = chain.Head()

    def append(self, record: bytes) -> None:
        """Add one JSON object."""
        with self._lock:
            try:
                if not os.access(self._name, os.F_OK):
                    self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with self._head_lock as head_file:
                    head = self._current_head(head_file)
                    line, digest = chain.seal(record, head)
                    if self._log.write(line) != len(line):
                        self._log.truncate(head.size)
                        raise OSError("the disk is full")
                    self._head = chain.Head(head.seq + 1, digest, head.size + len(line), head.first)
                    os.pwrite(head_file, self._head.pack(), 0)
            except OSError as error:
                self._inode = 0
                raise AuditError(f"the audit log {self.path} can't be written: {error}") from error

    def _current_head(self, head_file: int) -> chain.Head:
        with suppress(FileNotFoundError):
            status = os.stat(self._name)
            if status.st_ino == self._inode and status.st_size == self._head.size < limits.AUDIT_FILE_BYTES:
                return self._head  # nobody else has written
        head = self._catch_up(head_file)
        return head if head.size < limits.AUDIT_FILE_BYTES else self._rotate(head, head_file)

    def _reopen(self) -> int:
        descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        self._log = FileIO(descriptor, "ab")
        os.fchmod(descriptor, 0o600)
        status = os.fstat(descriptor)
        self._inode = status.st_ino
        return status.st_size

    def _catch_up(self, head_file: int) -> chain.Head:
        """Read the head, then take in what a killed writer left after it."""
        size = self._reopen()
        os.fchmod(head_file, 0o600)
        head = chain.Head.unpack(os.pread(head_file, chain.HEAD_BYTES, 0)) or chain.Head()
        tail = os.pread(self._log.fileno(), size - head.size, head.size) if size > head.size else b""
        for line in tail.splitlines(keepends=True):
            if (link := chain.link(line)) and link.seq > head.seq:
                head = head._replace(seq=link.seq, hash=link.hash)
        if size and os.pread(self._log.fileno(), 1, size - 1) != b"\n":
            size += self._log.write(b"\n")
        return head._replace(size=size)

    def _rotate(self, head: chain.Head, head_file: int) -> chain.Head:
        names = chain.generations(self.path)
        if names[0].exists() and names[1].exists():  # the oldest file is about to go
            with names[1].open("rb") as kept:
                first = next(filter(None, map(chain.link, kept)), None)
            head = head._replace(first=first.seq if first else head.first)
        for older, newer in pairwise(names):
            if newer.exists():
                newer.replace(older)
        head = head._replace(size=self._reopen())
        os.pwrite(head_file, head.pack(), 0)
        return head
