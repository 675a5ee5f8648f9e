"""How one result is stored: salted 64-bit fingerprints of its words, grouped by where they stood."""

from array import array
from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from typing import Literal, NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

Place = Literal["user", "field", "local", "prose"]
FINGERPRINT_BYTES = 8


class Label(NamedTuple):
    """Where some words stood."""

    place: Place
    suspect: bool = False  # in text that tried to instruct the agent
    ordered: int = 0  # the acts that the text around them orders, as bits


class Chunk(NamedTuple):
    source: str
    groups: list[tuple[Label, bytes]]  # each label with its fingerprints, end to end


def fingerprints(words: Iterable[bytes], salt: int) -> "array[int]":
    return array("Q", map(xxh3_64_intdigest, words, repeat(salt)))


def pack(source: str, groups: Mapping[Label, set[bytes]], salt: int) -> bytes:
    header = orjson.dumps([source, [[tuple(label), len(words)] for label, words in groups.items()]])
    return b"%b\n%b" % (header, fingerprints(chain(*groups.values()), salt).tobytes())


def unpack(stored: bytes) -> Chunk:
    header, _, body = stored.partition(b"\n")
    source, sizes = orjson.loads(header)
    groups, start = [], 0
    for label, size in sizes:
        end = start + size * FINGERPRINT_BYTES
        groups.append((_label_in_version_1(label) if type(label) is int else Label(*label), body[start:end]))
        start = end
    return Chunk(source, groups)


def _label_in_version_1(flags: int) -> Label:
    """From the lowest bit: one for each place, one for suspect text, and then the acts."""
    places: dict[int, Place] = {1: "user", 2: "field", 4: "local", 8: "prose"}
    return Label(places[flags & 15], suspect=bool(flags & 16), ordered=flags >> 5)
