"""Read what we know of secrets. Only a file's version is checked here, and the tests check the rest."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import orjson

import openguardrails_policies
from openguardrails.contract.errors import OGRError

FORMAT_VERSION = 1


@cache
def read(subject: Literal["names", "formats", "files"]) -> Any:
    path = Path(openguardrails_policies.__file__).with_name(f"secret_{subject}.json")
    data = orjson.loads(path.read_bytes())
    if data.get("version") != FORMAT_VERSION:
        raise OGRError(f"{path} is not in format {FORMAT_VERSION}; install OpenGuardrails again")
    return data
