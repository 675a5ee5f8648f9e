"""Compile the `sandbox` block to an NVIDIA OpenShell policy, and the flags that go with it.

OpenShell lists what may be used and can deny nothing within that. Whatever this grants beyond the
policy is in the report.
"""

import math
import posixpath
from typing import Any

import yaml

from openguardrails import Policy, PolicyError
from openguardrails._util import addresses
from openguardrails._util.denials import is_exception
from openguardrails._util.globs import is_glob, within
from openguardrails.policy.sandbox import Sandbox
from openguardrails_sandbox.report import Compiled, Coverage, Status, values

POLICY_FILE = "openshell-policy.yaml"
# OpenShell adds these itself to a policy with any network rule. Without one, we list those not denied.
_READ_ONLY = ("/bin", "/usr", "/lib", "/proc", "/dev/urandom", "/etc", "/var/log")
_READ_WRITE = ("/tmp", "/dev/null")
_WEB_PORTS = (80, 443)
_MOST_PATHS = 256


def compile_policy(policy: Policy) -> Compiled:
    block = policy.sandbox
    endpoints = [_endpoint(entry) for entry in block.egress_allowlist if not _unreachable(entry)]
    files = _filesystem(block, networked=bool(endpoints))
    if len(files["read_only"] + files["read_write"]) > _MOST_PATHS:
        raise PolicyError(
            f"{policy.origin}: sandbox.workspace_write: OpenShell takes at most {_MOST_PATHS} paths"
        )
    document = {"version": 1, "filesystem_policy": files, "landlock": {"compatibility": "hard_requirement"}}
    if endpoints:
        rule = {"name": "egress", "endpoints": endpoints, "binaries": [{"path": "/**"}]}
        document["network_policies"] = {"egress": rule}
    report = [Coverage(*pair, *_coverage(*pair, files)) for pair in values(block)]
    named = [_folder(entry) for entry in block.workspace_write]
    if "/tmp" in files["read_write"] and not any(folder and within("/tmp", folder) for folder in named):
        report.append(
            Coverage("workspace_write", "/tmp", "approximate", "also writable, as OpenShell's temp folder")
        )
    options = " ".join([f'--policy "$(dirname "$0")/{POLICY_FILE}"', *flags(block)])
    launch = f'#!/bin/sh\nexec openshell sandbox create {options} "$@"\n'
    return Compiled(
        {POLICY_FILE: yaml.safe_dump(document, sort_keys=False), "create-sandbox.sh": launch}, report
    )


def flags(block: Sandbox) -> list[str]:
    """For `openshell sandbox create`."""
    limits, words = block.resource_limits, []
    if limits and limits.cpus:
        words += [
            "--cpu",
            f"{limits.cpus:.0f}" if limits.cpus % 1 == 0 else f"{max(1, math.floor(limits.cpus * 1000))}m",
        ]
    if limits and limits.memory_mb:
        words += ["--memory", f"{limits.memory_mb}Mi"]
    return words


def _filesystem(block: Sandbox, *, networked: bool) -> dict[str, Any]:
    def kept(paths: tuple[str, ...], denials: list[str]) -> list[str]:
        denied = list(filter(None, map(_folder, denials)))
        return [path for path in paths if networked or not any(within(path, other) for other in denied)]

    closed = [*block.deny_read, *block.deny_write]
    shut = list(filter(None, map(_folder, closed)))
    named = [folder for folder in map(_folder, block.workspace_write) if folder and folder != "/"]
    writable = [folder for folder in named if not any(within(folder, other) for other in shut)]
    return {
        "include_workdir": "." in block.workspace_write,
        "read_only": kept(_READ_ONLY, block.deny_read),
        "read_write": list(dict.fromkeys([*writable, *kept(_READ_WRITE, closed)])),
    }


def _folder(entry: str) -> str | None:
    """The absolute path that an entry names, if it is that simple."""
    entry = entry.removesuffix("/**")
    return (
        posixpath.normpath(f"/{entry.lstrip('/')}") if entry.startswith("/") and not is_glob(entry) else None
    )


def _endpoint(entry: str) -> dict[str, Any]:
    host, port = addresses.parse_entry(entry)
    # OpenShell's `*` is one label, and ours is any number.
    return {"host": host.replace("*", "**").strip("[]"), "ports": [port] if port else list(_WEB_PORTS)}


def _unreachable(entry: str) -> str:
    host = addresses.parse_entry(entry)[0]
    if addresses.is_loopback(host):
        return "OpenShell never connects to loopback"
    return "a wildcard needs two labels after it" if host.startswith("*") and host.count(".") < 2 else ""


def _coverage(setting: str, value: str, files: dict[str, Any]) -> tuple[Status, str]:
    match setting:
        case "workspace_write" if value == "." or _folder(value) in files["read_write"]:
            return "enforced", ""
        case "workspace_write":
            return (
                "unenforced",
                'not granted; name "." or an absolute folder below / that no deny list covers',
            )
        case "deny_read" | "deny_write" if is_exception(value):
            return "unenforced", "OpenShell has no exceptions, so what the other entries close stays denied"
        case "deny_read":
            return _denial(value, [*files["read_only"], *files["read_write"]], files, "readable")
        case "deny_write":
            return _denial(value, files["read_write"], files, "writable")
        case "egress_allowlist" if why := _unreachable(value):
            return "unenforced", f"stays unreachable: {why}"
        case "egress_allowlist":
            notes = (
                []
                if addresses.parse_entry(value)[1]
                else ["only ports 80 and 443; write host:port for another"]
            )
            notes += ["not where it resolves to a private address"] if value.startswith("*") else []
            return ("approximate" if notes else "enforced"), "; ".join(notes)
        case "resource_limits.pids":
            return "unenforced", "no flag sets it; set sandbox_pids_limit in the gateway's configuration"
        case _:
            return "enforced", "by a launch flag, which the VM driver ignores"


def _denial(entry: str, granted: list[str], files: dict[str, Any], access: str) -> tuple[Status, str]:
    folder = _folder(entry)
    exposed = [path for path in granted if folder is None or within(path, folder) or within(folder, path)]
    if folder is None:
        return (
            "unenforced",
            f"OpenShell has no globs or deny rules, so a match in any granted folder stays {access}",
        )
    if exposed:
        baseline = set(exposed) <= {*_READ_ONLY, *_READ_WRITE}
        cause = (
            "OpenShell needs it, and adds it itself to any policy with a host"
            if baseline
            else "it is granted whole"
        )
        return "unenforced", f"can't be honoured: {', '.join(exposed)} stays {access}, as {cause}"
    if files["include_workdir"]:
        return "approximate", "holds unless it overlaps the sandbox's working directory"
    return "enforced", "nothing there is granted"
