"""Find the phrases of `languages` in what the user and the agent say."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from openguardrails._util.lazy import lazy, lazy_regex
from openguardrails._util.regex import compile_set

_APOSTROPHES = str.maketrans("’‘ʼ´", "''''")
# Emoji style, Arabic vowels, skin tone.
_DECORATION = lazy_regex("[\ufe0f\u064b-\u0652\U0001f3fb-\U0001f3ff]")
_UNSPACED = lazy_regex("[\u3040-\ud7af\u1100-\u11ff]")  # Chinese, Japanese and Korean
_PUNCTUATION = r"\s,.;:!?¡¿\"`*()\[\]…—–\-。、，；：！？،؟।"
_TOKEN = lazy_regex(
    f"[\u2600-\u27bf\U0001f000-\U0001faff]|[^{_PUNCTUATION}\u2600-\u27bf\U0001f000-\U0001faff]+"
)
_SENTENCE_END = lazy_regex(r"(?<=[.!?؟।])\s+|(?<=[。！？\n])")


def sentences(text: str) -> list[str]:
    return list(filter(str.strip, _SENTENCE_END.split(text)))


def is_question(sentence: str) -> bool:
    return sentence.rstrip().rstrip("*_)").endswith(("?", "？", "؟", "すか。", "うか。"))


def tokens(text: str) -> list[str]:
    """The words of the text, in one spelling and without punctuation."""
    if text.isascii():
        return _TOKEN.findall(text.lower())
    text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES)).lower()
    return _TOKEN.findall(_DECORATION.sub("", text))


def spaced(text: str) -> str:
    """Each word between spaces of its own, so that a plain search finds whole words and phrases."""
    return f" {'  '.join(found)} " if (found := tokens(text)) else ""


class Phrases:
    """Its methods take `spaced` text."""

    def __init__(self, lists: Iterable[str]) -> None:
        self._listed = ",".join(lists)

    @lazy
    def _needles(self) -> tuple[str, ...]:
        phrases = {phrase.strip() for phrase in self._listed.split(",")} - {""}
        return tuple(sorted(map(_needle, phrases), key=lambda needle: (-len(needle), needle)))

    @lazy
    def _search(self) -> Any:
        return compile_set(["|".join(map(re.escape, sorted(self._needles)))])

    def found_in(self, text: str) -> bool:
        return bool(self._search.Match(text.encode(errors="replace")))

    def start(self, text: str) -> bool:
        return text.startswith(self._needles) or text[1:].startswith(self._needles)

    def removed_from(self, text: str) -> str:
        for needle in self._needles if self.found_in(text) else ():
            if needle in text:
                is_stem = needle[0] == " " != needle[-1]
                text = re.sub(re.escape(needle) + r"\S*", " ", text) if is_stem else text.replace(needle, " ")
        return text


def _needle(phrase: str) -> str:
    if _UNSPACED.match(unicodedata.normalize("NFKC", phrase)):
        return spaced(phrase).strip()
    return spaced(phrase).rstrip() if phrase.endswith("*") else spaced(phrase)
