"""JSON that is quick where it is clean, and still read and written where it is not."""

import json
from collections.abc import Callable
from typing import Any

import orjson


def loads(data: bytes | str) -> Any:
    """Whatever another program's parser would take."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass  # it may only be a lone surrogate, NaN or a raw newline
    return json.loads(data, strict=False)


def dumps(data: Any, default: Callable[[Any], Any] | None = None) -> bytes:
    try:
        return orjson.dumps(data, default)
    except orjson.JSONEncodeError:  # a lone surrogate, or a huge number
        return json.dumps(data, default=default).encode()
