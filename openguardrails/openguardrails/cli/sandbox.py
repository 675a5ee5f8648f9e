"""`ogr sandbox`."""

from typing import Any

import click

from openguardrails import load_policy


def starter_block(extends: str) -> dict[str, Any]:
    """The `sandbox` block of a new policy. A preset that sets its own boundary is not widened."""
    from openguardrails_sandbox.indexes import configured_hosts

    block = load_policy(extends).sandbox
    is_tight = "egress_allowlist" in block.model_fields_set or not block.workspace_write
    return {
        "workspace_write": block.workspace_write,
        "deny_read": [],
        "deny_write": [],
        "egress_allowlist": block.egress_allowlist if is_tight else configured_hosts(),
    }


@click.group()
def sandbox() -> None:
    """Run a program inside the policy's boundary, or compile that boundary for a backend."""
