"""Find secrets by their values. Those are held in memory, and never written anywhere."""

import json
from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import re2

from openguardrails._util.lock import Lock
from openguardrails.contract import limits
from openguardrails.secrets.words import Span

Values = frozenset[str]
NONE: Values = frozenset()

_SEARCHED_CHARS = 256  # of a longer value, the start is searched for and the rest compared
_REMEMBERED = 1000
_lock = Lock("the known secrets")
_in_order: dict[str, None] = {}
_remembered = _phrases = NONE


def remember(values: Values) -> None:
    """From now on, mask these in all that this process keeps, shows or sends."""
    global _remembered, _phrases
    if new := values - _remembered - _phrases:
        with _lock:
            _in_order.update(dict.fromkeys(new))
            for oldest in list(_in_order)[:-_REMEMBERED]:
                del _in_order[oldest]
            _remembered = frozenset(value for value in _in_order if len(value.split()) == 1)
            _phrases = frozenset(_in_order) - _remembered


def remembered() -> Values:
    """Those of one word."""
    return _remembered


def phrases() -> Values:
    """Those with a space. One could be a command, which a person must see to approve."""
    return _phrases


def _spellings(value: str) -> set[bytes]:
    """As it is, and as JSON, a URL and base64 spell it."""
    raw = value.encode(errors="replace")
    texts = value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], quote(raw, safe="")
    encoded = b64encode(raw), b64encode(raw + b"\n")
    return {*encoded, *(text.encode(codec, "replace") for text in texts for codec in ("ascii", "utf-8"))}


@lru_cache(maxsize=32)
def _search_for(values: Values) -> tuple[Any, dict[bytes, list[bytes]]]:
    """A regex for how the spellings start, and the spellings of each start, longest first."""
    by_start: dict[bytes, list[bytes]] = {}
    for spelling in sorted({s for value in values for s in _spellings(value)}, key=len, reverse=True):
        by_start.setdefault(spelling[:_SEARCHED_CHARS], []).append(spelling)
    options = re2.Options()
    options.encoding, options.max_mem, options.log_errors = (
        re2.Options.Encoding.LATIN1,
        128 * limits.MB,
        False,
    )
    return re2.compile(b"|".join(map(re2.escape, by_start)), options), by_start


def in_text(data: bytes, values: Values) -> Iterator[Span]:
    if not values:
        return
    pattern, by_start = _search_for(values)
    for match in pattern.finditer(data):
        start = match.start()
        whole = next((one for one in by_start[match[0]] if data.startswith(one, start)), match[0])
        yield start, start + len(whole)
