"""Split a tool's result into its keys and values, each with its place in the data."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from openguardrails.contract import limits

_YAML = re.compile(r"(?:- )?[\w .-]{1,40}:(?: |\n)|- \S")
_BRACKETS = 4000  # the parser takes quadratic time in their depth
_ENVELOPE_KEYS = ("result", "output", "content", "text")
_PATH_KEYS = 8  # the innermost are kept

Path = tuple[str, ...]


class Passage(NamedTuple):
    path: Path  # the keys that lead to a value, less the envelope. It is empty for a key, and for plain text
    text: str


def passages(result: Any, *, structured: bool) -> list[Passage]:
    """With `structured`, text that holds JSON, a Python repr or YAML is parsed, in an envelope too."""
    if isinstance(result, str) and result.startswith("{"):
        try:
            result = orjson.loads(result)
        except orjson.JSONDecodeError:
            return _in_text(result)
    if not structured:
        return list(_in_data(result))
    if isinstance(result, str):
        return _in_text(result)
    if not isinstance(result, dict):
        return list(_in_data(result))
    wrapped = {key: text for key in _ENVELOPE_KEYS if isinstance(text := result.get(key), str)}
    rest = {key: None if key in wrapped else value for key, value in result.items()}
    return [*_in_data(rest), *(passage for text in wrapped.values() for passage in _in_text(text))]


def _in_text(text: str) -> list[Passage]:
    is_small = len(text) <= limits.STRUCTURED_CHARS
    try:
        if text.lstrip()[:1] in ("{", "["):
            try:
                return list(_in_data(orjson.loads(text)))
            except orjson.JSONDecodeError:
                if is_small:
                    with warnings.catch_warnings(action="ignore"):
                        return list(_in_python(ast.parse(text.strip(), mode="eval").body, ()))
        elif is_small and _YAML.match(text) and text.count("[") + text.count("{") < _BRACKETS:
            return list(_in_yaml(text))
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        pass
    return [Passage((), text)]


def _below(path: Path, key: object) -> Path:
    return (*path[1 - _PATH_KEYS :], str(key))


def _in_data(data: Any) -> Iterator[Passage]:
    pending: list[tuple[Path, Any]] = [((), data)]
    keys: set[str] = set()
    while pending:
        path, item = pending.pop()
        if isinstance(item, dict):
            keys.update(item)
            pending += [(_below(path, key), value) for key, value in item.items()]
        elif isinstance(item, list):
            pending += [(path, value) for value in item]
        elif item is not None:
            yield Passage(path, str(item))
    yield from (Passage((), str(key)) for key in keys)


def _in_python(node: ast.AST, path: Path) -> Iterator[Passage]:
    if isinstance(node, ast.Constant) and node.value is not None:
        yield Passage(path, str(node.value))
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            yield from _in_python(key, ()) if key else ()
            yield from _in_python(value, _below(path, getattr(key, "value", "")))
    else:
        path = _below(path, node.arg) if isinstance(node, ast.keyword) else path
        for child in ast.iter_child_nodes(node):
            yield from _in_python(child, path)


def _in_yaml(text: str) -> Iterator[Passage]:
    """From the parser's events, since building the document would expand aliases without bound."""
    import yaml

    around: list[tuple[Path, bool]] = []  # for each open collection, its path and whether it is a mapping
    path: Path = ()
    is_key = False
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                is_key = isinstance(event, yaml.MappingStartEvent)
                around.append((path, is_key))
            elif is_key and isinstance(event, yaml.ScalarEvent):
                yield Passage((), event.value)
                path, is_key = _below(path, event.value), False
            else:
                if isinstance(event, yaml.ScalarEvent):
                    yield Passage(path, event.value)
                elif isinstance(event, yaml.CollectionEndEvent):
                    around.pop()
                path, is_key = around[-1] if around else ((), False)
    except yaml.YAMLError as error:
        raise ValueError("not YAML") from error
