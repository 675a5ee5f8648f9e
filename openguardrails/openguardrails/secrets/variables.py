"""Keep secrets out of the variables that the guard follows and stores."""

import re
from collections.abc import Iterator, Mapping

from openguardrails.secrets.finding import Secret, find

_SECRET_NAME = re.compile(
    r"(?i)pass|secret|token|credential|cookie|key(?![a-z])|(?<![a-z])(?:pw|pin|auth)$|_pwd"
)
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
    if value and _SECRET_NAME.search(name):
        return [Secret("credential", 0, len(value))]
    return [Secret("credential", *match.span()) for match in _RANDOM.finditer(value)]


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
