"""The package indexes in the user's own pip and npm configuration, and in pip itself."""

import os
import re
import sys
import sysconfig
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from openguardrails._util import addresses

_VARIABLE = re.compile(r"(?:pip|uv)_(?:extra_)?index_url|uv_default_index|npm_config_registry", re.IGNORECASE)
_SETTING = re.compile(  # a value may go on over indented lines
    r"^[ \t]*(?:(?:extra[-_])?index[-_]url|(?:@[\w.-]+:)?registry)[ \t]*[=:](.*(?:\n[ \t]+[^\s#;].*)*)",
    re.MULTILINE,
)
_PIPS_INDEXES = "pip/_internal/models/index.py"
_PIPS_INDEX = re.compile(r'PackageIndex\(\s*"https://([\w.-]+)/",\s*file_storage_domain="([\w.-]+)"')


def needed_with(entry: str) -> list[str]:
    """An allow-list entry, and with a public Python index the host that it keeps its files on."""
    return next((list(pair) for pair in _pips_own() if entry in pair), [entry])


@cache
def _pips_own() -> list[tuple[str, str]]:
    """From the pip that is installed, or the one that Python brings for new environments."""
    source = ""
    with suppress(OSError):
        source += Path(sysconfig.get_path("purelib"), _PIPS_INDEXES).read_text()
    for wheel in Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl"):
        with suppress(OSError, KeyError), zipfile.ZipFile(wheel) as files:
            source += files.read(_PIPS_INDEXES).decode()
    return _PIPS_INDEX.findall(source)


def configured_hosts() -> list[str]:
    """Each index as an allow-list entry, with no user name or password."""
    values = [value for name, value in os.environ.items() if _VARIABLE.fullmatch(name)]
    for path in _files():
        with suppress(OSError):
            values += _SETTING.findall(path.read_text(errors="replace"))
    entries = []
    for url in re.findall(r"https?://[^\s\"']+", " ".join(values)):
        host, port = addresses.split(url)
        entries.append(addresses.entry_for(host, None if port in (80, 443) else port))
    return sorted(set(entries) - {""})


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
