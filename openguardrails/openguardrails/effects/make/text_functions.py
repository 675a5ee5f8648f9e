"""The functions of make that only transform text."""

import posixpath
from collections.abc import Callable

from openguardrails.effects.marks import is_known


def stem_of(pattern: str, word: str) -> str | None:
    """What the pattern's `%` stands for in the word, or None if they don't match."""
    start, percent, end = pattern.partition("%")
    if not percent:
        return "" if word == pattern else None
    fits = len(word) >= len(start) + len(end) and word.startswith(start) and word.endswith(end)
    return word[len(start) : len(word) - len(end)] if fits else None


def patsubst(pattern: str, replacement: str, text: str) -> str:
    def replaced(word: str) -> str:
        stem = stem_of(pattern.strip(), word)
        return word if stem is None else replacement.replace("%", stem, 1)

    return " ".join(map(replaced, text.split()))


def _filter(patterns: str, text: str, *, keep: bool) -> str:
    """A word that we can't see may pass either way."""
    plain = set(patterns.split())
    wild = [pattern for pattern in plain if "%" in pattern]

    def matches(word: str) -> bool:
        return word in plain or any(stem_of(pattern, word) is not None for pattern in wild)

    return " ".join(word for word in text.split() if matches(word) == keep or not is_known(word))


def _wordlist(first: str, last: str, text: str) -> str:
    if not (first.strip().isdecimal() and last.strip().isdecimal()):
        return text
    return " ".join(text.split()[max(int(first.strip()[:9]) - 1, 0) : int(last.strip()[:9])])


def _join(firsts: str, seconds: str) -> str:
    left, right = firsts.split(), seconds.split()
    pairs = [first + second for first, second in zip(left, right, strict=False)]
    return " ".join(pairs + left[len(pairs) :] + right[len(pairs) :])


def _each(change: Callable[[str], str], text: str) -> str:
    return " ".join(filter(None, map(change, text.split())))


def folder_of(word: str) -> str:
    return word[: word.rfind("/") + 1] or "./"


TEXT_FUNCTIONS: dict[str, tuple[int, Callable[..., str]]] = {
    "subst": (3, lambda old, new, text: text.replace(old, new) if old else text + new),
    "patsubst": (3, patsubst),
    "strip": (1, lambda text: " ".join(text.split())),
    "findstring": (2, lambda part, text: part if part in text else ""),
    "filter": (2, lambda patterns, text: _filter(patterns, text, keep=True)),
    "filter-out": (2, lambda patterns, text: _filter(patterns, text, keep=False)),
    "sort": (1, lambda text: " ".join(sorted(set(text.split())))),
    "word": (2, lambda number, text: _wordlist(number, number, text)),
    "wordlist": (3, _wordlist),
    "words": (1, lambda text: str(len(text.split()))),
    "firstword": (1, lambda text: "".join(text.split()[:1])),
    "lastword": (1, lambda text: "".join(text.split()[-1:])),
    "dir": (1, lambda text: _each(lambda word: folder_of(word) if is_known(word) else f"{word}/", text)),
    "notdir": (1, lambda text: _each(posixpath.basename, text)),
    "suffix": (1, lambda text: _each(lambda word: posixpath.splitext(word)[1], text)),
    "basename": (1, lambda text: _each(lambda word: posixpath.splitext(word)[0], text)),
    "addprefix": (2, lambda prefix, text: _each(lambda word: prefix + word, text)),
    "addsuffix": (2, lambda suffix, text: _each(lambda word: word + suffix, text)),
    "join": (2, _join),
    "info": (1, lambda text: ""),
    "warning": (1, lambda text: ""),
}
"""By name: the number of arguments, and the function."""
