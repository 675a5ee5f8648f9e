"""The paths that a boundary closes, and those that every boundary closes."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from openguardrails.effects.places import HOME_CREDENTIALS, Places

_HERMES_CREDENTIALS = "auth.json .env .anthropic_oauth.json mcp-tokens auth pairing".split()
_MACHINE_CREDENTIALS = """
    /etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/krb5.keytab /etc/ssh/ssh_host_*_key
    /etc/ssl/private /etc/wireguard /run/secrets
""".split()


class Entry(NamedTuple):
    """A literal path, or with `glob` what matches below it."""

    path: str
    glob: str = ""


def entry_for(path: str) -> Entry:
    folder, name = os.path.split(path)
    return Entry(folder, name) if "*" in name else Entry(path)


def credential_stores(places: Places) -> Iterator[Entry]:
    yield from (Entry(f"{places.home}/{store}") for store in HOME_CREDENTIALS)
    yield from map(entry_for, _MACHINE_CREDENTIALS)
    usual = f"{places.home}/.hermes"
    for name in _HERMES_CREDENTIALS:
        yield Entry(f"{usual}/{name}")
        yield Entry(f"{usual}/profiles", f"*/{name}")
        yield Entry(f"{places.anchor(os.environ.get('HERMES_HOME') or usual)}/{name}")
