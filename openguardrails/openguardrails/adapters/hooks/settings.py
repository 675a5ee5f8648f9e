"""Where each host keeps its hooks, and the entries that the guard has there."""

import json
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from openguardrails.adapters.hooks.hosts import HOSTS
from openguardrails.adapters.hooks.hosts.base import HOOK_SECONDS
from openguardrails.adapters.hooks.hosts.claude_code import MOD_EVENT
from openguardrails.effects.places import Places

NAME = "openguardrails"
_OUR_SCRIPT = "openguardrails/adapters/hooks/run.py"
# A project's `.env` could make the hook's shell print something first, or run nothing.
_QUIET_SHELL = dict.fromkeys(["BASH_ENV", "SHELLOPTS", "LD_PRELOAD"], "")


class Layout(NamedTuple):
    home_variable: str
    user_file: str  # in the host's folder
    managed_file: str
    managed_file_on_macos: str
    options: Mapping[str, Any]  # of each hook
    command_key: str = "command"
    has_groups: bool = True  # whether an event lists groups of hooks, or hooks


LAYOUTS = {
    "claude-code": Layout(
        "CLAUDE_CONFIG_DIR",
        "settings.json",
        "/etc/claude-code/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        {"timeout": HOOK_SECONDS, "onFailure": "block"},
    ),
    "codex": Layout(
        "CODEX_HOME",
        "hooks.json",
        "/etc/codex/requirements.toml",
        "/etc/codex/requirements.toml",
        {"timeout": HOOK_SECONDS, "onFailure": "block"},
    ),
    "gemini": Layout(
        "GEMINI_CLI_HOME",
        "settings.json",
        "/etc/gemini-cli/settings.json",
        "/Library/Application Support/GeminiCli/settings.json",
        {"name": NAME, "timeout": HOOK_SECONDS * 1000, "env": _QUIET_SHELL},
    ),
    "copilot": Layout(
        "COPILOT_HOME",
        f"hooks/{NAME}.json",
        f"/etc/github-copilot/policy.d/{NAME}.json",
        f"/etc/github-copilot/policy.d/{NAME}.json",
        {"timeoutSec": HOOK_SECONDS, "env": _QUIET_SHELL},
        command_key="bash",
        has_groups=False,
    ),
}


def folder_of(host: str) -> Path:
    """The host's folder in the user's home."""
    layout = LAYOUTS[host]
    folder = Path(Places(None, protected=()).host_folder(layout.home_variable) or "")
    return folder / ".gemini" if host == "gemini" else folder


def file_of(host: str, *, managed: bool) -> Path:
    layout = LAYOUTS[host]
    if managed:
        return Path(layout.managed_file_on_macos if sys.platform == "darwin" else layout.managed_file)
    return folder_of(host) / layout.user_file


def wanted(host: str) -> dict[str, dict[str, Any]]:
    """The hook for each event."""
    layout, hooks = LAYOUTS[host], {}
    for event, kind in HOSTS[host].events.items():
        hook = {"type": "command", layout.command_key: HOSTS[host].command(event), **layout.options}
        if kind in ("start", "end"):
            hook.pop("onFailure", None)  # refusing the end of a turn would make the agent go on
        hooks[event] = hook
    hooks.pop(MOD_EVENT, None)
    return hooks


class Found(NamedTuple):
    path: tuple[str | int, ...]  # to the hook, or to its group if it is alone there
    event: str
    hook: Mapping[str, Any]
    matcher: Any = None


def ours_in(settings: Mapping[str, Any]) -> Iterator[Found]:
    """The guard's hooks in a host's settings, whichever copy of it wrote them."""
    for event, entries in (settings.get("hooks") or {}).items():
        for position, entry in enumerate(entries if isinstance(entries, list) else ()):
            path = "hooks", event, position
            if is_ours(entry):
                yield Found(path, event, entry, entry.get("matcher"))
            group = (
                entry["hooks"] if isinstance(entry, Mapping) and isinstance(entry.get("hooks"), list) else []
            )
            for number, hook in enumerate(group):
                if is_ours(hook):
                    yield Found(
                        (*path, "hooks", number) if group[1:] else path, event, hook, entry.get("matcher")
                    )


def command_of(hook: Mapping[str, Any]) -> str:
    return str(hook.get("command") or hook.get("bash"))


def is_ours(hook: object) -> bool:
    return isinstance(hook, Mapping) and _OUR_SCRIPT in command_of(hook)


def is_current(host: str, settings: Mapping[str, Any]) -> bool:
    found = [(hook.event, hook.hook) for hook in ours_in(settings) if not hook.matcher]
    return len(found) == len(list(ours_in(settings))) == len(wanted(host)) and dict(found) == wanted(host)


def mod_folder() -> Path:
    return folder_of("claude-code") / "skills" / NAME


def mod_files() -> dict[Path, str]:
    """Claude Code's mod, which masks what its hooks can't."""
    folder = mod_folder()
    code = Path(__file__).with_name("hosts").joinpath("claude_code_mod.js").read_text()
    manifest = {"name": NAME, "description": "Masks secrets in the output of a tool that failed"}
    return {
        folder / ".claude-plugin/plugin.json": json.dumps(manifest),
        folder / "hooks/hooks.json": json.dumps({"modules": ["./mod.js"]}),
        folder / "hooks/mod.js": code.replace(
            '"HOOK_COMMAND"', json.dumps(HOSTS["claude-code"].command(MOD_EVENT))
        ),
    }
