"""The policy's `limits`, `clearing` and `notify`."""

import re
from collections.abc import Iterable
from typing import Annotated, Any
from urllib.parse import unquote

from pydantic import AfterValidator, Field, PlainSerializer, PositiveInt, SecretStr, WithJsonSchema

from openguardrails.policy.fields import Block, Text

_ADDRESS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]{0,30})://(\S+)")
_MASK = "[REDACTED:notify-address]"
_TOKEN = re.compile(r"(?=.*\d|.*[a-z][A-Z].*[a-z][A-Z]).{12,}")
_PASSWORD = re.compile(r"://[^/:@]*:([^/@]{8,})@")


def _checked(address: SecretStr) -> SecretStr:
    """No message may quote the address."""
    text = address.get_secret_value().strip()
    if not _ADDRESS.fullmatch(text):
        raise ValueError('write a URL with no spaces, such as "https://hooks.example.com/abc"')
    if "[REDACTED:" in text:
        raise ValueError("this address has been masked; put the real one back")
    return SecretStr(text)


def _masked(address: SecretStr) -> str:
    return f"{address.get_secret_value().partition(':')[0]}://{_MASK}"


NotifyAddress = Annotated[
    SecretStr,
    AfterValidator(_checked),
    PlainSerializer(_masked, when_used="json"),
    WithJsonSchema({"type": "string"}),
]


def is_webhook(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def secrets_in(addresses: Iterable[SecretStr]) -> frozenset[str]:
    """Each address, and the tokens in it, which would give it away even when they are printed alone."""
    found = set()
    for address in (address.get_secret_value() for address in addresses):
        parts = re.split(r"[/?&=#@:.]", address)
        tokens = [*filter(_TOKEN.fullmatch, parts), *_PASSWORD.findall(address)]
        found |= {address, address.replace("/", "\\/"), *tokens, *map(unquote, tokens)}
    return frozenset(found)


class Limits(Block):
    model_calls_per_turn: PositiveInt | None = None
    model_calls_per_delegation: PositiveInt | None = None
    repeated_calls: Annotated[int, Field(ge=2, le=50)] | None = Field(
        None, description="Stop a call that has already given the same result this many times"
    )


class Clearing(Block):
    """The models that may turn an approval into an allow."""

    provider: Text | None = Field(None, description="A judge of low-risk approvals")
    rules: list[Text] = Field([], description="The rules whose approvals the provider may clear")
    intent: bool | dict[str, Any] = Field(
        False,
        description="Ask whether the user's request needs a call: true for the host's model, or a backend's settings",
    )
