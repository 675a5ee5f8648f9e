"""Read a trail back, and check its chain."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from openguardrails._util.file_lock import FileLock
from openguardrails.audit import chain
from openguardrails.contract import limits
from openguardrails.contract.errors import AuditError

Lines = Iterator[tuple[str, int, bytes]]


class Check(NamedTuple):
    records: int
    problems: list[str]
    torn: list[str]  # lines that a killed writer left unfinished; the chain is whole around them


@contextmanager
def _snapshot(path: Path) -> Iterator[tuple[chain.Head | None, Lines]]:
    """The head and the files as they stand together, while agents go on writing."""
    try:
        with ExitStack() as stack:
            head = None
            with ExitStack() as locked:
                if chain.head_file(path).exists():
                    lock = FileLock(chain.head_file(path), limits.AUDIT_WAIT_SECONDS, shared=True)
                    head = chain.Head.unpack(os.read(locked.enter_context(lock), 2 * chain.HEAD_BYTES))
                names = [name for name in chain.generations(path) if name.exists()]
                files = [(n.name, stack.enter_context(n.open("rb")), n.stat().st_size) for n in names]

            def lines() -> Lines:
                for name, file, size in files:
                    for number, line in enumerate(file, 1):
                        if size <= 0:
                            break
                        size -= len(line)
                        yield name, number, line

            yield head, lines()
    except OSError as error:
        raise AuditError(f"the audit log {path} can't be read: {error}") from error


def read_records(path: Path) -> Iterator[dict[str, Any]]:
    """Every record, oldest first. Lines that aren't records are left to `verify`."""
    with _snapshot(path) as (_, lines):
        for _, _, line in lines:
            try:
                record = orjson.loads(line)
            except orjson.JSONDecodeError:
                continue
            if isinstance(record, dict) and "type" in record:
                yield record


def verify(path: Path, *, is_shipped: bool = False) -> Check:
    """Find records that were edited, removed, added or reordered.

    A collector's copy has no head file, may begin anywhere, and may have a record twice or out of turn.
    """
    problems: list[str] = []
    torn: list[str] = []
    count = 0
    with _snapshot(path) as (head, lines):
        seq, digest = (head.first - 1 if head else 0), None
        links = _links(lines, problems, torn)
        for link, place in sorted(dict(links).items()) if is_shipped else links:
            count += 1
            if not link.intact:
                problems.append(f"{place}: record {link.seq} was edited")
            elif link.seq > seq + 1 and (digest or not is_shipped):
                problems.append(f"{place}: {_removed(seq + 1, link.seq - 1)}")
            elif digest and (link.prev != digest or link.seq != seq + 1):
                problems.append(f"{place}: record {link.seq} does not follow the one before it")
            seq, digest = link.seq, link.hash
    if head is None and count and not is_shipped:
        problems.append(f"{chain.head_file(path).name} is missing or damaged, so the end can't be checked")
    elif head and head.seq > seq:
        problems.append(f"at the end: {_removed(seq + 1, head.seq)}")
    elif head and digest and head.seq == seq and head.hash != digest:
        problems.append(f"at the end: record {seq} was replaced")
    return Check(count, problems, torn)


def _links(lines: Lines, problems: list[str], torn: list[str]) -> Iterator[tuple[chain.Link, str]]:
    """Each record's link and place. Any other line is added to one of the lists."""
    for name, number, line in lines:
        place = f"{name}:{number}"
        if link := chain.link(line):
            yield link, place
        elif line.startswith(b'{"v"'[: len(line) - 1]) and not _is_json(line):
            torn.append(place)
        else:
            problems.append(f"{place}: this line is not part of the chain")


def _removed(first: int, last: int) -> str:
    return f"record {first} was removed" if first == last else f"records {first} to {last} were removed"


def _is_json(line: bytes) -> bool:
    try:
        orjson.loads(line)
    except orjson.JSONDecodeError:
        return False
    return True
