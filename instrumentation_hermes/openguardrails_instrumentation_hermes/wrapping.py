"""Stand in front of one of Hermes' own functions."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from openguardrails import OGRError


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Put `wrapper(original, *args)` in front of a function. Wrapping again replaces the wrapper."""
    original = getattr(getattr(owner, name), "_ogr_original", getattr(owner, name))

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    wrapped._ogr_original = original  # type: ignore[attr-defined]
    setattr(owner, name, wrapped)


def expect(owner: Any, name: str, *parameters: str) -> None:
    found = list(inspect.signature(getattr(owner, name)).parameters)
    if found[: len(parameters)] != list(parameters):
        raise OGRError(f"{name}() takes {found}, where {list(parameters)} was expected")
