"""Cut text into the words that are tracked, so that a value is found however it was punctuated."""

import re
from itertools import repeat

_KEPT = b"abcdefghijklmnopqrstuvwxyz0123456789@._+-~"
_FOLD = bytes(byte if byte in _KEPT else 32 for byte in bytes(range(256)).lower())
_ESCAPES = re.compile(rb"\\[nrt]")
_FOREIGN = re.compile(r"[^\x00-\x7f\s][^\x00-\x7f\s]*")  # `re` skips ahead to a plain class, but not to a `+`
_STRETCH_BYTES = 1 << 15


def words(text: str, *, every_script: bool = True) -> set[bytes]:
    """ASCII words in lower case. An address stays whole, and a URL splits into its host and steps.

    Other scripts may not put spaces between words, so they yield pairs of characters.
    """
    data = text.encode("ascii", "replace")
    if b"\\" in data:
        data = _ESCAPES.sub(b" ", data)
    data = data.translate(_FOLD)
    found = set(map(bytes.strip, _distinct_words(data), repeat(b"._+-@")))
    if b"www." in data:
        found = {word.removeprefix(b"www.") for word in found}
    if every_script and not text.isascii():
        runs = set(_FOREIGN.findall(text.lower()))
        found |= {run[i : i + 2].encode(errors="replace") for run in runs for i in range(len(run) - 1 or 1)}
    found -= {b"", b"http", b"https"}
    return found


def _distinct_words(data: bytes) -> set[bytes]:
    """A stretch at a time, since a list of every word in a long text outgrows the processor's cache."""
    found: set[bytes] = set()
    start = 0
    while start < len(data):
        end = data.find(b" ", start + _STRETCH_BYTES) + 1 or len(data)
        found.update(data[start:end].split())
        start = end
    return found
