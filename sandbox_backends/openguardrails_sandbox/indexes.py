"""The package indexes in the user's own pip and npm configuration."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from openguardrails._util import addresses

_VARIABLE = re.compile(r"(?:pip|uv)_(?:extra_)?index_url|uv_default_index|npm_config_registry", re.IGNORECASE)
_SETTING = re.compile(  # a value may go on over indented lines
    r"^[ \t]*(?:(?:extra[-_])?index[-_]url|(?:@[\w.-]+:)?registry)[ \t]*[=:](.*(?:\n[ \t]+[^\s#;].*)*)",
    re.MULTILINE,
)


def configured_hosts() -> list[str]:
    """Each index as an allow-list entry, with no user name or password."""
    values = [value for name, value in os.environ.items() if _VARIABLE.fullmatch(name)]
    for path in _files():
        with suppress(OSError):
            values += _SETTING.findall(path.read_text(errors="replace"))
    entries = []
    for url in re.findall(r"https?://[^\s\"']+", " ".join(values)):
        host, port = addresses.split(url)
        entry = host if port in (80, 443) else f"{host}:{port}"
        with suppress(ValueError):
            addresses.parse_entry(entry)
            entries.append(entry)
    return sorted(set(entries))


def _files() -> Iterator[Path]:
    """Never a project's own files, which whoever wrote the project controls."""
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    for folder in (
        "/etc",
        "/etc/xdg/pip",
        home / ".pip",
        config / "pip",
        home / "Library/Application Support/pip",
    ):
        yield Path(folder, "pip.conf")
    yield from (Path(sys.prefix, "pip.conf"), Path("/etc/npmrc"), home / ".npmrc")
    for name in "PIP_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig":
        if os.environ.get(name):
            yield Path(os.environ[name])
