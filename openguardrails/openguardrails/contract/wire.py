"""What the OGR v0.1 models share. They read leniently and write strictly."""

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field

Id = Annotated[str, Field(min_length=1)]
Score = Annotated[float, Field(ge=0, le=1)]

CONFIG = ConfigDict(extra="ignore", revalidate_instances="never", defer_build=True)
NOT_ON_WIRE = {"wire": False}
"""The metadata of a field that the published schema doesn't have."""


def new_id() -> str:
    return os.urandom(12).hex()


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        pairs = ((f.name, getattr(value, f.name)) for f in fields(value) if f.metadata != NOT_ON_WIRE)
        return {name: _plain(item) for name, item in pairs if item is not None}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


class Wire:
    def to_wire(self) -> dict[str, Any]:
        """Plain JSON data, valid against the published schema."""
        wire: dict[str, Any] = _plain(self)
        return wire

    @classmethod
    def unchecked(cls, **values: Any) -> Self:
        """From values that are known to be valid, in a third of the time. Give each field that has a factory."""
        made = object.__new__(cls)
        object.__setattr__(made, "__dict__", values)
        return made

    @classmethod
    def from_wire(cls, data: Mapping[str, Any]) -> Self:
        """Validate JSON data. Unknown fields and nulls are ignored."""
        return cls(**cls._published(data))

    @classmethod
    def _published(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        names = {f.name for f in fields(cls) if f.metadata != NOT_ON_WIRE}  # type: ignore[arg-type]
        return {key: value for key, value in data.items() if value is not None and key in names}
