"""Switch the plugin on or off in Hermes' `config.yaml`, and leave the rest as the user wrote it."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from openguardrails import OGRError
from openguardrails._util.drafts import draft_for

NAME = "ogr-guard"
_ENABLED, _DISABLED = ("plugins", "enabled"), ("plugins", "disabled")
_Entry = tuple[yaml.Node, yaml.Node]  # a key and its value


def switch(path: Path, *, on: bool) -> bool:
    """Returns whether the file changed. Raises OGRError, with the file as it was."""
    file = Path(os.path.realpath(path))
    old = _read(file)
    new = switched(old, on=on, name=str(path))
    if new != old:
        if file.exists() and not os.access(file, os.W_OK):
            raise OGRError(f"{path} is read-only, and was left as it is")
        with draft_for(file) as draft:
            draft.write_bytes(new.encode())
    return new != old


def names_plugin(path: Path) -> bool:
    return (
        path.is_file()
        and re.search(rf"(?m)^[^#\n]*\b{NAME}(?![\w-])".encode(), path.read_bytes()) is not None
    )


def check(path: Path) -> None:
    """Raises OGRError if the plugin couldn't be switched on."""
    switched(_read(path), on=True, name=str(path))


def switched(text: str, *, on: bool, name: str = "config.yaml") -> str:
    try:
        rest, enabled, _ = _parts(text, name)
    except yaml.YAMLError as error:
        raise OGRError(f"{name} is not valid YAML, and was left as it is: {error}") from None
    try:
        if on:
            text = _without_name(text if enabled else _with_name(text), _DISABLED)
        else:
            text = _without_name(_without_name(text, _ENABLED), _DISABLED)
        if _parts(text, name) == (rest, on, False):
            return text
    except (yaml.YAMLError, LookupError):
        pass
    change = "add it to `plugins.enabled`, and take it out of `plugins.disabled`" if on else "take it out"
    raise OGRError(f"{name} shares its plugin lists with other settings, so for {NAME}, {change} by hand")


def _read(file: Path) -> str:
    try:
        return file.read_bytes().decode() if file.exists() else ""
    except UnicodeDecodeError:
        raise OGRError(f"{file} is not UTF-8 text, and was left as it is") from None


def _parts(text: str, name: str) -> tuple[dict[str, Any], bool, bool]:
    """Every other setting, and whether the plugin is listed as enabled and as disabled."""
    settings = yaml.safe_load(text) or {}
    if not isinstance(settings, dict) or not isinstance(settings.get("plugins") or {}, dict):
        raise OGRError(f"{name}: the file and its `plugins` must each be a mapping")
    plugins, listed = dict(settings.get("plugins") or {}), []
    for key in "enabled", "disabled":
        if not isinstance(names := plugins.get(key) or [], list):
            raise OGRError(f"{name}: `plugins.{key}` must be a list")
        plugins[key] = [other for other in names if other != NAME]
        listed.append(NAME in names)
    return settings | {"plugins": plugins}, listed[0], listed[1]


def _walk(text: str, keys: tuple[str, ...]) -> tuple[yaml.Node | None, list[_Entry]]:
    """The document, and the entries that lead toward `keys`, as far as they exist."""
    node = root = yaml.compose(text, yaml.SafeLoader)
    entries = []
    for key in keys:
        found = [entry for entry in node.value if entry[0].value == key] if _is_mapping(node) else []  # type: ignore[union-attr]
        if not found:
            break
        entries.append(found[-1])
        node = found[-1][1]
    return root, entries


def _with_name(text: str) -> str:
    root, entries = _walk(text, _ENABLED)
    missing = _ENABLED[len(entries) :]
    parent, node = [root, *(value for _, value in entries)][-2:] if entries else (None, root)
    inline = f'"{NAME}"'
    for key in reversed(missing):
        inline = f'"{key}": {f"[{inline}]" if key == "enabled" else f"{{{inline}}}"}'
    if node and _is_inline(node):
        at = node.start_mark.index + 1
        return text[:at] + inline + (", " if node.value else "") + text[at:]
    if node and isinstance(node, yaml.ScalarNode):  # `null`, or nothing at all
        brackets = ("{{{}}}" if missing else "[{}]").format(inline) if _is_inline(parent) else ""
        text = text[: node.start_mark.index] + brackets + text[node.end_mark.index :]
        if brackets:
            return text
    at, column = len(text), 0
    if entries:
        at, column = _line_end(text, entries[-1][0].end_mark.index), entries[-1][0].start_mark.column + 2
    if isinstance(node, yaml.CollectionNode):
        column = node.start_mark.column
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = [*(f"{key}:" for key in missing), f"- {NAME}"]
    block = "".join(" " * (column + 2 * depth) + line + newline for depth, line in enumerate(lines))
    starts_a_line = text[:at].lstrip("\ufeff")[-1:] in ("", "\n")
    return text[:at] + ("" if starts_a_line else newline) + block + text[at:]


def _without_name(text: str, keys: tuple[str, ...]) -> str:
    """A key that held nothing else goes too, unless it has brackets to show that it is empty."""
    while len(entries := _walk(text, keys)[1]) == len(keys):
        names = entries[-1][1]
        items = [item for item in names.value if item.value == NAME] if names.id == "sequence" else []  # type: ignore[attr-defined]
        if not items:
            break
        start, end = items[0].start_mark.index, items[0].end_mark.index
        if _is_inline(names):
            comma = re.match(r"\s*, ?", text[end:])
            text = text[:start] + text[end + (comma.end() if comma else 0) :]
            continue
        text = _without_line(text, text.rindex("-", 0, start), end)
        for key, value in reversed(entries):
            if len(value.value) > 1:
                break
            text = _without_line(text, key.start_mark.index, text.index(":", key.end_mark.index) + 1)
    return text


def _without_line(text: str, start: int, end: int) -> str:
    """Cut a span, and its line unless a comment is left on it."""
    line_end = _line_end(text, end)
    if text[end:line_end].strip():
        return text[:start] + text[end:].lstrip(" ")
    return text[:start].rstrip(" ") + text[line_end:]


def _line_end(text: str, index: int) -> int:
    return text.find("\n", index) + 1 or len(text)


def _is_mapping(node: yaml.Node | None) -> bool:
    return isinstance(node, yaml.MappingNode)


def _is_inline(node: yaml.Node | None) -> bool:
    return isinstance(node, yaml.CollectionNode) and bool(node.flow_style)
