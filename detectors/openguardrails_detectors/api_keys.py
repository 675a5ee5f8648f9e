"""A service's key, which a policy gives by the name of its variable. No error may quote the key."""

import os

from openguardrails import OGRError
from openguardrails.detectors import secrets


def variable_name(setting: str, name: str | None) -> str | None:
    """The setting's value. Raises ValueError if someone has put the key itself there."""
    if name is not None and (not str(name).isidentifier() or secrets.find(name)):
        raise ValueError(f'"{setting}" is the name of an environment variable, not the key')
    return name


def key_in(name: str | None) -> str:
    """Empty if no variable is named."""
    if name is None:
        return ""
    key = os.environ.get(name, "").strip()
    if not (key and key.isascii() and key.isprintable()):  # httpx would quote a bad key in its error
        raise OGRError(f"{name} is not set to a key")
    return key
