"""Which layer decides each setting on which the machine's policy and the user's differ."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from openguardrails.contract.verdicts import MACHINE
from openguardrails.policy import Policy
from openguardrails.policy.machine import JUDGED_IN_EACH_LAYER, tuning_of

_ABOUT_THE_FILE = ("$schema", "version", "extends")
_USED_FROM_BOTH = ("audit_folder",)


class Setting(NamedTuple):
    name: str
    layer: str  # "machine", "user", or "both" if the stricter parts of each hold
    value: Any  # the one in force
    note: str = ""


def disputed_settings(policy: Policy, defaults: Mapping[str, str]) -> list[Setting]:
    """`policy` is the one in force, and `defaults` has each built-in rule's own decision."""
    if policy.machine is None:
        return []
    return [*_rules(policy, policy.machine, defaults), *_values(policy, policy.machine)]


def _rules(policy: Policy, machine: Policy, defaults: Mapping[str, str]) -> Iterator[Setting]:
    ours, theirs = machine.config_rules, policy.user.config_rules
    for rule, default in defaults.items():
        if ours.builtin_rules.get(rule, default) != theirs.builtin_rules.get(rule, default):
            decision, layer = tuning_of(policy, rule, default)
            yield Setting(f"config_rules.builtin_rules.{rule}", layer, decision)
    tunable = set(ours.user_may_tune)
    for entry in theirs.allow if policy.enforced_machine else ():
        if entry not in ours.allow:
            waived = sorted(tunable.intersection(entry.rules or tunable))
            layer = MACHINE if not waived else "user" if set(waived) == set(entry.rules) else "both"
            note = f"of the machine's rules it waives {', '.join(waived) or 'none'}"
            yield Setting("config_rules.allow", layer, entry.model_dump(exclude_defaults=True), note)


def _values(policy: Policy, machine: Policy) -> Iterator[Setting]:
    in_force, ours, theirs = map(_settings, (policy, machine, policy.user))
    for name in dict.fromkeys([*ours, *theirs]):
        if ours.get(name) == theirs.get(name):
            continue
        if name in _USED_FROM_BOTH:
            yield Setting(name, "both", [value for value in (ours.get(name), theirs.get(name)) if value])
        elif name.partition(".")[0] in JUDGED_IN_EACH_LAYER:
            values = {MACHINE: ours.get(name), "user": theirs.get(name)}
            yield Setting(
                name, "both", values, "each layer judges with its own, and the stricter verdict wins"
            )
        else:
            value = in_force.get(name)
            layer = MACHINE if value == ours.get(name) else "user" if value == theirs.get(name) else "both"
            yield Setting(name, layer, value)


def _settings(policy: Policy) -> dict[str, Any]:
    """By their dotted names, two levels deep. The built-in rules and their waivers are left to `_rules`."""
    data = {key: value for key, value in policy.to_json().items() if key not in _ABOUT_THE_FILE}
    data["detectors"] = {name: settings or True for name, (_, settings) in policy.active_detectors().items()}
    for key in ("builtin_rules", "allow", "user_may_tune"):
        del data["config_rules"][key]
    blocks = {key: value for key, value in data.items() if isinstance(value, dict)}
    nested = {f"{key}.{name}": value for key, block in blocks.items() for name, value in block.items()}
    return {key: value for key, value in data.items() if key not in blocks} | nested
