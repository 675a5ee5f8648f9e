"""One session's fingerprints in memory, and the look-up of words in them."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice
from operator import and_, or_

from openguardrails._util.lock import Lock
from openguardrails.contract.provenance import Trace
from openguardrails.provenance.indexing import chunks, typed
from openguardrails.provenance.indexing.chunks import Chunk, Label, Place
from openguardrails.provenance.indexing.head import Head
from openguardrails.provenance.indexing.shelves import Batch, chunk_key
from openguardrails.provenance.lexicon import acts_in
from openguardrails.state import Store

_LATE_CHUNKS = 16  # a chunk is written after its head, so the latest missing ones are looked for again
_COMPARED_SOURCES = 32
_VOUCHED = Label("user")
_SCANS = 32  # of the stored bytes take about as long as making a set of them


def _as_stored(word: int) -> bytes:
    return array("Q", [word]).tobytes()


class _Words:
    """Fingerprints. A process that makes only a few look-ups never pays for a set."""

    def __init__(self) -> None:
        self._set: set[int] = set()
        self._stored = bytearray()  # those that aren't in the set yet
        self._scans = 0

    def add(self, prints: bytes) -> None:
        self._stored += prints

    def among(self, words: set[int]) -> set[int]:
        if self._stored:
            self._scans += len(words)
            if self._scans <= _SCANS:
                return {word for word in words if word in self._set or _as_stored(word) in self._stored}
            self._set.update(array("Q", self._stored))
            self._stored.clear()
        return words & self._set

    def __len__(self) -> int:
        return len(self._set) + len(self._stored) // chunks.FINGERPRINT_BYTES


class _LoadedBatch:
    def __init__(self, first: int) -> None:
        self.end = first
        self.missing: set[int] = set()
        self.chunks: list[Chunk] = []
        self.words: dict[Label, _Words] = defaultdict(_Words)
        self.size = 0  # in words

    def add(self, chunk: Chunk) -> None:
        self.chunks.append(chunk)
        for label, prints in chunk.groups:
            self.words[label].add(prints)

    def holds(self, words: set[int], place: Place) -> bool:
        there = (found.among(words) for label, found in self.words.items() if label.place == place)
        return set().union(*there) == words


class Index:
    """Stored chunks never change, so only new ones are read."""

    def __init__(self, store: Store, salt: int) -> None:
        self._store, self._salt = store, salt
        self._lock = Lock("a session's labels")
        self._batches: dict[tuple[str, int], _LoadedBatch] = {}  # by shelf and first number
        self._typed: typed.Typed = {}
        self._messages = 0
        self._whole_for: Head | None = None  # the head whose every chunk is loaded
        self.size = 0  # in words

    def catch_up(self, head: Head) -> None:
        with self._lock:
            if head is self._whole_for:
                return
            if head.messages != self._messages:
                self._typed = typed.decode(self._store.get(typed.key(self._salt)))
                self._messages = head.messages
            self._batches = {
                (name, batch.first): self._load(name, batch, shelf.end)
                for name, shelf in head.shelves.items()
                for batch in shelf.batches
            }
            self.size = len(self._typed) + sum(batch.size for batch in self._batches.values())
            self._whole_for = None if any(batch.missing for batch in self._batches.values()) else head

    def lacks(self, shelf: str, first: int) -> bool:
        """Whether the store has dropped a chunk of the shelf, from this number on."""
        with self._lock:
            batches = (batch for (name, _), batch in self._batches.items() if name == shelf)
            return any(max(batch.missing, default=-1) >= first for batch in batches)

    def trace(self, words: Iterable[bytes]) -> Trace:
        with self._lock:
            prints = chunks.fingerprints(words, self._salt)
            seen = self._labels_of({word for word in prints if self._typed.get(word) != typed.GIVEN})
            # A trusted result vouches for a word, unless the user has ruled it out.
            seen = {
                word: labels for word, labels in seen.items() if word in self._typed or _VOUCHED not in labels
            }
            return self._trace(seen) if seen else Trace(user=True)

    def _load(self, shelf: str, batch: Batch, shelf_end: int) -> _LoadedBatch:
        loaded = self._batches.get((shelf, batch.first)) or _LoadedBatch(batch.first)
        late = loaded.missing.intersection(range(shelf_end - _LATE_CHUNKS, shelf_end))
        if numbers := [*late, *range(loaded.end, batch.end)]:
            found = self._store.get_many([chunk_key(self._salt, shelf, number) for number in numbers])
            loaded.end = max(loaded.end, batch.end)
            for number, stored in zip(numbers, found, strict=True):
                if stored is None:
                    loaded.missing.add(number)
                else:
                    loaded.missing.discard(number)
                    loaded.add(chunks.unpack(stored))
            loaded.size = sum(map(len, loaded.words.values()))
        return loaded

    def _labels_of(self, words: set[int]) -> dict[int, set[Label]]:
        labels: dict[int, set[Label]] = {word: set() for word in words}
        for batch in self._batches.values() if words else ():
            for label, found in batch.words.items():
                for word in found.among(words):
                    labels[word].add(label)
        return labels

    def _trace(self, seen: dict[int, set[Label]]) -> Trace:
        """What is true of every word. They count as untrusted text only if one result held them all."""
        places = set.intersection(*({label.place for label in labels} for labels in seen.values()))
        ordered = (reduce(or_, (label.ordered for label in labels), 0) for labels in seen.values())
        prose = self._source(set(seen), "prose") if "prose" in places else ""
        others: tuple[Place, ...] = ("local", "field")
        other_sources = (self._source(set(seen), place) for place in others if place in places)
        return Trace(
            field="field" in places,
            local="local" in places,
            prose=bool(prose),
            suspect=all(any(label.suspect for label in labels) for labels in seen.values()),
            ordered=acts_in(reduce(and_, ordered)),
            source=prose or next(filter(None, other_sources), ""),
            prohibited=acts_in(reduce(and_, (self._typed.get(word, 0) for word in seen))),
        )

    def _source(self, words: set[int], place: Place) -> str:
        """The result that supplied the words: one that gave an order with them, or else the first."""
        holders = list(islice(self._holders(words, place), _COMPARED_SOURCES))
        _, source = max(holders, key=lambda holder: holder[0], default=(0, ""))
        return source

    def _holders(self, words: set[int], place: Place) -> Iterator[tuple[int, str]]:
        """Each result that holds all the words, with how hard it pressed them on its reader."""
        needles = list(map(_as_stored, words))
        for batch in self._batches.values():
            for source, groups in batch.chunks if batch.holds(words, place) else ():
                pressures = []
                for needle in needles:
                    labels = [label for label, prints in groups if label.place == place and needle in prints]
                    if not labels:
                        break
                    pressures.append(max(2 * label.suspect + bool(label.ordered) for label in labels))
                else:
                    yield min(pressures), source
