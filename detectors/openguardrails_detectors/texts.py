"""The texts of a result or of a model's output."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from openguardrails import GuardEvent
from openguardrails.detectors import strings

_FEW, _BATCH = 16, 128


def texts_of(ev: GuardEvent, may_matter: Callable[[str], bool] = bool) -> Iterator[tuple[str, str]]:
    """Each text, with its path.

    Long data is shown to `may_matter` a batch at a time, as lines of `key=text`. A batch that it rejects is left out.
    """
    key = "result" if ev.kind == "tool_result" else "text"
    return _texts_in(ev.payload.get(key), f"payload.{key}", may_matter)


def _texts_in(data: Any, path: str, may_matter: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    if not isinstance(data, dict | list):
        yield from strings(data, path)
    elif len(data) <= _FEW:
        for key, item in _members(data):
            yield from _texts_in(item, f"{path}.{key}", may_matter)
    else:
        members = iter(_members(data))
        while batch := dict(islice(members, _BATCH)):
            if may_matter("\n".join(_lines(batch, []))):
                yield from strings(batch, path)


def _members(data: dict[Any, Any] | list[Any]) -> Iterable[tuple[Any, Any]]:
    return data.items() if isinstance(data, dict) else enumerate(data)


def _lines(data: dict[Any, Any] | list[Any], lines: list[str]) -> list[str]:
    for key, item in _members(data):
        if isinstance(item, str):
            lines.append(f"{key}={item}")
        elif isinstance(item, (dict, list)):
            _lines(item, lines)
    return lines
