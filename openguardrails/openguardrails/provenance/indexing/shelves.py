"""Which of a session's chunks are kept.

Results of each trust have a shelf of their own, so a flood of one kind can't push out another. A shelf
numbers its chunks, groups them in batches, and makes room by forgetting its oldest batch.
"""

from typing import NamedTuple

from openguardrails.contract import limits

CHUNKS_PER_SHELF = 4096
BATCHES_PER_SHELF = 16  # when it is full
BATCH_SECONDS = 3 * limits.DAY
VERSION_1 = "v1"  # the shelf for chunks of format 1, which numbered those of every trust together


class Batch(NamedTuple):
    first: int
    end: int  # one past the number of its last chunk
    size: int  # in bytes
    opened: float

    @property
    def numbers(self) -> range:
        return range(self.first, self.end)


class Shelf(NamedTuple):
    end: int = 0  # the number of the next chunk
    batches: tuple[Batch, ...] = ()

    @property
    def first(self) -> int:
        return self.batches[0].first if self.batches else self.end

    def with_chunk(self, size: int, now: float) -> "Shelf":
        """The shelf with one more chunk, which is kept however large it is."""
        batches, end = list(self.batches), self.end + 1
        if batches and _has_room(batches[-1], size, now):
            first, _, used, opened = batches[-1]
            batches[-1] = Batch(first, end, used + size, opened)
        else:
            batches.append(Batch(self.end, end, size, now))
        while len(batches) > 1 and (
            end - batches[0].first > CHUNKS_PER_SHELF
            or sum(batch.size for batch in batches) > limits.CONTENT_BYTES_PER_TRUST
        ):
            del batches[0]
        return Shelf(end, tuple(batches))

    def unexpired(self, now: float) -> "Shelf":
        oldest = now - limits.CONTENT_SECONDS
        return Shelf(self.end, tuple(batch for batch in self.batches if batch.opened > oldest))


def _has_room(batch: Batch, size: int, now: float) -> bool:
    return (
        len(batch.numbers) * BATCHES_PER_SHELF < CHUNKS_PER_SHELF
        and (batch.size + size) * BATCHES_PER_SHELF <= limits.CONTENT_BYTES_PER_TRUST
        and now - batch.opened < BATCH_SECONDS
    )


def chunk_key(salt: int, shelf: str, number: int) -> str:
    return f"content:{salt:x}:{number}" if shelf == VERSION_1 else f"content:{salt:x}:{shelf}:{number}"
