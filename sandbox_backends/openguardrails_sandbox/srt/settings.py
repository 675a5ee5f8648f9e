"""Compile a boundary to srt's settings, and say how far srt honours it."""

import json
import os
import sys
from collections.abc import Iterable
from typing import Any

from openguardrails import Policy
from openguardrails._util import addresses
from openguardrails._util.denials import is_exception
from openguardrails._util.globs import is_glob, within
from openguardrails_sandbox.allowlist import is_accepted
from openguardrails_sandbox.report import Compiled, Coverage, Status, values
from openguardrails_sandbox.srt import installation
from openguardrails_sandbox.srt.boundary import Boundary, holds_anywhere
from openguardrails_sandbox.srt.entries import Entry

UNREACHABLE = "stays unreachable, as srt needs an address or a name with two labels"
_LIMITS = {
    "resource_limits.cpus": "whole cores, by an affinity that a command can undo",
    "resource_limits.memory_mb": "for each process, and not counting shared memory",
    "resource_limits.pids": "for each command, counting threads",
}


def policy_to_srt_settings(policy: Policy, cwd: str | None = None) -> dict[str, Any]:
    """Settings for `srt --settings`, with relative paths starting at `cwd`."""
    cwd = cwd or os.getcwd()
    boundary = Boundary.of(policy, cwd).protecting(installation.own_paths(cwd))
    return settings(boundary, boundary.writable, boundary.unreadable.entries, boundary.unwritable.entries)


def compile_policy(policy: Policy) -> Compiled:
    text = json.dumps(policy_to_srt_settings(policy), indent=2) + "\n"
    return Compiled({"srt-settings.json": text}, coverage(Boundary.of(policy, os.getcwd())))


def settings(
    boundary: Boundary, writable: Iterable[str], unreadable: Iterable[Entry], unwritable: Iterable[Entry]
) -> dict[str, Any]:
    # srt opens these to every command unasked.
    extras = [os.path.expanduser(path) for path in ("~/.npm/_logs", "~/.claude/debug", "/tmp/claude")]
    extras = [path for path in extras if not any(within(root, path) for root in writable)]
    ports = [port for _, port in map(addresses.parse_entry, boundary.local_hosts) if port]
    return {
        "network": {
            "allowedDomains": list(filter(is_accepted, boundary.block.egress_allowlist)),
            "deniedDomains": [],
            **({"allowLocalPorts": ports} if ports and sys.platform == "darwin" else {}),
        },
        "filesystem": {
            "denyRead": list(map(_spelled, unreadable)),
            "allowWrite": [_spelled(Entry(path)) for path in writable],
            "denyWrite": list(map(_spelled, [*unwritable, *map(Entry, filter(os.path.isdir, extras))])),
        },
        "allowPty": True,
    }


def _spelled(entry: Entry) -> str | dict[str, Any]:
    if entry.glob:
        return os.path.join(entry.path, entry.glob)
    return {"path": entry.path, "literal": True} if is_glob(entry.path) or "]" in entry.path else entry.path


def coverage(boundary: Boundary) -> list[Coverage]:
    """For commands that the plugin or `ogr sandbox run` starts on this machine."""
    return [Coverage(*pair, *_coverage(*pair, boundary)) for pair in values(boundary.block)]


def why_read_only(folder: str, boundary: Boundary) -> str:
    """Why an entry of `workspace_write` grants nothing, or an empty string."""
    if folder == "." and boundary.workspace is None:
        return "a home or system folder stays read-only; start in a project, or name a folder"
    return "stays read-only; name a folder, not a glob" if is_glob(folder.removesuffix("/**")) else ""


def _coverage(setting: str, value: str, boundary: Boundary) -> tuple[Status, str]:
    wild, linux = is_glob(value.removesuffix("/**")), sys.platform == "linux"
    match setting:
        case "workspace_write" if why := why_read_only(value, boundary):
            return "unenforced", why
        case "deny_read" | "deny_write" if is_exception(value) and linux:
            return (
                "approximate",
                "stays denied in a folder that is denied whole, and under the srt command line",
            )
        case "deny_read" | "deny_write" if is_exception(value):
            return "unenforced", "stays denied, as an exception here would also open what is always protected"
        case "deny_read" | "deny_write" if wild and linux:
            where = "in the workspace and writable folders " if holds_anywhere(value) else ""
            bare = "; the srt command line ignores it" if setting == "deny_write" else ""
            return "approximate", f"matched {where}when each command starts{bare}"
        case "deny_read" if value.rstrip("/") == "/etc":
            return "enforced", "this breaks user names and TLS certificates"
        case "egress_allowlist" if not is_accepted(value):
            return "unenforced", UNREACHABLE
        case _ if setting not in _LIMITS:
            return "enforced", ""
        case _ if not linux:
            return "unenforced", "this system has no such limit for one command"
        case "resource_limits.pids" if os.getuid() == 0:
            return "unenforced", "the kernel exempts root"
        case _:
            return "approximate", f"{_LIMITS[setting]}; the srt command line sets no limits"
