"""The words that the user typed, as fingerprints. The store never drops them to save space."""

from array import array
from collections.abc import Mapping
from itertools import islice

from openguardrails.contract import limits
from openguardrails.provenance.indexing.chunks import FINGERPRINT_BYTES

GIVEN = 0
_ACTS_BYTES = 2

Typed = dict[int, int]
"""For each word, the acts that the user ruled out for it, as bits, or GIVEN."""


def key(salt: int) -> str:
    return f"typed:{salt:x}"


def decode(stored: bytes | None) -> Typed:
    stored = stored or b""
    middle = len(stored) // (FINGERPRINT_BYTES + _ACTS_BYTES) * FINGERPRINT_BYTES
    return dict(zip(array("Q", stored[:middle]), array("H", stored[middle:]), strict=True))


def encode(typed: Typed) -> bytes:
    return array("Q", typed).tobytes() + array("H", typed.values()).tobytes()


def add(typed: Typed, said: Mapping[int, int]) -> None:
    """A request lifts every prohibition of a word, and prohibitions add up. The stalest words make room."""
    for word, prohibited in said.items():
        before = typed.pop(word, GIVEN)
        typed[word] = GIVEN if prohibited == GIVEN else before | prohibited
    for word in list(islice(typed, max(0, len(typed) - limits.TYPED_WORDS))):
        del typed[word]
