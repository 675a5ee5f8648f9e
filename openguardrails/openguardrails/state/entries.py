"""JSON objects as they are stored, each with the version of its format."""

import json
from collections.abc import Mapping
from typing import Any

from openguardrails.contract.errors import StoreError

_ENCODER = json.JSONEncoder(default=str)


def encode(fields: Mapping[str, Any], version: int) -> bytes:
    return _ENCODER.encode({"v": version, **fields}).encode()


def decode(stored: bytes | None, version: int) -> dict[str, Any]:
    """The fields, or none if nothing is stored. An entry from a later version is refused."""
    fields: dict[str, Any] = json.loads(stored) if stored else {}
    if fields.pop("v", version) > version:
        raise StoreError("the state was written by a newer OpenGuardrails; upgrade this one")
    return fields
