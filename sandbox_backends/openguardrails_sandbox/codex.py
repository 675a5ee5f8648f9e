"""Compile the `sandbox` block to a permission profile for Codex's own sandbox."""

import glob
import json
import os
from typing import Any

from openguardrails import Policy
from openguardrails._util import addresses
from openguardrails._util.denials import is_exception
from openguardrails._util.globs import is_glob, within
from openguardrails_sandbox.coding_agents import WITHHELD, Project
from openguardrails_sandbox.report import Compiled, Coverage, Status, values
from openguardrails_sandbox.srt.entries import Entry

PROFILE = "ogr"
SETTINGS_FILE = f"{PROFILE}.config.toml"
_GLOB_DEPTH = 32


def compile_policy(policy: Policy) -> Compiled:
    project, block = Project.of(policy), policy.sandbox
    hosts = [
        addresses.parse_entry(entry)[0]
        for entry in block.egress_allowlist
        if not _opens_too_much(entry, project)
    ]
    temp = ":tmpdir" if os.environ.get("TMPDIR") else ":slash_tmp"
    tables: dict[str, dict[str, Any]] = {
        "": {"default_permissions": PROFILE},
        "features": {"network_proxy": True},  # without it, the list of hosts is ignored and all are open
        "shell_environment_policy": {"exclude": project.withheld},
        f"permissions.{PROFILE}.filesystem": {
            "glob_scan_max_depth": _GLOB_DEPTH,
            ":root": "read",
            temp: "write",
        }
        | _paths(project),
        f"permissions.{PROFILE}.network": {"enabled": bool(hosts)},
        f"permissions.{PROFILE}.network.domains": dict.fromkeys(hosts, "allow"),
    }
    report = [Coverage(*pair, *_coverage(*pair, project)) for pair in values(block)]
    folder = os.environ.get("TMPDIR") or "/tmp"
    if not any(within(folder, root) for root in project.boundary.writable):
        report.append(Coverage("workspace_write", folder, "approximate", "also writable, as the temp folder"))
    return Compiled({SETTINGS_FILE: "\n".join(map(_table, tables.items()))}, [*report, WITHHELD])


def _paths(project: Project) -> dict[str, str]:
    """Codex doesn't start if a path to keep read-only is absent, or if a rule lands in a denied folder."""
    unwritable, absent = (
        [path for path in paths if not _is_in_git_folder(path, project)]
        for paths in (project.unwritable, project.absent)
    )
    odd = filter(is_glob, unwritable)  # only a denial can name these
    denied = [*project.unreadable, *map(Entry, [*absent, *odd])]
    whole, searched = ([entry.path for entry in denied if bool(entry.glob) == wild] for wild in (False, True))
    patterns = []
    for entry in denied:
        is_searched = os.path.isdir(entry.path) and any(within(entry.path, top) for top in searched)
        if entry.glob or is_glob(entry.path):
            pattern = os.path.join(glob.escape(entry.path), entry.glob).rstrip("/")
            patterns += [pattern, f"{pattern}/**/*"]  # Codex's globs match only files
        else:
            patterns.append(f"{entry.path}/**/*" if is_searched else entry.path)
    grants = dict.fromkeys(filter(os.path.isdir, project.boundary.writable), "write") | dict.fromkeys(
        unwritable, "read"
    )
    return {
        path: access
        for path, access in grants.items()
        if not (is_glob(path) or any(within(path, folder) for folder in whole))
    } | dict.fromkeys(patterns, "deny")


def _is_in_git_folder(path: str, project: Project) -> bool:
    """Codex keeps all of that read-only by itself."""
    return any(within(path, f"{root}/.git") for root in project.boundary.writable)


def _opens_too_much(entry: str, project: Project) -> bool:
    """Codex lists hosts, and not ports. For this machine, that would open every local service."""
    return entry in project.boundary.local_hosts and addresses.parse_entry(entry)[1] is not None


def _coverage(setting: str, value: str, project: Project) -> tuple[Status, str]:
    status, why = project.coverage(setting, value)
    match setting:
        case "egress_allowlist" if _opens_too_much(value, project):
            return "unenforced", "stays unreachable, as Codex can't open one local port without the rest"
        case "egress_allowlist" if addresses.parse_entry(value)[1]:
            return "approximate", "on every port"
        case "workspace_write" if status == "enforced":
            folder = (
                project.boundary.workspace
                if value == "."
                else project.places.anchor(value.removesuffix("/**"))
            )
            if not os.path.isdir(folder or "") or is_glob(folder or ""):
                return "unenforced", "stays read-only, as it is absent or has a glob's characters in its path"
            return "approximate", "its .git stays read-only, so a commit needs Codex's approval"
        case "deny_write" if not is_exception(value) and status == "enforced":
            if os.path.realpath(project.places.anchor(value.removesuffix("/**"))) in project.absent:
                return "approximate", "it is absent now, so it will be unreadable too"
    return status, why


def _table(table: tuple[str, dict[str, Any]]) -> str:
    """JSON's strings, numbers, booleans and lists are valid TOML."""
    name, entries = table
    lines = [f"{_toml(key)} = {_toml(value)}\n" for key, value in entries.items()]
    return "".join([f"[{name}]\n" if name else "", *lines])


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
