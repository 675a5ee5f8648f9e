"""Find and mask secrets. One pass looks for keywords, and only their patterns then run."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from openguardrails._util.regex import compile_regex, compile_set
from openguardrails.contract.secret_names import LONG_WORD, SHORT_WORD, kind_of
from openguardrails.secrets import known, listings, passwords, settings
from openguardrails.secrets.formats import FORMATS, IN_COMMANDS, Format
from openguardrails.secrets.values import is_dummy, is_placeholder, looks_secret

MASK = re.compile(r"\[REDACTED:[a-z-]+\]")


class Secret(NamedTuple):
    name: str
    start: int
    end: int

    @property
    def mask(self) -> str:
        return f"[REDACTED:{self.name}]"


_GUESSED = ("credential", "url-password", "password", "known-secret")  # these could run on into a command
# The keywords are numbered: those of FORMATS, these two, and then those of IN_COMMANDS.
_SETTINGS, _LISTINGS = len(FORMATS), len(FORMATS) + 1
_FIELD = rf'(?:{LONG_WORD}[\w-]*|{SHORT_WORD}s?\d*)\\*"'  # or a setting that JSON has escaped
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,}=*|(?<![\\\w+/])[A-Za-z0-9+/]{4,39}=+")
_PATH = re.compile(r"~|\.\.?/|/(?:[A-Z]?[a-z]+(?:/|$)|$)")
_KEY_BYTES = 16_384


@cache
def _keywords(eager: bool) -> Any:
    """RE2 builds its automaton while it reads, so a smaller set is much quicker on text that is new to it."""
    keywords = [*(entry.keyword for entry in FORMATS), settings.KEYWORD, listings.KEYWORD]
    more = [*(entry.keyword for entry in IN_COMMANDS), passwords.KEYWORD, _FIELD]
    return compile_set(keywords + more if eager else keywords)


def _is_real(name: str, value: bytes) -> bool:
    """Source code and manuals show the shape of a secret all the time without holding one."""
    if name == "private-key":
        return len(value) > 64
    if name in ("url-password", "authorization"):
        return not is_placeholder(value.decode()) and not value.startswith((b"$", b"%"))
    return name == "password" or not is_dummy(value.decode())


def may_hold_secret(data: bytes) -> bool:
    """A quick test of JSON text, with no false negatives."""
    return bool(_keywords(True).Match(data)) or any(
        any(known.in_text(data, values)) for values in (known.remembered(), known.phrases())
    )


def may_find(text: str, values: known.Values) -> bool:
    """If not, `find` finds nothing in the text, nor in any part of it."""
    data = text.encode("ascii", "replace")
    return bool(_keywords(False).Match(data)) or any(known.in_text(data, values))


def find(text: str, *, eager: bool = False, values: known.Values = known.NONE) -> list[Secret]:
    """The secrets in the text, in order and without overlaps. `values` are found whatever their shape.

    `eager` is for what we keep or send. It adds any password of a command, and each value that the process knows.
    """
    data = text.encode("ascii", "replace")  # one byte for each code point keeps the offsets
    candidates = _keywords(eager).Match(data) or ()
    values = known.remembered() if eager else values
    if not (candidates or values):
        return []
    matches = _in_formats(FORMATS, candidates, data)
    if _SETTINGS in candidates:
        matches += [Secret("credential", *span) for span in settings.in_text(text, data)]
    if eager:
        matches += _in_formats(IN_COMMANDS, [number - _LISTINGS - 1 for number in candidates], data)
    elif _LISTINGS in candidates:
        matches += [Secret("password", *span) for span in listings.in_text(text, data)]
    matches += [Secret("known-secret", *span) for span in known.in_text(data, values)]
    if eager:
        matches = [secret for match in matches if (secret := _short_of_commands(match, text))]
        matches += [Secret("password", *span) for span in passwords.in_text(text)] if candidates else []
        commands = passwords.run_variables(text) if matches else ()
        matches = [s for s in matches if s.name not in _GUESSED or not text.endswith(commands, 0, s.start)]
    return _joined(matches)


def _short_of_commands(secret: Secret, text: str) -> Secret | None:
    """A person may have to approve the masked text, so no command or path may go under a mask."""
    if secret.name not in _GUESSED:
        return secret
    end = passwords.command_end(text, secret.start, secret.end)
    is_path = _PATH.match(text, secret.start, end)
    return secret._replace(end=end) if end > secret.start and not is_path else None


def _joined(matches: Iterable[Secret]) -> list[Secret]:
    found: list[Secret] = []
    for secret in sorted(matches, key=lambda secret: secret.start):
        if not found or secret.start >= found[-1].end:
            found.append(secret)
        elif secret.end > found[-1].end:
            found[-1] = found[-1]._replace(end=secret.end)
    return found


def _in_formats(formats: Sequence[Format], numbers: Iterable[int], data: bytes) -> list[Secret]:
    fitting = (formats[number] for number in sorted(numbers) if 0 <= number < len(formats))
    return [secret for entry in fitting for secret in _matches(entry, data)]


def _matches(entry: Format, data: bytes) -> Iterator[Secret]:
    name, pattern = entry.name, compile_regex(entry.pattern)
    for match in pattern.finditer(data):
        start, end = match.span(min(pattern.groups, 1))
        if _is_real(name, data[start:end]):
            yield Secret(name, start, end)
        if name == "private-key":  # its lines may each be wrapped: by grep, a diff or string literals
            lines = _KEY_LINE.finditer(data[end : end + _KEY_BYTES].partition(b"-----")[0])
            yield from (Secret(name, end + line.start(), end + line.end()) for line in lines)


def mask(text: str) -> str:
    return _masked(text, find(text, eager=True))


def mask_phrases(text: str) -> str:
    """For what is only kept: mask the known values that have a space in them.

    Whoever can write an env file can plant one, so a program's name, its options and its paths stay in sight.
    """
    if not (phrases := known.phrases()):
        return text
    found = []
    for start, end in known.in_text(text.encode("ascii", "replace"), phrases):
        first, space, _ = text[start:end].partition(" ")
        if not passwords.reads_as_command(text[start:end]):
            shown = len(first) + 1 if space and shutil.which(first) else 0
            found.append(_short_of_commands(Secret("known-secret", start + shown, end), text))
    return _masked(text, filter(None, found))


def _mask_argv(argv: list[str]) -> list[str]:
    """An option and its value are two items, so each is masked in the light of the others."""
    return [
        _masked(arg, _joined([*find(arg, eager=True), *(Secret("password", *span) for span in spans)]))
        for arg, spans in zip(argv, passwords.in_argv(argv), strict=True)
    ]


def _masked(text: str, found: Iterable[Secret]) -> str:
    pieces, done = [], 0
    for secret in found:
        pieces += [text[done : secret.start], secret.mask]
        done = secret.end
    return "".join(pieces) + text[done:]


_ARGV_KEYS = ("argv", "args", "command", "cmd")
_LOGIN_FIELD = re.compile(r"(?i)(?:authorization|cookie|\bpwd|\bpass|\bpin)$")


def _is_secret_field(key: str, value: str) -> bool:
    kind = kind_of(key)
    return kind in ("password", "secret") or bool(_LOGIN_FIELD.search(key)) or looks_secret(value, kind)


def mask_data(value: Any, key: str = "") -> Any:
    """A copy of JSON data with its secrets masked, and whatever sits under a key such as `password`."""
    if isinstance(value, dict):
        return {mask(name): mask_data(item, name) for name, item in value.items()}
    if key in _ARGV_KEYS and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return _mask_argv(value)
    if isinstance(value, list):
        return [mask_data(item, key) for item in value]
    if isinstance(value, str):
        return "[REDACTED:credential]" if value and _is_secret_field(key, value) else mask(value)
    return value
