"""The `sandbox` block of a new policy, for `ogr init`."""

from typing import Any

from openguardrails.policy import load_policy, policy_in_force
from openguardrails_sandbox.indexes import configured_hosts


def starter_block(extends: str) -> dict[str, Any]:
    """A preset that sets its own boundary is not widened."""
    if policy_in_force("default").enforced_machine:  # a list here could only narrow the machine's
        return {"deny_read": [], "deny_write": []}
    block = load_policy(extends).sandbox
    is_tight = (
        block.egress_allowlist != load_policy("default").sandbox.egress_allowlist or not block.workspace_write
    )
    return {
        "workspace_write": block.workspace_write,
        "deny_read": [],
        "deny_write": [],
        "egress_allowlist": block.egress_allowlist + ([] if is_tight else configured_hosts()),
    }
