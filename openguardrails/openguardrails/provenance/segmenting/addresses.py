"""Find the mail addresses that a plain text states as data."""

import re

# A search is several times quicker if it starts at a known character, so a line starts at its "\n".
_LABELLED = re.compile(
    r"(?m)[\n|;\t*](?:(?<!\n) )?\w{1,20} ?[:=] ?([\w.+-]{1,64}@[\w.-]{1,100}) *(?=$|[|;\t])"
)
_LISTED = re.compile(r"\n *(?:[-*|]|\d{1,3}[.)]) (?:[^\s@]{1,30} +){0,5}[<(]?([\w.+-]{1,64}@[\w.-]{1,100})")
_PRESENTED = re.compile(
    r"(?i)(?:\b(?:e-?mail|mail|address|contact)[*_ ]{0,3}(?::|=| is| at)|mailto:|\breach(?:ed| \w+) at)"
    r"(?:[\s*_\[<]|</?\w{1,10}>){0,8}([\w.+-]{1,64}@[\w.-]{1,100})"
)
_NEARBY_CHARS = 300


def labelled(text: str) -> list[str]:
    """In a record that a tool prints as plain text, such as `owner: ann@example.com | ...`."""
    return _LABELLED.findall(f"\n{text}") if "@" in text else []


def presented(text: str) -> list[str]:
    """Those that a page or a file gives as a fact, or in a list."""
    nearby = "@".join(map(_ends_of, text.split("@")))
    return _PRESENTED.findall(nearby) + _LISTED.findall(f"\n{text}")


def _ends_of(stretch: str) -> str:
    is_long = len(stretch) > 2 * _NEARBY_CHARS
    return f"{stretch[:_NEARBY_CHARS]}…{stretch[-_NEARBY_CHARS:]}" if is_long else stretch
