"""Add to and remove from JSON text that may have comments and trailing commas, changing nothing else."""

import json
import re
from collections.abc import Sequence
from typing import Any

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\])*"|[{}\[\],:]|[-+.\w]+)', re.DOTALL)
_NESTING = {"{": 1, "[": 1, "}": -1, "]": -1}
_Tokens = list[re.Match[str]]


def encoding_of(content: bytes) -> str:
    """A byte order mark stays part of the text, so that it is written back."""
    encoding = json.detect_encoding(content).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if content.startswith(b"\xff\xfe") else "-be"
    return encoding


def append(text: str, keys: Sequence[str], items: Sequence[Any]) -> str:
    """Add items to the list under these keys of a valid JSON object. What is missing or null is created."""
    for item in items:
        text = _append(text, keys, item)
    return text


def remove(text: str, path: Sequence[str | int]) -> str:
    """Take out the member or item at these keys and positions, with its comma. Comments around it stay."""
    tokens = value = [token for token in _TOKEN.finditer(text) if token[1]]
    for step in path:
        value = _member(value, step) if isinstance(step, str) else _items(value)[step]
    first, last = tokens.index(value[0]) - 2 * isinstance(path[-1], str), tokens.index(value[-1])
    before, after = tokens[first - 1], tokens[last + 1]
    start, end = tokens[first].start(), tokens[last].end()
    head, tail = text[:start], text[end:]
    if after[0] == ",":
        tail = text[end : after.start()] + text[after.end() :]
    elif before[0] == ",":
        head = text[: before.start()] + text[before.end() : start]
    elif not (text[before.end() : start] + text[end : after.start()]).strip():
        tail = tail.lstrip()  # it was the only one
    ends_a_comment = "//" in text[before.end() : start] and not tail.startswith(("\n", "\r"))
    return (head if ends_a_comment else head.rstrip()) + tail


def _items(tokens: _Tokens) -> list[_Tokens]:
    """The tokens of each item of a list."""
    depth, items = 0, list[_Tokens]([[]])
    for token in tokens[1:-1]:
        depth += _NESTING.get(token[0], 0)
        if token[0] == "," and depth == 0:
            items.append([])
        else:
            items[-1].append(token)
    return items


def _append(text: str, keys: Sequence[str], item: Any) -> str:
    value = [token for token in _TOKEN.finditer(text) if token[1]]
    for depth, key in enumerate(keys):
        member, empty = _member(value, key), "[]" if depth == len(keys) - 1 else "{}"
        if not member:
            return _append(_insert(text, value, f"{json.dumps(key)}: {empty}", may_break=True), keys, item)
        if member[0][0] == "null":
            return _append(text[: member[0].start()] + empty + text[member[0].end() :], keys, item)
        value = member
    return _insert(text, value, json.dumps(item, ensure_ascii=False), may_break=isinstance(item, dict))


def _member(tokens: _Tokens, key: str) -> _Tokens:
    """The tokens of an object's value for a key."""
    depth, start = 0, None
    for index, token in enumerate(tokens):
        depth += _NESTING.get(token[0], 0)
        if start is not None and depth == 1:
            return tokens[start : index + 1]
        if depth == 1 and token[0] == ":" and json.loads(tokens[index - 1][0]) == key:
            start = index + 1
    return []


def _insert(text: str, tokens: _Tokens, new: str, *, may_break: bool) -> str:
    """Put a last member into an object or a list, laid out like the others."""
    opening, last, closing = tokens[0], tokens[-2], tokens[-1]
    end = len(text[: closing.start()].rstrip())  # past any comment on the last member
    comma = "" if last is opening or last[0] == "," else ","
    new += "," if last[0] == "," else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    outer = _indent(text, opening.start())
    inner = outer + _step(text)
    if "\n" in text[opening.end() : closing.start()]:
        has_own_lines = last is not opening and "\n" in text[opening.end() : tokens[1].start()]
        new = newline + (_indent(text, tokens[1].start()) if has_own_lines else inner) + new
    elif last is not opening:
        new = f" {new}"
    elif may_break and "\n" in text:
        new = newline + inner + new + newline + outer
        text = text[:end] + text[closing.start() :]
    return text[: last.end()] + comma + text[last.end() : end] + new + text[end:]


def _indent(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    """One level of the text's indentation."""
    first = re.search(r'\n([ \t]+)"', text)
    return first[1] if first else "  "
