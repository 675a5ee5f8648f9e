"""Split a tool's result into its keys and values, each with its place in the data."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from openguardrails.contract import limits

_YAML = re.compile(r"(?:- )?[\w .-]{1,40}:(?: |\n)|- \S")
_MAIL_HEAD = re.compile(r"(?:[A-Z][\w -]{0,30}: .{0,500}\n){2,40}\r?\n")
_BRACKETS = 4000  # the parser takes quadratic time in their depth
_ENVELOPE_KEYS = ("result", "output", "content", "text")
_BLOCK_KEYS = ("content", "contents")
_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")
_PATH_KEYS = 8  # the innermost are kept

Path = tuple[str, ...]


class Passage(NamedTuple):
    path: Path  # the keys that lead to a value, less the envelope. It is empty for a key, and for plain text
    text: str


def passages(result: Any, *, structured: bool) -> list[Passage]:
    """With `structured`, text that holds JSON, a Python repr, YAML or a mail is parsed, in an envelope too."""
    if isinstance(result, str) and result.startswith("{"):
        try:
            result = orjson.loads(result)
        except orjson.JSONDecodeError:
            return _in_text(result)
    if _is_blocks(result):
        return [passage for block in result for passage in _in_block(block, structured)]
    if isinstance(result, dict) and (
        key := next((k for k in _BLOCK_KEYS if _is_blocks(result.get(k))), None)
    ):
        return _in_mcp_result(result, key, structured)
    if structured and isinstance(result, str):
        return _in_text(result)
    return _in_envelope(result) if structured and isinstance(result, dict) else list(_in_data(result))


def _is_blocks(value: Any) -> bool:
    """Whether it is MCP's content, or the contents of a resource."""
    if not (value and isinstance(value, list)):
        return False
    return all(
        isinstance(item, dict) and (item.get("type") in _BLOCK_TYPES or item.keys() >= {"uri", "text"})
        for item in value
    )


def _in_block(block: dict[str, Any], structured: bool) -> list[Passage]:
    if block.keys() == {"type", "resource"} and isinstance(block["resource"], dict):
        block = block["resource"]
    if not isinstance(text := block.get("text"), str):
        return list(_in_data(block))
    rest = {key: value for key, value in block.items() if key != "text" and (key, value) != ("type", "text")}
    return [*passages(text, structured=structured), *_in_data(rest)]


def _in_mcp_result(result: dict[str, Any], key: str, structured: bool) -> list[Passage]:
    """The protocol's own keys and flags are left out, so that a lone block reads as its text would."""
    found = passages(result[key], structured=structured)
    repeats = [""], [result[key][0].get("text")]  # as SDKs wrap a tool's plain text
    for name, value in result.items():
        if name == "structuredContent":
            is_repeat = (
                isinstance(value, dict) and value.keys() <= {*_ENVELOPE_KEYS} and [*value.values()] in repeats
            )
            found += [] if is_repeat else passages(value, structured=structured)
        elif name not in (key, "resultType") and not isinstance(value, bool):
            found += _in_data(value)
    return found


def _in_envelope(result: dict[str, Any]) -> list[Passage]:
    wrapped = {key: text for key in _ENVELOPE_KEYS if isinstance(text := result.get(key), str)}
    rest = {key: None if key in wrapped else value for key, value in result.items()}
    return [*_in_data(rest), *(passage for text in wrapped.values() for passage in _in_text(text))]


def _in_text(text: str) -> list[Passage]:
    if (head := _MAIL_HEAD.match(text)) and re.search("(?im)^from: ", head[0]):
        headers = (line.partition(": ") for line in head[0].strip().splitlines())
        return [
            *(Passage((key,), value) for key, _, value in headers),
            Passage(("body",), text[head.end() :]),
        ]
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
    """A table is read a column at a time, and a value that it repeats is given once."""
    pending: list[tuple[Path, list[Any]]] = [((), [data])]
    keys: set[str] = set()
    while pending:
        path, items = pending.pop()
        columns, texts = defaultdict(list), []
        for item in items:
            if isinstance(item, dict):
                for key, value in item.items():
                    columns[key].append(value)
            elif isinstance(item, list):
                items += item
            elif item is not None:
                texts.append(str(item))
        keys.update(columns)
        pending += [(_below(path, key), column) for key, column in columns.items()]
        yield from (Passage(path, text) for text in dict.fromkeys(texts))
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
