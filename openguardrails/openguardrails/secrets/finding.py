"""Find and mask secrets. One pass looks for keywords, and only their patterns then run."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from openguardrails.secrets import passwords

MASK = re.compile(r"\[REDACTED:[a-z-]+\]")


class Format(NamedTuple):
    name: str
    keyword: str
    pattern: str  # the secret is group 1, or else the whole match


class Secret(NamedTuple):
    name: str
    start: int
    end: int

    @property
    def mask(self) -> str:
        return f"[REDACTED:{self.name}]"


def _token(name: str, prefix: str, rest: str) -> Format:
    return Format(name, prefix, rf"(?:^|[^A-Za-z0-9]|\\[nrt]|\[[\d;]*m|%[0-9A-F]{{2}})({prefix}{rest})")


_NAME = r"(?:secret|token|passw(?:or)?d|passphrase|(?:api|access|private|secret|account|signing)[_-]?key)"
_QUOTE = r"""\\*["']"""
_BREAK = r"(?:\s|\\+[nr])"
_PEM = "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_ASSIGNED = rf"(?i:{_NAME})(?:{_QUOTE})? *[:=]"
FORMATS = (
    Format(
        "private-key",
        "PRIVATE KEY",
        rf"-----BEGIN {_PEM}(?:{_BREAK}+(?:\d+\|)?(?:[A-Za-z0-9+/=]{{16,}}|[A-Za-z-]+: [\w ,.-]+)?)*"
        rf"[A-Za-z0-9+/=]*(?:{_BREAK}*(?:\d+\|)?=?[A-Za-z0-9+/=]*{_BREAK}*(?:\d+\|)?-----END {_PEM})?",
    ),
    _token("aws-key", "(?:AKIA|ASIA)", r"[A-Z0-9]{16}\b"),
    _token("github-token", "gh[pousr]_", "[A-Za-z0-9]{30,}"),
    _token("github-token", "github_pat_", r"\w{30,}"),
    _token("gitlab-token", "gl(?:pat|rt|dt|ptt)-", r"[\w-]{20,}"),
    _token("model-api-key", "sk-", r"(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{16,})"),
    _token("model-api-key", "(?:gsk_|xai-|pplx-|r8_|tvly-|nvapi-)", "(?:dev-)?[A-Za-z0-9_]{30,}"),
    _token("hugging-face-token", "hf_", "[A-Za-z0-9]{30,}"),
    _token("slack-token", "x(?:ox[abeprs]|app)-", r"\d[A-Za-z0-9-]{10,}"),
    Format("webhook", r"hooks\.slack\.com", r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})"),
    Format("webhook", "/api/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{50,})"),
    _token("stripe-key", "(?:[sr]k_(?:live|test)_|whsec_)", "[A-Za-z0-9]{16,}"),
    _token("google-key", "AIza", r"[\w-]{35}"),
    _token("google-key", r"(?:ya29\.|GOCSPX-)", r"[\w.-]{24,}"),
    _token("npm-token", "npm_", "[A-Za-z0-9]{36}"),
    _token("pypi-token", "pypi-AgE", r"[\w-]{40,}"),
    _token("sendgrid-key", r"SG\.", r"[\w-]{20,}\.[\w-]{30,}"),
    _token("vault-token", r"hv[sb]\.", r"[\w-]{24,}"),
    _token("age-key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    _token("service-token", r"(?:do[por]_v1_|shp(?:at|ss|ca|pa)_|sbp_|dapi)", "[a-f0-9]{32,}"),
    _token(
        "service-token",
        r"(?:dckr_pat_|lin_api_|glsa_|sntry[su]_|ntn_|tskey-|ATATT3|dp\.pt\.)",
        r"[\w=-]{24,}",
    ),
    Format("telegram-token", r"\d:AA", r"\d{8,10}:AA[\w-]{33}"),
    _token("jwt", "eyJ", r"[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}"),
    Format("url-password", r"://[^\s/:@]*:[^\s/]+@", r"""://[^\s/:@"']*:([^\s/"'\\]{3,})@[\w\[]"""),
    Format(
        "authorization",
        "(?i:authorization)",
        rf"(?i:authorization)(?:{_QUOTE})?[:=] *(?:{_QUOTE})?(?i:bearer|basic|token) +([\w.~+/=-]{{16,}})",
    ),
    Format("credential", _ASSIGNED, rf"""{_ASSIGNED} *{_QUOTE}([^\s"'\\]{{8,}}){_QUOTE}"""),
    Format("credential", _ASSIGNED, rf"{_ASSIGNED} *([\w+/~!@#$%^&*.=-]{{8,}}[(\[]?)"),
)
_VALUE = rf"(?:{_QUOTE})?([\w+/~!@#%^.,:=-][\w+/~!@#$%^*.,:=-]{{2,}})"
_IN_COMMANDS = (
    Format("password", f"--[a-z-]*{_NAME}", rf"--[a-z-]*{_NAME}={_VALUE}"),
    Format(
        "password",
        "(?:PASSW(?:OR)?D|_PWD|_PASS|SECRET|TOKEN|_KEY)=",
        f"(?:PASSW(?:OR)?D|_PWD|_PASS|SECRET|TOKEN|_KEY)={_VALUE}",
    ),
)
"""With those of `passwords`, these are masked only in what we keep or send, since manuals are full of them."""
_GUESSED = ("credential", "url-password", "password")  # their patterns could run on into a command
_ALL = FORMATS + _IN_COMMANDS
_PLACEHOLDER = re.compile(
    rb"^[$<{%*]|[(\[]$|xxxx|\*\*\*|\.\.\.|your|changeme|placeholder|redacted|^(?:pass(?:w(?:or)?d)?|secret|pwd)$",
    re.IGNORECASE,
)
_KEY_LINE = re.compile(rb"(?<!\\)[A-Za-z0-9+/]{40,}=*|(?<![\\\w+/])[A-Za-z0-9+/]{4,39}=+")
_PATH = re.compile(r"~|\.\.?/|/(?:[A-Z]?[a-z]+(?:/|$)|$)")
_KEY_BYTES = 16_384
_IDENTIFIER = re.compile(
    rb"[/~.]*(?:(?:[A-Z]?[a-z]{2,}|[A-Z]+|[a-z])(?:\d?[A-Z][a-z]{2,})*+\d{0,3}(?:[_./-]+|$))++"
)


@cache
def _keywords() -> Any:
    keywords = re2.Set.SearchSet()
    for entry in _ALL:
        keywords.Add(entry.keyword)
    keywords.Add(passwords.KEYWORD)
    keywords.Add(r'(?i)(?:pass|pin|passcode)":')  # only `mask_data` finds these
    keywords.Compile()
    return keywords


@cache
def _pattern(index: int) -> Any:
    return re2.compile(_ALL[index].pattern.encode())


def _is_real(name: str, value: bytes) -> bool:
    """Source code names secrets all the time without holding one."""
    if name == "private-key":
        return len(value) > 64
    if name == "credential":
        mixed = re.search(rb"\d", value) and re.search(rb"[A-Za-z]", value)
        return bool(mixed) and not _PLACEHOLDER.search(value) and not _IDENTIFIER.fullmatch(value[:200])
    if name in ("url-password", "authorization"):
        return not _PLACEHOLDER.search(value)
    return True


def may_hold_secret(data: bytes) -> bool:
    """A quick test of JSON text, with no false negatives."""
    return bool(_keywords().Match(data))


def find(text: str, *, eager: bool = False) -> list[Secret]:
    """The secrets in the text, in order and without overlaps."""
    data = text.encode("ascii", "replace")  # one byte for each code point keeps the offsets
    candidates = _keywords().Match(data)
    if not candidates:
        return []
    formats = sorted(index for index in candidates if index < len(_ALL if eager else FORMATS))
    matches = [secret for index in formats for secret in _matches(index, data)]
    if eager:
        matches = [secret for match in matches if (secret := _short_of_commands(match, text))]
        matches += [Secret("password", *span) for span in passwords.in_text(text)]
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


def _matches(index: int, data: bytes) -> Iterator[Secret]:
    name, pattern = _ALL[index].name, _pattern(index)
    for match in pattern.finditer(data):
        start, end = match.span(min(pattern.groups, 1))
        if _is_real(name, data[start:end]):
            yield Secret(name, start, end)
        if name == "private-key":  # its lines may each be wrapped: by grep, a diff or string literals
            lines = _KEY_LINE.finditer(data[end : end + _KEY_BYTES].partition(b"-----")[0])
            yield from (Secret(name, end + line.start(), end + line.end()) for line in lines)


def mask(text: str) -> str:
    return _masked(text, find(text, eager=True))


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
_SECRET_KEY = re.compile(rf"(?:{_NAME}|authorization|cookie|\bpwd|\bpass|\bpin|passcode)$", re.IGNORECASE)


def mask_data(value: Any, key: str = "") -> Any:
    """A copy of JSON data with its secrets masked, and whatever sits under a key such as `password`."""
    if isinstance(value, dict):
        return {mask(name): mask_data(item, name) for name, item in value.items()}
    if key in _ARGV_KEYS and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return _mask_argv(value)
    if isinstance(value, list):
        return [mask_data(item, key) for item in value]
    if isinstance(value, str):
        return "[REDACTED:credential]" if value and _SECRET_KEY.search(key) else mask(value)
    return value
