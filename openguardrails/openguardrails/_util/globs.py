"""Paths and the globs that match them."""

import re
from functools import lru_cache

from openguardrails._util.regex import compile_regex

_WILD = re.compile(r"\*\*/?|\*|\?|\[!?\]?[^][/]{0,64}\]")
_ESCAPES = {code: f"\\x{code:02x}" for code in range(128) if not (chr(code).isalnum() or chr(code) in "_/")}


def within(path: str, folder: str) -> bool:
    return path.startswith(folder) and (path[len(folder) :][:1] in ("", "/") or folder == "/")


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


def literal_regex(text: str) -> str:
    """RE2 source for this very text."""
    return text.translate(_ESCAPES)


@lru_cache(maxsize=512)
def glob_regex(pattern: str) -> str:
    """RE2 source for a path glob. `**` crosses folders."""
    parts, done = [], 0
    for wild in _WILD.finditer(pattern):
        plain = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}.get(wild[0])
        simple = re.fullmatch(r"\[([!^]?)((?:a-z|A-Z|0-9|[\w.])+)\]", wild[0])
        group = f"[{'^' if simple[1] else ''}{simple[2]}]" if simple else "[^/]"
        parts += [literal_regex(pattern[done : wild.start()]), plain or group]
        done = wild.end()
    return "".join(parts) + literal_regex(pattern[done:])


def matches(pattern: str, path: str, *, or_below: bool = False) -> bool:
    """Whether a glob matches the path, or with `or_below` one of its parent folders."""
    if not is_glob(pattern):
        return within(path, pattern) if or_below else path == pattern
    source = f"(?s){glob_regex(pattern)}{'(?:/.*)?' if or_below else ''}"
    return bool(
        compile_regex(source.encode(errors="replace").decode()).fullmatch(path.encode(errors="replace"))
    )


def literal_start(pattern: str) -> str:
    """What comes before the first wildcard."""
    return _WILD.split(pattern, 1)[0]
