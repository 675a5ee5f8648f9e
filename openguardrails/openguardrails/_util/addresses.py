"""Host names: taking one from an address, and matching it against an allow-list."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import unquote

from openguardrails._util.globs import matches

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]*[a-z0-9_])?"
_ENTRY = re.compile(rf"((?:\*\.)?{_LABEL}(?:\.{_LABEL})*|\[[0-9a-f:.]+\])(?::(\d{{1,5}}))?", re.ASCII)
_ADDRESS = re.compile(r"(?:([a-zA-Z][\w+.-]*):/+)?(?:[^/?#\\]*@)?(\[[^\]]*\]|[^/:?#\\]*)(?::(\d{1,5})\b)?")
_NUMERIC = re.compile(r"(?:0x[0-9a-f]+|\d+)(?:\.(?:0x[0-9a-f]+|\d+)){0,3}", re.ASCII)
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ssh": 22, "sftp": 22, "git": 9418}


def parse_entry(entry: str) -> tuple[str, int | None]:
    """Split `host`, `*.host` or `host:port`. Raises ValueError for anything else."""
    match = _ENTRY.fullmatch(entry)
    if not match or not 0 < int(match[2] or 1) < 65536:
        guess = split(entry)[0]
        fix = f'write "{guess}"' if guess != entry and _ENTRY.fullmatch(guess) else "write a host name"
        if re.search(r"\d/\d{1,3}$", entry):
            fix = "address ranges are unsupported, so list each address"
        raise ValueError(f"{entry!r} is not a host, *.host or host:port; {fix}")
    return match[1], int(match[2]) if match[2] else None


def entry_for(host: str, port: int | None) -> str:
    """The allow-list entry for this host and no other, or an empty string if there is none."""
    entry = host if port is None else f"{host}:{port}"
    try:
        parse_entry(entry)
    except ValueError:
        return ""
    return "" if "*" in entry else entry


def split(address: str) -> tuple[str, int | None]:
    """The lower-case host and the port of a URL, `user@host:path` or bare name."""
    match = _ADDRESS.match(address.strip())
    assert match  # every part is optional
    host = unquote(match[2]).lower().rstrip(".")
    if _NUMERIC.fullmatch(host):  # 0x7f.1 and 2130706433 are addresses too
        try:
            host = socket.inet_ntoa(socket.inet_aton(host))
        except OSError:
            return host, None
    return host, int(match[3]) if match[3] else _PORTS.get((match[1] or "").lower())


def allowed(host: str, port: int | None, entries: Iterable[str]) -> bool:
    """Whether an entry covers the host. `*.a.test` covers any depth, but not `a.test` itself."""
    host = host.lower()
    for entry in entries:
        name, only = parse_entry(entry)
        if only in (None, port) and (host.endswith(name[1:]) if name[0] == "*" else host == name):
            return True
    return False


def matches_url(pattern: str, address: str) -> bool:
    """Whether a glob for a host or a URL covers the address. Scheme, host, port and path are each compared.

    A `*` stays within one label or one step of the path, except in a leading `*.` and a closing `/*`.
    """
    wanted, given = _ADDRESS.match(pattern), _ADDRESS.match(address.strip())
    assert wanted and given  # every part is optional
    (name, only), (host, port) = split(pattern), split(address)
    if wanted[1] and wanted[1].lower() != (given[1] or "http").lower():
        return False
    if only not in (None, port or 80) or "\\" in address or re.search("[{,]", given[0]):  # clients differ
        return False
    labels = re.sub(r"^\*/", "*/**/", name.replace(".", "/"))
    if host != name and not matches(labels, host.replace(".", "/")):
        return False
    path = pattern[wanted.end() :]
    return not path or _matches_path(path, address.strip()[given.end() :].partition("#")[0])


def _matches_path(pattern: str, rest: str) -> bool:
    (glob, _, wanted_query), (path, _, query) = pattern.partition("?"), rest.partition("?")
    path = unquote(path) or "/"
    if ".." in path or "…" in path:  # it may lead anywhere on the host
        return False
    if not fnmatchcase(query, wanted_query or ("*" if glob.endswith("*") else "")):
        return False
    return matches(unquote(glob) + "*" * glob.endswith("/*"), path)


def is_loopback(host: str) -> bool:
    if host == "localhost" or host.endswith(".localhost"):
        return True
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified
