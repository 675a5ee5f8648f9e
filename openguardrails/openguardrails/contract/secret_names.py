"""Which names of variables, settings and fields stand for a secret. The words are in `secret_names.json`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from openguardrails.contract import data_files
from openguardrails_policies import SECRET_NAMES

Kind = Literal[
    "password",  # a person may have chosen it: DB_PASS
    "secret",  # GITHUB_TOKEN
    "key",  # a secret if it looks generated: IMAGES_KEY
    "unsure",  # the same, and the name alone is no reason to ask: KEY, TOKEN_GITHUB
    "",
]

_DATA = data_files.read(SECRET_NAMES)
_WORDS: dict[Kind, list[str]] = _DATA["words"]
_GLUED = {kind: tuple(word.replace(" ", "") for word in words) for kind, words in _WORDS.items()}
_SHORT: dict[str, Kind] = {word: kind for kind, words in _DATA["short_words"].items() for word in words}
_WORD = re.compile(r"[Ss]3|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NEVER = ("PWD", "key", "Key", "keys", "Keys")  # the current folder, and the keys of any map
_LONGEST_NAME = 128


def _any_of(words: Iterable[str]) -> str:
    return "|".join(word.replace(" ", "[_-]?") for word in words)


PASSWORD_WORD = f"(?i:{_any_of(_WORDS['password'])})"
LONG_WORD = f"(?i:{_any_of(_WORDS['password'] + _WORDS['secret'])})"
SHORT_WORD = f"(?i:{_any_of(_SHORT)})"
"""Regexes, to find the names in a text that are worth a call of `kind_of`."""

_LONG_WORD_IN = re.compile(rf"{LONG_WORD}s?\b")


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name[-_LONGEST_NAME:])]


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind:
    words = _words_of(name)
    if not words or name in _NEVER or _is_harmless(words):
        return ""
    glued = "".join(words)
    for kind, endings in _GLUED.items():
        if glued.endswith(endings):
            return kind
    if words[-1] in _SHORT:
        return _SHORT[words[-1]] if words[1:] else "unsure"
    return "unsure" if mentions_secret(name) else ""


def _is_harmless(words: list[str]) -> bool:
    before, last = ["", *words][-2:]
    return (
        last in _DATA["describing_words"]
        or before in _DATA["harmless_after"].get(last.removesuffix("s") if last != "pass" else last, ())
        or any(word in _DATA["public_words"] for word in words)
    )


@lru_cache(maxsize=4096)
def mentions_secret(name: str) -> bool:
    """The widest test, for where leaving a harmless variable out costs little. `TOKEN_FILE` meets it."""
    words = _words_of(name)
    if not words or name == "PWD":
        return False
    is_short = not name[-1].isdigit() and not _SHORT.keys().isdisjoint(
        (words[-1], words[-1].removesuffix("s"))
    )
    return is_short or bool(_LONG_WORD_IN.search("-".join(words)))


def is_secret_variable(name: str) -> bool:
    """Whether the name alone says that an environment variable holds a secret."""
    return name.isupper() and kind_of(name) not in ("", "unsure")
