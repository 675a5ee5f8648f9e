"""The machine's policy, which always applies and which a user's policy can only tighten.

Verdicts need no merging: each layer judges alone, and the stricter one wins (`engine/layers.py`).
This file loads the machine's layer, and joins the settings that are used outside a verdict.
"""

import os
import pwd
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from posixpath import normpath
from typing import Any
from zoneinfo import ZoneInfo

from openguardrails._util import addresses
from openguardrails._util.denials import is_exception
from openguardrails._util.globs import within
from openguardrails.contract.errors import PolicyError
from openguardrails.contract.verdicts import MACHINE, SEVERITY
from openguardrails.policy.gate import Gate
from openguardrails.policy.loader import PolicySource, load_policy, rebased
from openguardrails.policy.model import Policy
from openguardrails.policy.oversight import Limits
from openguardrails.policy.rules import CommandRule
from openguardrails.policy.sandbox import ResourceLimits, Sandbox

FILE = Path("/etc/openguardrails/policy.json")  # nothing that a user sets may move this
_HOME = re.compile(r"^(!?)(?:~|\$HOME|\$\{HOME\})(?=/|$)")


def load_machine_policy() -> Policy | None:
    """None only if there is plainly no such file. One that can't be reached or read raises PolicyError."""
    try:
        os.lstat(FILE)
    except (FileNotFoundError, NotADirectoryError):
        if os.path.exists(FILE.parent) or not os.path.islink(FILE.parent):
            return None
    except OSError:
        pass  # loading names the cause
    policy = load_policy(FILE)
    if any(str(part.get("extends")).startswith("~") for part in policy.parts):
        raise PolicyError(f'{FILE}: extends: with "~" each user would supply the file; write its whole path')
    return policy


def policy_in_force(source: PolicySource = None) -> Policy:
    """The settings that hold on this machine for a user with this policy."""
    user, machine = load_policy(source).user, load_machine_policy()
    return combine(machine, on_top_of(machine, user)) if machine else user


def on_top_of(machine: Policy, user: Policy) -> Policy:
    """The user's layer: where it extends `default`, it starts from the machine's policy.

    A machine's policy in monitor mode is only on trial, and must not switch the user's protection off.
    """
    return user if machine.mode == "monitor" else rebased(user, machine)


def pinned(machine: Policy) -> Policy:
    """The machine's policy, with a meaning that HOME and TZ can't change."""
    rules, block = machine.config_rules, machine.sandbox
    timed = list(map(_in_the_machines_zone, rules.command_rules))
    denied = {key: _also_in_the_real_home(getattr(block, key)) for key in ("deny_read", "deny_write")}
    return machine.model_copy(
        update={
            "config_rules": rules.model_copy(update={"command_rules": timed}),
            "sandbox": block.model_copy(update=denied),
        }
    )


def _in_the_machines_zone(rule: CommandRule) -> CommandRule:
    if rule.during is None or rule.during.timezone:
        return rule
    zone = ZoneInfo("UTC")
    with suppress(OSError, ValueError), open("/etc/localtime", "rb") as file:
        zone = ZoneInfo.from_file(file, "localtime")
    return rule.model_copy(update={"during": rule.during.model_copy(update={"timezone": zone})})


def _also_in_the_real_home(entries: list[str]) -> list[str]:
    try:
        home = pwd.getpwuid(os.getuid()).pw_dir.rstrip("/")
    except KeyError:
        return entries
    if home == os.path.expanduser("~").rstrip("/"):
        return entries
    forms = ([entry, _HOME.sub(lambda found: found[1] + home, entry)] for entry in entries)
    return [form for pair in forms for form in dict.fromkeys(pair)]


def combine(machine: Policy, user: Policy) -> Policy:
    """Both layers as one policy, for what isn't a verdict. A key that isn't named here has the machine's value."""
    values = {key: getattr(user, key) for key in JUDGED_IN_EACH_LAYER}
    values |= {key: join(machine, user) for key, join in JOINED.items()}
    if machine.mode == "monitor":
        values |= {key: getattr(user, key) for key in ("sandbox", "gate")}
    return machine.model_copy(update=values).made_of(machine, user)


def tuning_of(policy: Policy, rule: str, default: str) -> tuple[str, str]:
    """What a built-in rule decides under the policy in force, and the layer whose word that is."""
    machine = policy.machine

    def tuned_by(layer: Policy) -> str:
        is_idle = layer.mode != policy.mode or (machine and "ogr.effects" not in layer.active_detectors())
        return "off" if is_idle else layer.config_rules.builtin_rules.get(rule, default)

    users = tuned_by(policy.user)
    if machine is None or rule in machine.config_rules.user_may_tune:
        return users, "user"
    machines = tuned_by(machine)
    return (users, "user") if SEVERITY.get(users, 0) > SEVERITY.get(machines, 0) else (machines, MACHINE)


def _mode(machine: Policy, user: Policy) -> str:
    return "enforce" if "enforce" in (machine.mode, user.mode) else "monitor"


