"""The secrets that an action spells out, and whether it only logs in with them."""

import re
from itertools import pairwise, starmap

from openguardrails import GuardEvent
from openguardrails.detectors import secrets

# Passwords and session tokens go to services all the time, and samples of them are everywhere.
_GUESSED = frozenset({"credential", "password", "url-password", "authorization", "jwt"})
# What comes just before a token that logs in: a header's name, a client's option, or the start of a URL.
_LOGIN = re.compile(
    r"""(?i)(?:authorization|api-key|-token)["']?: *f?["']?(?:\w+ )?$"""
    r"""|(?:-u|--user|-a|--auth|--oauth2-bearer)[ =]?["']?(?:\S*:)?$|://[^\s/]*$"""
)
_LOGIN_CHARS = 80
_FOR_THE_CLIENT = re.compile(r"""\b(?:GH|GITHUB|GITLAB|GH_ENTERPRISE)_TOKEN=["']?$""")
_THEN_A_COMMAND = re.compile(r"""["']?(?: +|; *| *&& *)\w""")
_SIGNED = ("Credential=", "AWSAccessKeyId=")  # a signed request names its key, and holds no secret


def is_certain(name: str) -> bool:
    """Whether a secret of this kind is surely one."""
    return name not in _GUESSED


def _is_a_default(value: str, name: str, text: str) -> bool:
    """As in `postgres://postgres:postgres@localhost`, which manuals and bug reports are full of."""
    return name == "url-password" and (f"//{value}:{value}@" in text or not secrets.could_be_secret(value))


def secrets_in(text: str, ev: GuardEvent) -> dict[str, str]:
    """Each secret in the text, with its kind."""
    found = {
        text[secret.start : secret.end]: secret.name
        for secret in secrets.find(text, values=ev.secret_values)
        if not (secret.name == "aws-key" and text.endswith(_SIGNED, 0, secret.start))
    }
    found = {value: name for value, name in found.items() if not _is_a_default(value, name, text)}
    known = {value for value in found.keys() & ev.secret_values if not is_certain(found[value])}
    return found | dict.fromkeys(known, "known-secret")


def tokens_in(text: str, ev: GuardEvent) -> dict[str, str]:
    """Each service's token in the text, with its format. Of a private key, even the start is too much."""
    found = {
        token: name
        for token, name in secrets_in(text, ev).items()
        if is_certain(name) and name not in ("webhook", "known-secret")
    }
    return found | {"PRIVATE KEY-----": "private-key"} if "PRIVATE KEY-----" in text else found


def _sets_a_clients_variable(before: str, after: str) -> bool:
    return bool(_FOR_THE_CLIENT.search(before[-_LOGIN_CHARS:]) and _THEN_A_COMMAND.match(after))


def is_for_the_client(token: str, text: str) -> bool:
    return all(starmap(_sets_a_clients_variable, pairwise(text.split(token))))


def only_logs_in(token: str, text: str) -> bool:
    return all(
        _LOGIN.search(before[-_LOGIN_CHARS:]) or _sets_a_clients_variable(before, after)
        for before, after in pairwise(text.split(token))
    )
