"""Split a tool's result into structured fields and free text."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

import orjson

from openguardrails.contract import limits

_YAML = re.compile(r"(?:- )?[\w .-]{1,40}:(?: |\n)|- \S")
_BRACKETS = 4000  # the parser takes quadratic time in their depth
_ENVELOPE_KEYS = ("result", "output", "content", "text")


def _parse(text: str) -> Any:
    """JSON, a Python repr or YAML as data. Anything else stays text."""
    start = text.lstrip()[:1]
    try:
        if start in ("{", "["):
            try:
                return orjson.loads(text)
            except orjson.JSONDecodeError:
                if len(text) <= limits.STRUCTURED_CHARS:
                    with warnings.catch_warnings(action="ignore"):
                        return _literal(ast.parse(text.strip(), mode="eval").body)
        elif (
            len(text) <= limits.STRUCTURED_CHARS
            and _YAML.match(text)
            and text.count("[") + text.count("{") < _BRACKETS
        ):
            return _yaml(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        pass
    return text


def _literal(node: ast.expr) -> list[Any]:
    return [child.value for child in ast.walk(node) if isinstance(child, ast.Constant)]


def _yaml(text: str) -> list[str] | str:
    import yaml

    try:  # events, since building the document would expand aliases without bound
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        return [event.value for event in events if isinstance(event, yaml.ScalarEvent)]
    except yaml.YAMLError:
        return text


def scalars(result: Any, *, structured: bool) -> Iterator[str]:
    """Each key and value of the result. With `structured`, text inside an envelope is parsed too."""
    if isinstance(result, str) and (structured or result.startswith("{")):
        result = _parse(result)
    if structured and isinstance(result, dict):
        result = {
            k: _parse(v) if k in _ENVELOPE_KEYS and isinstance(v, str) else v for k, v in result.items()
        }
    pending = [result]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
        elif item is not None:
            yield str(item)
