"""Keep secrets out of the variables that the guard follows and stores."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

from openguardrails.contract.secret_names import kind_of, mentions_secret
from openguardrails.secrets.finding import Secret, find
from openguardrails.secrets.known import Values
from openguardrails.secrets.values import is_distinctive, looks_generated

_PATH = re.compile(
    r"(?:~|\.{1,2}|/[A-Z]?[a-z][a-z.-]*|\.?[a-z][a-z_.-]*(?=/[\w./-]*$))/|(?:\.[a-z_]+)+$"
    r"|[\w./-]+\.(?:pem|key|env|json|ya?ml|toml|ini|conf|txt|p12|pfx|jks|gpg|asc)$"
)
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{20,}")


def in_variable(name: str, value: str) -> list[Secret]:
    """The parts of a variable's value that may be secret. A path is none, whatever the variable's name."""
    if found := find(value, eager=True):
        return found
    if _PATH.match(value):
        return []
    if value and mentions_secret(name):
        return [Secret("credential", 0, len(value))]
    return [Secret("credential", *match.span()) for match in _RANDOM.finditer(value)]


def secret_values(variables: Sequence[tuple[str, str]]) -> Values:
    """The secrets among some variables that can be masked wherever they appear, and mangle no other text."""
    found: set[str] = set()
    for name, value in variables:
        if is_distinctive(value, kind_of(name)):
            found.update(line for line in value.splitlines() if line == value or looks_generated(line))
        if "://" in value or ";" in value or "{" in value:  # an address, a connection string or JSON
            parts = (value[secret.start : secret.end] for secret in find(value))
            found.update(
                form for part in parts if is_distinctive(part, "password") for form in (part, unquote(part))
            )
    # A password that is also the name of the user or the database is a common word here.
    ordinary = {value for name, value in variables if value in found and not kind_of(name)}
    return frozenset(value for value in found if value not in ordinary or looks_generated(value))


class WithoutSecrets(Mapping[str, str]):
    """An environment in which each variable that may hold a secret is absent."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables

    def __getitem__(self, name: str) -> str:
        value = self._variables[name]
        if in_variable(name, value):
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._variables if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
