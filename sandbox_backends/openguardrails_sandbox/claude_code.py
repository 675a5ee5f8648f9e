"""Compile the `sandbox` block to the settings of Claude Code's own sandbox, which is built on srt."""

import json
import os

from openguardrails import Policy
from openguardrails._util.globs import within
from openguardrails_sandbox.allowlist import is_accepted
from openguardrails_sandbox.coding_agents import WITHHELD, Project
from openguardrails_sandbox.report import Compiled, Coverage, Status, values
from openguardrails_sandbox.srt.settings import UNREACHABLE

SETTINGS_FILE = "claude-settings.json"


def compile_policy(policy: Policy) -> Compiled:
    project, block = Project.of(policy), policy.sandbox
    boundary, start = project.boundary, os.path.realpath(os.getcwd())
    report = [Coverage(*pair, *_coverage(*pair, project)) for pair in values(block)]
    unwritable = [*project.unwritable, *project.absent]
    # Claude Code makes the folder that it starts in writable, and a denial outranks a grant.
    if not any(within(start, root) for root in boundary.writable):
        if any(within(root, start) for root in boundary.writable):
            why = "also writable, as Claude Code's working folder"
            report.append(Coverage("workspace_write", start, "approximate", why))
        else:
            unwritable.append(start)
    passed = map(project.places.anchor, block.pass_credentials)
    sandbox = {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "autoAllowBashIfSandboxed": False,  # its default would end the prompts that the user has now
        "filesystem": {
            "allowWrite": list(boundary.writable),
            "denyWrite": unwritable,
            "denyRead": [os.path.join(*entry).rstrip("/") or "/" for entry in project.unreadable],
            "allowRead": [path for path in passed if _may_reopen(path, project)],
        },
        "network": {
            "allowedDomains": list(filter(is_accepted, block.egress_allowlist)),
            "strictAllowlist": True,
        },
        "credentials": {"envVars": [{"name": name, "mode": "deny"} for name in project.withheld]},
    }
    return Compiled({SETTINGS_FILE: json.dumps({"sandbox": sandbox}, indent=2) + "\n"}, [*report, WITHHELD])


def _may_reopen(store: str, project: Project) -> bool:
    """Claude Code hides some stores by itself. Its grant to read one would outrank our denials too."""
    is_near = any(
        within(entry.path, store) or (within(store, entry.path) and not entry.glob)
        for entry in project.unreadable
    )
    return not (is_near or project.boundary.unreadable.deny_list.covers(store))


def _coverage(setting: str, value: str, project: Project) -> tuple[Status, str]:
    if setting == "egress_allowlist" and not is_accepted(value):
        return "unenforced", UNREACHABLE
    if setting == "egress_allowlist" and value in project.boundary.local_hosts:
        return "approximate", "only through the proxy, and not over plain TCP"
    return project.coverage(setting, value)
