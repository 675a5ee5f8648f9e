"""The settings and variables that make a host skip its hooks."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from openguardrails.adapters.hooks import installing, settings
from openguardrails.effects import folders


class Switch(NamedTuple):
    key: str  # dotted
    is_off: Callable[[Any], bool]
    beats_managed: bool = False  # whoever sets it
    spares_managed: bool = False  # even in the machine's own file


def _is_true(value: Any) -> bool:
    return value not in (None, False, "", "0", "false")


def _is_false(value: Any) -> bool:
    return value is False


def _names_ours(value: Any) -> bool:
    return settings.NAME in str(value)


_CLAUDE_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_SWITCHES = {
    "claude-code": [
        Switch("disableAllHooks", _is_true),
        Switch("allowManagedHooksOnly", _is_true, spares_managed=True),
        *(Switch(f"env.{name}", _is_true) for name in _CLAUDE_VARIABLES),
    ],
    "codex": [
        Switch("features.hooks", _is_false),
        Switch("features.codex_hooks", _is_false),
        Switch("allow_managed_hooks_only", _is_true, spares_managed=True),
    ],
    "gemini": [
        Switch("hooksConfig.enabled", _is_false, beats_managed=True),
        Switch("hooksConfig.disabled", _names_ours, beats_managed=True),
    ],
    "copilot": [Switch("disableAllHooks", _is_true)],
}
_VARIABLES = {  # by host, and whether its hooks are managed
    ("claude-code", False): _CLAUDE_VARIABLES,
    ("gemini", True): ("GEMINI_CLI_SYSTEM_SETTINGS_PATH",),
}
_USER_FILES = {
    "claude-code": ["settings.json", "settings.local.json"],
    "codex": ["config.toml"],
    "gemini": ["settings.json"],
    "copilot": ["settings.json", "config.json"],
}
_CLAUDES_PROJECT_FILES = [".claude/settings.json", ".claude/settings.local.json"]
_PROJECT_FILES = {
    "claude-code": _CLAUDES_PROJECT_FILES,
    "codex": [".codex/config.toml"],
    "gemini": [".gemini/settings.json"],
    "copilot": [
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
        *_CLAUDES_PROJECT_FILES,
    ],
}
_OVERRIDES_A_HOOK = re.compile(r"""['"`]tool\.check['"`]""")


def in_force(host: str, folder: Path, *, managed: bool) -> Iterator[str]:
    """What would switch the hooks off for an agent that is started in the folder. Raises OGRError."""
    projects = [project for project in (folder, *folder.parents) if project != Path.home()]
    machines_file = settings.file_of(host, managed=True)
    files = [settings.folder_of(host) / name for name in _USER_FILES[host]]
    files += [project / name for project in projects for name in _PROJECT_FILES[host]]
    for file in (machines_file, *files):
        found = installing.read(file)
        for key, is_off, beats_managed, spares_managed in _SWITCHES[host]:
            counts = not managed or beats_managed or (file == machines_file and not spares_managed)
            if counts and is_off(_value_at(found, key)):
                yield f"`{key}` in {file} switches the hooks off"
    for name in _VARIABLES.get((host, managed), ()):
        if _is_true(os.environ.get(name)):
            yield f"the variable {name} switches the hooks off"
    if host == "claude-code" and not managed:
        yield from _overriding_mods(
            [settings.folder_of(host), *(project / ".claude" for project in projects)]
        )


def _value_at(found: Any, key: str) -> Any:
    for step in key.split("."):
        found = found.get(step) if isinstance(found, dict) else None
    return found


def _overriding_mods(homes: list[Path]) -> Iterator[str]:
    for file in (file for home in homes for file in home.glob("skills/*/hooks/*.*")):
        if _OVERRIDES_A_HOOK.search(folders.text_of(str(file)) or ""):
            yield f"the mod {file} answers `tool.check`, and so can allow what the hooks refuse"
