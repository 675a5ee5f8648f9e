"""Split a tool's result into its keys and values, and gather the values by their key."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import orjson

from openguardrails.contract import limits

_YAML = re.compile(r"(?:- )?[\w .-]{1,40}:(?: |\n)|- \S")
_MAIL_HEAD = re.compile(r"(?:[A-Z][\w -]{0,30}: .{0,500}\n){2,40}\r?\n")
_BRACKETS = 4000  # the parser takes quadratic time in their depth
_ENVELOPE_KEYS = ("result", "output", "content", "text")
_BLOCK_KEYS = ("content", "contents")
_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")
NO_KEY = ""  # for plain text, and for the keys themselves

Part = tuple[str, Any]  # a key, and a text or any data under it


def passages(result: Any, *, structured: bool) -> dict[str, list[str]]:
    """Every text in the result, by the nearest key above it. An envelope's key doesn't count.

    With `structured`, text that holds JSON, a Python repr, YAML or a mail is parsed, in an envelope too.
    """
    found: dict[str, list[str]] = defaultdict(list)
    columns: dict[str, list[Any]] = defaultdict(list)
    for key, data in _parts(result, structured):
        columns[key].append(data)
    while columns:  # a level at a time, so that a table is read by its columns
        below: dict[str, list[Any]] = defaultdict(list)
        for key, column in columns.items():
            if texts := _unpack(column, below):
                found[key] += texts
        found[NO_KEY] += map(str, below)
        columns = below
    return {key: texts for key, texts in found.items() if texts}


def _unpack(column: list[Any], below: dict[str, list[Any]]) -> list[str]:
    """The column's texts. What its objects hold is added to the columns below."""
    if {str}.issuperset(map(type, column)):
        return column
    texts = []
    for item in column:
        if isinstance(item, dict):
            for key, value in item.items():
                below[key].append(value)
        elif isinstance(item, list):
            column += item
        elif item is not None:
            texts.append(str(item))
    return texts


def _parts(result: Any, structured: bool) -> list[Part]:
    if isinstance(result, str) and result.startswith("{"):
        try:
            result = orjson.loads(result)
        except orjson.JSONDecodeError:
            return _in_text(result)
    if _is_blocks(result):
        return [part for block in result for part in _in_block(block, structured)]
    if isinstance(result, dict) and (
        key := next((k for k in _BLOCK_KEYS if _is_blocks(result.get(k))), None)
    ):
        return _in_mcp_result(result, key, structured)
    if structured and isinstance(result, str):
        return _in_text(result)
    return _in_envelope(result) if structured and isinstance(result, dict) else [(NO_KEY, result)]


def _is_blocks(value: Any) -> bool:
    """Whether it is MCP's content, or the contents of a resource."""
    if not (value and isinstance(value, list)):
        return False
    return all(
        isinstance(item, dict) and (item.get("type") in _BLOCK_TYPES or item.keys() >= {"uri", "text"})
        for item in value
    )


def _in_block(block: dict[str, Any], structured: bool) -> list[Part]:
    if block.keys() == {"type", "resource"} and isinstance(block["resource"], dict):
        block = block["resource"]
    if not isinstance(text := block.get("text"), str):
        return [(NO_KEY, block)]
    rest = {key: value for key, value in block.items() if key != "text" and (key, value) != ("type", "text")}
    return [*_parts(text, structured), (NO_KEY, rest)]


def _in_mcp_result(result: dict[str, Any], key: str, structured: bool) -> list[Part]:
    """The protocol's own keys and flags are left out, so that a lone block reads as its text would."""
    found = _parts(result[key], structured)
    repeats = [""], [result[key][0].get("text")]  # as SDKs wrap a tool's plain text
    for name, value in result.items():
        if name == "structuredContent":
            is_repeat = (
                isinstance(value, dict) and value.keys() <= {*_ENVELOPE_KEYS} and [*value.values()] in repeats
            )
            found += [] if is_repeat else _parts(value, structured)
        elif name not in (key, "resultType") and not isinstance(value, bool):
            found.append((NO_KEY, value))
    return found


def _in_envelope(result: dict[str, Any]) -> list[Part]:
    wrapped = {key: text for key in _ENVELOPE_KEYS if isinstance(text := result.get(key), str)}
    rest = {key: None if key in wrapped else value for key, value in result.items()}
    return [(NO_KEY, rest), *(part for text in wrapped.values() for part in _in_text(text))]


def _in_text(text: str) -> list[Part]:
    if (head := _MAIL_HEAD.match(text)) and re.search("(?im)^from: ", head[0]):
        headers = (line.partition(": ") for line in head[0].strip().splitlines())
        return [*((key, value) for key, _, value in headers), ("body", text[head.end() :])]
    is_small = len(text) <= limits.STRUCTURED_CHARS
    try:
        if text.lstrip()[:1] in ("{", "["):
            try:
                return [(NO_KEY, orjson.loads(text))]
            except orjson.JSONDecodeError:
                if is_small:
                    with warnings.catch_warnings(action="ignore"):
                        return list(_in_python(ast.parse(text.strip(), mode="eval").body, NO_KEY))
        elif is_small and _YAML.match(text) and text.count("[") + text.count("{") < _BRACKETS:
            return list(_in_yaml(text))
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        pass
    return [(NO_KEY, text)]


def _in_python(node: ast.AST, key: str) -> Iterator[Part]:
    if isinstance(node, ast.Constant):
        yield key, node.value
    elif isinstance(node, ast.Dict):
        for name, value in zip(node.keys, node.values, strict=True):
            yield from _in_python(name, NO_KEY) if name else ()
            yield from _in_python(value, str(getattr(name, "value", NO_KEY)))
    else:
        key = str(node.arg) if isinstance(node, ast.keyword) else key
        for child in ast.iter_child_nodes(node):
            yield from _in_python(child, key)


def _in_yaml(text: str) -> Iterator[Part]:
    """From the parser's events, since building the document would expand aliases without bound."""
    import yaml

    around: list[tuple[str, bool]] = []  # for each open collection, its key and whether it is a mapping
    key = NO_KEY
    is_key = False
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                is_key = isinstance(event, yaml.MappingStartEvent)
                around.append((key, is_key))
            elif is_key and isinstance(event, yaml.ScalarEvent):
                yield NO_KEY, event.value
                key, is_key = event.value, False
            else:
                if isinstance(event, yaml.ScalarEvent):
                    yield key, event.value
                elif isinstance(event, yaml.CollectionEndEvent):
                    around.pop()
                key, is_key = around[-1] if around else (NO_KEY, False)
    except yaml.YAMLError as error:
        raise ValueError("not YAML") from error
