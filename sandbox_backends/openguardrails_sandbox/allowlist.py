"""The sandbox's list of allowed hosts: what may go on it, and adding to it in the user's policy."""

import ipaddress
import os
from collections.abc import Sequence

from openguardrails import OGRError, Policy, PolicyError
from openguardrails._util import addresses
from openguardrails.contract import environment
from openguardrails.policy import PolicySource, policy_in_force
from openguardrails.policy.editing import add_entry, preview
from openguardrails.policy.machine import allows_host

RULE = "sandbox-egress"
_KEYS = "sandbox", "egress_allowlist"


def is_accepted(entry: str) -> bool:
    """Whether srt takes the entry."""
    host = addresses.parse_entry(entry)[0]
    if not host.startswith("["):
        return host == "localhost" or "." in host.removeprefix("*.")
    try:
        ipaddress.IPv6Address(host[1:-1])
    except ValueError:
        return False
    return True


def machines_objection(policy: Policy, entries: Sequence[str]) -> str:
    """No user's answer or edit opens a host that the machine's policy leaves out."""
    machine = policy.enforced_machine
    if machine and (beyond := [entry for entry in entries if not allows_host(machine.sandbox, entry)]):
        return f"{machine.origin} doesn't list {', '.join(beyond)}"
    return ""


def add_hosts(entries: Sequence[str], source: PolicySource = None) -> list[str]:
    """Returns what to tell the person. Raises OGRError, with nothing added, for a bad host or a preset."""
    environment.require_person()
    if not (source is None or isinstance(source, str | os.PathLike)):
        raise PolicyError("this policy has no file to add a host to")
    wanted = list(dict.fromkeys(entry.strip().lower() for entry in entries))
    policy = policy_in_force(source)
    missing = [entry for entry in wanted if not allows_host(policy.sandbox, entry)]  # raises for a bad one
    if objection := machines_objection(policy, wanted):
        raise OGRError(f"{objection}; ask its administrator")
    if policy.enforced_machine and not missing:
        return [f"Already allowed by {policy.enforced_machine.origin}"]
    for entry in wanted:
        if not (planned := preview(_KEYS, entry, source)).is_in_use:
            preset = planned.path.stem.removeprefix("my-")
            raise PolicyError(
                f"the {preset} preset can't be edited; run `ogr init --extends {preset}` for a file"
            )
    additions = {entry: add_entry(_KEYS, entry, source) for entry in wanted}
    new, last = [entry for entry in wanted if additions[entry].is_new], additions[wanted[-1]]
    lines = [f"Added {', '.join(new)} to {last.path}" if new else f"Already allowed by {last.path}"]
    judged = last.policy.config_rules.egress_allowlist
    for entry in new:
        if not is_accepted(entry):
            lines.append(f"{entry} stays unreachable under srt, which needs an address or a name with a dot")
        if judged is not None and not addresses.allowed(*addresses.parse_entry(entry), judged):
            lines.append(f"{entry} still needs approval, as config_rules.egress_allowlist doesn't list it")
    return lines
