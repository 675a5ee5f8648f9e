"""The shapes that give a secret away: the services' tokens in `secret_formats.json`, and a few general ones."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from openguardrails.contract import data_files
from openguardrails.contract.secret_names import LONG_WORD
from openguardrails_policies import SECRET_FORMATS

_DATA = data_files.read(SECRET_FORMATS)


class Format(NamedTuple):
    name: str
    keyword: str  # a text without it needn't be searched
    pattern: str  # the secret is group 1, or else the whole match


def _listed(entry: Mapping[str, Any]) -> Format:
    name, prefix, rest = entry["name"], entry["prefix"], entry["rest"]
    if entry.get("keeps_prefix"):
        return Format(name, prefix, prefix + rest)
    return Format(name, prefix, rf"(?:^|[^A-Za-z0-9]|\\[nrt]|\[[\d;]*m|%[0-9A-F]{{2}})({prefix}{rest})")


_QUOTE = r"""\\*["']"""
_BREAK = r"(?:\s|\\+[nr])"
_PEM = "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_POSTGRES_PORT = r"(?:\*|[1-6]?543\d|5432\d|6432|6543|2506[01]|26257)"
_POSTGRES_NAME = r"(?:\*|[A-Za-z_][\w.@-]*)"
FORMATS = (
    Format(
        "private-key",
        "PRIVATE KEY",
        rf"-----BEGIN {_PEM}(?:{_BREAK}+(?:\d+\|)?(?:[A-Za-z0-9+/=]{{16,}}|[A-Za-z-]+: [\w ,.-]+)?)*"
        rf"[A-Za-z0-9+/=]*(?:{_BREAK}*(?:\d+\|)?=?[A-Za-z0-9+/=]*{_BREAK}*(?:\d+\|)?-----END {_PEM})?",
    ),
    *map(_listed, _DATA["formats"]),
    Format("url-password", r"://[^\s/:@]*:[^\s/]+@", r"""://[^\s/:@"']*:([^\s/"'\\]{3,})@[\w\[]"""),
    Format("url-password", r"://\w{36,}@", r"://(\w{36,})@\w"),  # a token in place of the user
    Format("url-password", r"@tcp\(", r"""\w:([^\s/:"'\\]{3,})@tcp\("""),
    Format(  # a line of .pgpass, on one of the ports where PostgreSQL and its poolers usually listen
        "password",
        rf":{_POSTGRES_PORT}:",
        rf"""(?m)[\w*]:{_POSTGRES_PORT}:{_POSTGRES_NAME}:{_POSTGRES_NAME}:"""
        r"""((?:[^\s'"\\$<{]|\\[:\\])(?:[^\s'"\\]|\\+:|\\\\)*)(?:\r?$|\\[nr]|['"])""",
    ),
    Format(
        "authorization",
        "(?i:authorization)",
        rf"(?i:authorization)(?:{_QUOTE})?[:=] *(?:{_QUOTE})?(?i:bearer|basic|token) +([\w.~+/=-]{{16,}})",
    ),
)

_VALUE = rf"(?:{_QUOTE})?([\w+/~!@#%^.,:=-][\w+/~!@#$%^*.,:=-]{{2,}})"
_VARIABLE = "(?:PASSW(?:OR)?D|_PWD?|_PASS|SECRET|TOKEN|_KEY)="
IN_COMMANDS = (
    Format("password", f"--[a-z-]*{LONG_WORD}", rf"--[a-z-]*{LONG_WORD}={_VALUE}"),
    Format("password", _VARIABLE, _VARIABLE + _VALUE),
)
"""With those of `passwords`, these are masked only in what we keep or send, since manuals are full of them."""


@cache
def _owners_by_format() -> dict[str, list[str]]:
    return {entry["name"]: entry.get("owners", []) for entry in _DATA["formats"]}


def owners_of(name: str) -> dict[str, list[str]]:
    """The services that a format or a variable belongs to, each with the hosts where it receives requests."""
    services = _DATA["services"]
    words = re.split("[_-]", name.lower())
    named = [service for word in words for service in services if word in services[service]["variables"]]
    return {service: services[service]["hosts"] for service in _owners_by_format().get(name, named[:1])}
