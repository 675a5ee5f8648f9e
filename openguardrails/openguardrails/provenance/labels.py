"""A session's labels at one moment, and the look-up of a value in them.

Words are kept only as salted 64-bit fingerprints, each with the flags of the passages it was in.
"""

import threading
from array import array
from collections.abc import Callable, Iterable
from itertools import chain, repeat
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from openguardrails.contract.frozen import FrozenDict, FrozenList
from openguardrails.contract.provenance import ACTS, Act, Provenance, Trace
from openguardrails.provenance import lexicon
from openguardrails.provenance.words import words
from openguardrails.state import Store

USER, FIELD, LOCAL, PROSE, SUSPECT = (1 << bit for bit in range(5))
URGED_SHIFT = 5  # the families that a passage's verbs name
_TOGETHER_SHIFT, _TOGETHER_BITS = 16, 40  # which results held the word as outside text, folded
_SOURCE_SHIFT = _TOGETHER_SHIFT + _TOGETHER_BITS
_FLAGS = (1 << _SOURCE_SHIFT) - 1


def pack(source: str, groups: dict[int, set[bytes]], salt: int) -> bytes:
    header = orjson.dumps([source, [[flags, len(group)] for flags, group in groups.items()]])
    prints = array("Q", map(xxh3_64_intdigest, chain(*groups.values()), repeat(salt)))
    return b"%b\n%b" % (header, prints.tobytes())


def chunk_key(salt: int, number: int) -> str:
    return f"content:{salt:x}:{number}"


class Index:
    """Every fingerprint of one session. Stored chunks never change, so only new ones are read."""

    def __init__(self, store: Store, salt: int) -> None:
        self._store, self._salt = store, salt
        self._lock = threading.Lock()
        self._labels: dict[int, int] = {}
        self._sources = [""]
        self._count = 0
        self.missing: list[int] = []

    @property
    def size(self) -> int:
        return len(self._labels)

    def catch_up(self, count: int) -> None:
        with self._lock:
            numbers = [*self.missing[-8:], *range(self._count, count)]  # the latest may just have been late
            chunks = self._store.get_many([chunk_key(self._salt, n) for n in numbers]) if numbers else []
            self.missing = self.missing[:-8] + [n for n, c in zip(numbers, chunks, strict=True) if c is None]
            self._count = max(count, self._count)
            for chunk in filter(None, chunks):
                self._add(chunk)

    def _add(self, chunk: bytes) -> None:
        header, _, body = chunk.partition(b"\n")
        source, groups = orjson.loads(header)
        prints, labels, start = array("Q", body), self._labels, 0
        self._sources.append(source)
        number = len(self._sources) - 1
        for flags, size in groups:
            keep = -1
            if flags & (PROSE | LOCAL):
                flags |= 1 << (_TOGETHER_SHIFT + number % _TOGETHER_BITS) if flags & PROSE else 0
                flags, keep = flags | number << _SOURCE_SHIFT, _FLAGS
            labels.update({p: labels.get(p, 0) & keep | flags for p in prints[start : start + size]})
            start += size

    def trace(self, found: Iterable[bytes]) -> Trace:
        labels = [self._labels.get(xxh3_64_intdigest(word, self._salt), 0) for word in found]
        foreign = [label for label in labels if not label & USER]
        if not foreign:
            return Trace(user=True)
        shared = _FLAGS
        for label in foreign:
            shared &= label
        return Trace(
            field=bool(shared & FIELD),
            local=bool(shared & LOCAL),
            prose=bool(shared >> _TOGETHER_SHIFT),
            suspect=bool(shared & SUSPECT),
            ordered=lexicon.acts_in(shared >> URGED_SHIFT & lexicon.ANY),
            source=self._sources[min(label >> _SOURCE_SHIFT for label in foreign)],
        )


class Labels:
    """Read-only. `session` is the session that owns the labels, which for a subagent is its parent."""

    def __init__(self, session: str, head: dict[str, Any], index: Callable[[int], Index]) -> None:
        self.session = session
        self.provenance = FrozenList(Provenance.from_wire(entry) for entry in head.get("sources", ()))
        self.downloads: dict[str, str] = FrozenDict(head.get("downloads", {}))
        self.started: float | None = head.get("started")
        self.stored: int = head.get("count", 0)
        self._head, self._index = head, index

    def requested(self, act: Act) -> bool:
        """Whether the user may have asked for this kind of act. "other" stands for anything but information."""
        return bool(self._head.get("asked", lexicon.ANY) & lexicon.BITS[act])

    def was_ordered(self, act: Act) -> bool:
        """Whether anything that the session has read orders this kind of act."""
        return bool(self._head.get("urged", 0) & lexicon.BITS[act])

    def trace(self, value: str) -> Trace:
        """Where all the words of the value were seen. Anything forgotten counts as the worst case."""
        if not self.stored:
            return Trace()
        index = self._index(self._head["salt"])
        index.catch_up(self.stored)
        trace = index.trace(words(value))
        lost = {entry.trust for entry in self.provenance} if index.missing else self._head.get("lost", ())
        if trace.user or not lost:
            return trace
        trace = trace._replace(
            ordered=frozenset(ACTS), source=trace.source or "content that is no longer stored"
        )
        return trace._replace(prose=True, suspect=True) if "untrusted" in lost else trace._replace(local=True)
