"""Find the secrets that stand beside their names, in settings, source code and listings."""

import re
from collections.abc import Iterator

from openguardrails._util.regex import compile_regex
from openguardrails.contract.secret_names import LONG_WORD, PASSWORD_WORD, SHORT_WORD, Kind, kind_of
from openguardrails.secrets.values import looks_generated, looks_secret
from openguardrails.secrets.words import Span

_QUOTE = r"""\\*["'`]"""
_GAP = r"(?:[\s,]|\\+[nrt]|\d+\|)"  # also as JSON spells it, and with a reader's line numbers
_JOINS = (
    rf"(?:{_QUOTE})?\]?[ \t]*(?::=|=>|[:=])[ \t]*",  # NAME=, "name": and ['name'] =>
    r": *\w+ *= *",  # name: str =
    rf"{_QUOTE}, *",  # define('NAME',
    rf"(?:{_QUOTE})?>(?:<!\[CDATA\[)?",  # <name>
    rf"(?:{_QUOTE}|</\w+>)?{_GAP}+(?:{_QUOTE}|<)?(?i:value)(?:{_QUOTE})? *[:=>] *",  # name: NAME, value:
)
_NAME_END = rf"(?:{LONG_WORD}[\w-]*|{SHORT_WORD}s?\d*)"
_BEFORE_A_SPACE = rf"(?:{PASSWORD_WORD}|-{LONG_WORD}|_(?:PASS|PW|KEY|TOKEN|SECRET))"  # ENV DB_PASS x
_VALUE_START = rf"""(?:[bru]?{_QUOTE})?[^\s"'`\\]{{8}}"""

KEYWORD = rf"(?:{_NAME_END}(?:{'|'.join(_JOINS)})|{_BEFORE_A_SPACE} +){_VALUE_START}"
"""Any text in which something could be found holds this."""

_NAME_CHARS = 64
_NAME_BEFORE = re.compile(r"(?:[\w.-](?!\\))*")  # for reversed text, so it stops at the `n` of `\n`
_SETTING = re.compile(
    rf"([\w-]++)({'|'.join(f'(?:{join})' for join in reversed(_JOINS))}| +)"
    rf"""(?:[bru]?{_QUOTE}([^\s"'`\\]{{8,}}+){_QUOTE}|([\w+/~!@#$%^&*.=:?|-]{{8,}}+[(\[]?))"""
)
_NEXT_PARAMETER = re.compile(r"&(?:amp;)?[\w.-]+=")
_CODE = re.compile(r"[*&!@$]*[A-Za-z_]\w*(?:(?:\??\.|::|->|\|\|)[A-Za-z_]\w*)+[:.!]?|=.*")
_WORD_BEFORE = re.compile(r"([A-Za-z]+) $")
_REST_OF_LINE = re.compile(r"""[^\s"'`\\=]{2,64}(?=[\r\n]|\\[rn]|$)""")
_RESCANNED_CHARS = 200


def in_text(text: str, data: bytes) -> Iterator[Span]:
    """`data` is the text with one byte for each character."""
    keyword, done = compile_regex(KEYWORD), 0
    while found := keyword.search(data, done):
        start = found.start()
        setting = _SETTING.match(text, start)
        if setting is None:
            done = found.end()
            continue
        first, last = _value_of(setting)
        is_secret = _is_secret(_start_of_name(text, start) + setting[1], setting, text[first:last])
        if is_secret:
            last = _end_of_variable(setting) or last
            yield first, last
        done = last if is_secret or last - first > _RESCANNED_CHARS else first  # it may hold the next name


def _start_of_name(text: str, end: int) -> str:
    before = _NAME_BEFORE.match(text[max(0, end - _NAME_CHARS) : end][::-1])
    return before[0][::-1] if before else ""


def _value_of(setting: re.Match[str]) -> Span:
    if setting[3]:
        return setting.span(3)
    parameter = _NEXT_PARAMETER.search(setting[4])
    value = setting[4][: parameter.start()] if parameter else setting[4]
    return setting.start(4), setting.start(4) + len(value.rstrip(".:"))


def _end_of_variable(setting: re.Match[str]) -> int | None:
    """In a list of variables, a value with punctuation in it goes on to the end of the line."""
    is_listed = setting[4] and setting[1].isupper() and setting[2] == "="
    rest = _REST_OF_LINE.match(setting.string, setting.end()) if is_listed else None
    return rest.end() if rest else None


def _kind_of(name: str, setting: re.Match[str]) -> Kind:
    kind, start = kind_of(name), setting.end(1) - len(name)
    if kind == "unsure" and kind_of(f"db_{name}") == "password":  # Pwd=, but not a test's PASS: line
        return "" if name == "PASS" and setting[2] != "=" else "password"
    before = _WORD_BEFORE.search(setting.string, max(0, start - 16), start) if name.isalpha() else None
    return kind if not before or kind_of(f"{before[1]}_{name}") else ""  # as in "next page token:"


def _is_secret(name: str, setting: re.Match[str], value: str) -> bool:
    join, is_quoted = setting[2], bool(setting[3])
    kind = _kind_of(name, setting)
    if not is_quoted and ("," in join[-2:] or _is_code(value)):
        return False
    if join.isspace() or "," in join[-2:]:  # as often a sentence, or a list of names
        return looks_secret(value, kind) and looks_generated(value)
    return looks_secret(value, kind, is_literal=name.isupper() and join == "=" and not value.isupper())


def _is_code(value: str) -> bool:
    """Such as `self.sha256_key`. Some tokens have dots too, between parts that look generated."""
    parts = value.split(".")
    return bool(_CODE.fullmatch(value[:_RESCANNED_CHARS])) and not any(
        len(part) >= 20 and looks_generated(part) for part in parts
    )
