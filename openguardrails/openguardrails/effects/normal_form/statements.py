"""A database statement, whatever its spacing and the case of its keywords."""

import re

_RESERVED = frozenset(
    "all alter and cascade column create database delete drop exists from if in index insert into is like not "
    "null or restrict schema select set table truncate update values where".split()
)
_DIALECTS_DIFFER = re.compile(r"--|/\*|[\\$#\[\0]|[^\t\n -~]|\w'")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|[\w.]+|\s+""")


def normal_statement(text: str) -> str:
    if _DIALECTS_DIFFER.search(text) or text.lstrip().startswith("."):
        return text

    def spell(token: re.Match[str]) -> str:
        word = token[0]
        return " " if word.isspace() else word.lower() if word.lower() in _RESERVED else word

    return _TOKEN.sub(spell, text).strip("; ")
