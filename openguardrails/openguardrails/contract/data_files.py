"""Read a file of shipped knowledge. Only its version is checked at each start, and the tests check the rest."""

from functools import cache
from pathlib import Path
from typing import Any

import orjson

from openguardrails.contract.errors import OGRError

FORMAT_VERSION = 1


@cache
def read(path: Path) -> Any:
    try:
        data = orjson.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise OGRError(f"{path} can't be read ({error}); install OpenGuardrails again") from error
    if not isinstance(data, dict) or data.get("version") != FORMAT_VERSION:
        raise OGRError(f"{path} is not in format {FORMAT_VERSION}; install OpenGuardrails again")
    return data
