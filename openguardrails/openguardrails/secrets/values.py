"""Tell a secret's value from an identifier, a placeholder or a path."""

from openguardrails._util.lazy import lazy_regex
from openguardrails.contract.secret_names import Kind

_LONGEST = 200  # the start of a value says enough
_SHORTEST_KEY = 16
_SHORTEST_PASSWORD = 8
_SHORTEST_PHRASE = 12
_DUMMY = lazy_regex(r"(?i)x{6}|\*\*\*|\.\.\.|example|your[-_]|change[-_]?(?:me|this)|placeholder|redacted")
_PLACEHOLDER = lazy_regex(
    r"(?i)^(?:\$[({]|\$[a-z_]+\d{0,2}$|\$[a-z_]+[-.\[]|[<{\[]|%[(\w]\w*[%)]|%s|#\{|@\w+@$|\*)|[(\[]$|xxxx|^your|\$\{|\{\w*\}"
    r"|^(?:pass(?:w(?:or)?d)?|secret|pwd|token)$"
)
_COMMON = lazy_regex(
    r"(?i)(?:my|test|fake|some|super)?[-_]?(?:pass(?:w(?:or)?d)?|secret|pwd|token|key|test|admin)[-_]?\d{0,6}$"
)
_PASSWORD_HASH = lazy_regex(r"\$(?:[156y]|2[abxy]|argon2\w*|apr1|scrypt|pbkdf2[\w-]*)\$|pbkdf2_|sha\d+[:$-]")
_LOCATION = lazy_regex(
    r"(?:~|\.{1,2}|/[A-Z]?[a-z][a-z.-]*)/|[a-z][a-z+]*://|www\.|arn:|\d{4}-\d\d-\d\d|0x[\da-fA-F]{40}$"
    r"|[\w./-]+\.(?:pem|key|pub|crt|json|ya?ml|txt|csv|p12|jks|pdf|png|jpe?g|zip|gz)$"
)
_IDENTIFIER = lazy_regex(
    r"[/~._]*(?:(?:[A-Z]?[a-z]{2,}|[A-Z]+|[a-z])(?:\d?[A-Z][a-z]{2,})*+(?:\d{0,4}_+|\d{0,3}(?:[./:-]+|$)))++"
)
_PIECE = lazy_regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_UNSPEAKABLE = lazy_regex(
    r"^[^aeiouy]+$|[^aeiouy]{5}|q[^ul]|j[^aeious]|[^aeiouybdn]j|[^aeiouyn][xz]|v[^aeiouys]|^[xz][^aeiouy]"
)
_SPEAKABLE_SHARE = 0.68


def is_dummy(token: str) -> bool:
    """For a text with a token's shape, as manuals show one."""
    return bool(_DUMMY.search(token[:_LONGEST]))


def is_placeholder(value: str) -> bool:
    return is_dummy(value) or bool(_PLACEHOLDER.search(value[:_LONGEST]))


def looks_generated(value: str) -> bool:
    """Whether little of it can be read as words."""
    pieces = _PIECE.findall(value[:_LONGEST])
    letters = [piece for piece in pieces if not piece.isdigit()]
    length = sum(map(len, pieces))
    if length < _SHORTEST_PASSWORD or not letters or len(pieces) < 3:
        return False
    if _IDENTIFIER.fullmatch(value[:_LONGEST]) and not value.isalpha():
        return False
    speakable = sum(len(piece) for piece in letters if _is_speakable(piece))
    return speakable < _SPEAKABLE_SHARE * length


def _is_speakable(piece: str) -> bool:
    return len(piece) > 2 and not _UNSPEAKABLE.search(piece.lower())


def could_be_secret(value: str) -> bool:
    return not (
        is_placeholder(value) or any(other.match(value) for other in (_COMMON, _LOCATION, _PASSWORD_HASH))
    )


def looks_secret(value: str, kind: Kind, *, is_literal: bool = False) -> bool:
    """Whether a value under a name of this kind is a secret. A literal one can't be an identifier in code."""
    if not kind or len(value) < _SHORTEST_PASSWORD or not could_be_secret(value):
        return False
    if kind in ("key", "unsure"):
        return len(value) >= _SHORTEST_KEY and looks_generated(value)
    if _has_letters_and_digits(value):
        return (is_literal and kind == "password") or not _IDENTIFIER.fullmatch(value[:_LONGEST])
    return len(value) >= _SHORTEST_PHRASE and looks_generated(value)


def is_distinctive(value: str, kind: Kind) -> bool:
    """Whether a variable's value is a secret that no ordinary text holds by chance."""
    is_phrase = kind == "password" and len(value) >= _SHORTEST_KEY and could_be_secret(value)
    return is_phrase or looks_secret(value, kind, is_literal=True)


def _has_letters_and_digits(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))
