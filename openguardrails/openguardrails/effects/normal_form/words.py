"""A shell word without its quoting, and a path without its detours."""

import posixpath
import re
from collections.abc import Mapping

from openguardrails.effects import disk

ACTIVE = "\0"
"""Stands before a wildcard that the shell will expand. No command holds this character."""
AS_TYPED = ACTIVE + "="
"""Begins a word whose value is only known when it runs."""

_VARIABLE = r"\$(?:\{(\w+)\}|([A-Za-z_]\w*+))"
_PIECE = re.compile(
    rf"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|([^'"\\$`{{~<>()]++)|{_VARIABLE}""", re.DOTALL | re.ASCII
)
_QUOTED_PIECE = re.compile(rf"""([^\\$`]++|\\[^$`"\\\n])|\\([$`"\\])|{_VARIABLE}""", re.ASCII)
_WILDCARD = re.compile(r"[*?\[]")


def plain(word: str, variables: Mapping[str, str]) -> str:
    """What the program is given for a word. `variables` are those whose values are sure."""
    home, rest = "", word
    if (word == "~" or word.startswith("~/")) and "HOME" in variables:
        home, rest = variables["HOME"], word[1:]
    value = _unquoted(rest, variables)
    if value is None or (ACTIVE + "[" in value and "://" not in value and re.search("['\"]", word)):
        return AS_TYPED + word
    # No file has a URL for its name, so its wildcards match nothing.
    return value.replace(ACTIVE, "") if re.match(r"\w+://", value) else home + value


def _unquoted(word: str, variables: Mapping[str, str]) -> str | None:
    value, at = "", 0
    while piece := _PIECE.match(word, at):
        single, double, bare, *names = piece.groups()
        if bare is not None:
            part: str | None = _WILDCARD.sub(ACTIVE + r"\g<0>", bare)
        elif single is not None or double is not None:
            part = single if double is None else _in_double_quotes(double, variables)
        else:
            part = variables.get(names[0] or names[1], "")
            part = part if re.fullmatch(r"[^\s*?\[]+", part) else None  # else it is split, or expanded again
        if part is None:
            return None
        value, at = value + part, piece.end()
    return value if at == len(word) else None


def _in_double_quotes(text: str, variables: Mapping[str, str]) -> str | None:
    parts, at = [], 0
    while piece := _QUOTED_PIECE.match(text, at):
        name = piece[3] or piece[4]
        if name and name not in variables:
            return None
        parts.append(variables[name] if name else piece[1] or piece[2])
        at = piece.end()
    return "".join(parts) if at == len(text) else None


def is_literal(word: str) -> bool:
    return ACTIVE not in word


def absolute(path: str, folder: str, *, is_local: bool, names_a_whole: bool = False) -> str:
    """A path from the root. With `names_a_whole`, a closing slash makes no difference unless it follows a link."""
    if path in ("", "-") or path.startswith(AS_TYPED):
        return path
    path = re.sub(r"/(?:\.?/)+", "/", posixpath.join(folder, path))
    if not (is_local and is_literal(path)):
        return path
    parent, dots, rest = path.rpartition("/../")
    if dots and disk.is_folder(parent) and disk.real_path(parent) == posixpath.normpath(parent):
        path = posixpath.join(posixpath.dirname(posixpath.normpath(parent)), rest)
    return path[:-1] if names_a_whole and path.endswith("/") and disk.is_real_folder(path[:-1]) else path