def _detectors(machine: Policy, user: Policy) -> dict[str, Any]:
    return user.detectors | {
        name: settings or True for name, (_, settings) in machine.active_detectors().items()
    }


def _limits(machine: Policy, user: Policy) -> Limits | None:
    """The counts are shared, so those of a layer in monitor mode don't count beside one that enforces."""
    given = [p.limits for p in (machine, user) if p.limits and p.mode == _mode(machine, user)]
    if not given:
        return None
    least = {key: _least(getattr(limits, key) for limits in given) for key in Limits.model_fields}
    delegated = _least(limits.model_calls_per_delegation or limits.model_calls_per_turn for limits in given)
    return Limits(**least | {"model_calls_per_delegation": delegated})


def _gate(machine: Policy, user: Policy) -> Gate | None:
    """With no `gate` block nothing is internal, and the user's can't change that."""
    if not (machine.gate and user.gate):
        return machine.gate
    internal = _in_both(machine.gate.internal, user.gate.internal, _name_fits)
    entities = dict.fromkeys([*machine.gate.sensitive_entities, *user.gate.sensitive_entities])
    return Gate(internal=internal, sensitive_entities=list(entities))


def _sandbox(machine: Policy, user: Policy) -> Sandbox:
    ours, theirs = pinned(machine).sandbox, user.sandbox
    given = [block.resource_limits for block in (ours, theirs) if block.resource_limits]
    least = {key: _least(getattr(limits, key) for limits in given) for key in ResourceLimits.model_fields}
    return ours.model_copy(
        update={
            "workspace_write": _in_both(ours.workspace_write, theirs.workspace_write, _folder_holds),
            "deny_read": _denied_by_either(ours.deny_read, theirs.deny_read),
            "deny_write": _denied_by_either(ours.deny_write, theirs.deny_write),
            "egress_allowlist": _hosts_in_both(ours.egress_allowlist, theirs.egress_allowlist),
            "resource_limits": ResourceLimits(**least) if given else None,
            "pass_env": _in_both(ours.pass_env, theirs.pass_env, _name_fits),
            "pass_credentials": _in_both(ours.pass_credentials, theirs.pass_credentials, str.__eq__),
            "publish_ports": ours.publish_ports and theirs.publish_ports,
            "watch_execs": ours.watch_execs or theirs.watch_execs,
        }
    )


JUDGED_IN_EACH_LAYER = ("composition", "config_rules", "tools", "programs", "clearing")
JOINED: dict[str, Callable[[Policy, Policy], object]] = {
    "mode": _mode,
    "detectors": _detectors,
    "limits": _limits,
    "gate": _gate,
    "sandbox": _sandbox,
    "notify": lambda machine, user: list(dict.fromkeys([*machine.notify, *user.notify])),
}


def _least(values: Iterable[Any]) -> Any:
    return min(filter(None, values), default=None)


def _in_both(ours: list[str], theirs: list[str], covers: Callable[[str, str], bool]) -> list[str]:
    """The entries of each allow-list that the other list plainly covers."""
    pairs = ((ours, theirs), (theirs, ours))
    kept = (entry for own, other in pairs for entry in own if any(covers(wide, entry) for wide in other))
    return list(dict.fromkeys(kept))


def _name_fits(pattern: str, name: str) -> bool:
    """Whether the glob matches all that the name does, which may be a glob too."""
    is_simple = not re.search(r"[?\[]", pattern) and not re.search(r"/|\*\*", name)  # `*` may stop at a slash
    return pattern == name or (is_simple and fnmatchcase(name, pattern))


def _folder_holds(outer: str, inner: str) -> bool:
    if ".." in inner:
        return outer == inner
    outer, inner = (normpath(entry.removesuffix("/**") or "/") for entry in (outer, inner))
    if outer == ".":
        return not inner.startswith(("/", "~", "$"))
    return within(inner, outer)


def allows_host(block: Sandbox, entry: str) -> bool:
    """Whether the block lets commands reach all that an entry for its allow-list names."""
    try:
        return addresses.allowed(*addresses.parse_entry(entry.strip().lower()), block.egress_allowlist)
    except ValueError as error:
        raise PolicyError(str(error)) from None


def _hosts_in_both(ours: list[str], theirs: list[str]) -> list[str]:
    hosts = []
    for our_name, our_port in map(addresses.parse_entry, ours):
        for their_name, their_port in map(addresses.parse_entry, theirs):
            wide, narrow = sorted((our_name, their_name), key=lambda name: (len(name), name[0] != "*"))
            ports = {our_port, their_port} - {None}
            if len(ports) < 2 and addresses.allowed(narrow, None, [wide]):
                hosts.append(f"{narrow}:{ports.pop()}" if ports else narrow)
    return list(dict.fromkeys(hosts))


def _denied_by_either(ours: list[str], theirs: list[str]) -> list[str]:
    """The last match decides, so only the user's denials that have no exception may follow the machine's list."""
    plain = max((at + 1 for at, entry in enumerate(theirs) if is_exception(entry)), default=0)
    entries = [*theirs[:plain], *ours, *theirs[plain:]]
    return list(dict.fromkeys(reversed(entries)))[::-1]
