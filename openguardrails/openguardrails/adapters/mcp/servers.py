"""What the proxy knows of its server. None of it comes from the server, which could claim another's name."""

import os
import re
import zlib
from collections.abc import Iterable, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from openguardrails._util import addresses
from openguardrails.secrets import known
from openguardrails.secrets.values import looks_generated
from openguardrails.secrets.variables import secret_values

_LAUNCHERS = re.compile(
    r"npx|npm|pnpm|pnpx|yarn|bunx?|deno|node|tsx|uvx?|pipx|python[\d.]*|java|dotnet|go|env|(?:ba|z)?sh"
    r"|docker|podman|run|exec|dlx|tool|x"
)
_VAGUE_STEPS = frozenset("index main __main__ server cli app run dist build src lib bin out".split())
_OTHER_DISKS = frozenset("docker podman nerdctl kubectl ssh mcp-remote".split())
_ASSIGNMENT = re.compile(r"[\w-]+=(?!=)")
_NAME_CHARS = 40
_KEY_CHARS = 20


class Server(NamedTuple):
    name: str
    url: str = ""  # as it may be shown
    folders: tuple[str, ...] = ()  # that its command names
    is_local: bool = True  # whether its paths are on this disk
    secrets: known.Values = known.NONE  # that it is sent

    def tool(self, name: str) -> str:
        """A tool's name as the guard knows it."""
        return f"mcp__{self.name}__{name}"


def from_command(command: Sequence[str], name: str | None = None) -> Server:
    paths = [os.path.abspath(os.path.expanduser(_value(word))) if _value(word) else "" for word in command]
    folders = tuple(dict.fromkeys(filter(os.path.isdir, paths[1:])))
    secrets = _secrets_among(starmap(_setting, pairwise(command)))
    stems = (
        _stem(word)
        for word, path in zip(command, paths, strict=True)
        if path not in folders and word not in secrets
    )
    title = next((stem for stem in stems if stem and not _LAUNCHERS.fullmatch(stem)), "")
    identity = [path if os.path.isfile(path) else word for word, path in zip(command, paths, strict=True)]
    is_local = _OTHER_DISKS.isdisjoint({_stem(command[0]), title})
    return Server(name or _numbered(title, "\0".join(identity)), "", folders, is_local, secrets)


def from_url(url: str, name: str | None = None) -> Server:
    """Some services put the key in the address's path."""
    parts = urlsplit(url)
    keys = [step for step in parts.path.split("/") if len(step) >= _KEY_CHARS and looks_generated(step)]
    path = "/".join("…" if step in keys else step for step in parts.path.split("/"))
    shown, host = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}", parts.hostname or ""
    named = [("password", parts.password or ""), *parse_qsl(parts.query), *(("token", key) for key in keys)]
    return Server(
        name or _numbered(host, shown), shown, (), addresses.is_loopback(host), _secrets_among(named)
    )


def _setting(before: str, word: str) -> Sequence[str]:
    if _ASSIGNMENT.match(word):
        return word.split("=", 1)
    return before if before.startswith("-") and "=" not in before else "", word


def _secrets_among(settings: Iterable[Sequence[str]]) -> known.Values:
    """Each setting is a name, such as `--api-key`, and a value."""
    return secret_values([(plain_name(name).replace("-", "_").upper(), value) for name, value in settings])


def plain_name(text: str) -> str:
    """Fit to stand in a tool's name or a session's id."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:_NAME_CHARS].strip("-")


def _value(word: str) -> str:
    return word.partition("=")[2] if word.startswith("-") else word


def _stem(word: str) -> str:
    """The name of a package, an image or a script. An option or a variable has none."""
    if word.startswith("-") or _ASSIGNMENT.match(word) or re.fullmatch(r"[A-Z][A-Z\d_]*", word):
        return ""
    steps = (re.split(r"(?<=.)[@:=.]", step)[0] for step in reversed(word.split("/")))
    return next((plain_name(step) for step in steps if step not in _VAGUE_STEPS), "")


def _numbered(title: str, identity: str) -> str:
    """Two servers with one title must not share their tools' definitions."""
    return f"{plain_name(title) or 'server'}-{zlib.crc32(os.fsencode(identity)) % 10**6:06}"
