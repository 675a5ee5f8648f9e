"""The policy entries that would lift a stop. The detector that finds it works them out, and the trail keeps them."""

import json
import shlex
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from openguardrails._util.globs import matches
from openguardrails.audit.summary import CUT
from openguardrails.contract.verdicts import MACHINE, Decision, Finding
from openguardrails.oversight.logged_actions import Record
from openguardrails.policy import Policy

_HOST_RULE, _SANDBOX_RULE = "egress-allowlist", "sandbox-egress"


class Waiver(NamedTuple):
    rule: str
    entry: Any  # of `allow`, or a host for `egress_allowlist`. None if no entry fits
    layer: str = ""  # "machine" if only the machine's policy could take it

    @property
    def keys(self) -> tuple[str, str]:
        """Where the entry goes in a policy."""
        if self.rule == _SANDBOX_RULE:
            return "sandbox", "egress_allowlist"
        return "config_rules", "egress_allowlist" if self.rule == _HOST_RULE else "allow"

    def text(self) -> str:
        return json.dumps(self.entry, ensure_ascii=False)

    def reach(self) -> str:
        """What the entry covers beyond the action, where it can't be as narrow as that."""
        if not isinstance(self.entry, dict):
            return "It covers every request to that host."
        if "command" in self.entry:
            return ""
        what = "every call of that tool" if "tool" in self.entry else "any command or tool"
        return f"Under that rule it covers {what}{' with that target' * ('target' in self.entry)}."


def recorded(records: Iterable[Record]) -> list[Waiver]:
    """One that the trail had to cut or mask is of no use."""
    found = (
        Waiver(**item) for record in records for item in record.get("waivers", ()) if isinstance(item, dict)
    )
    return [w._replace(entry=None) if CUT in w.text() or "[REDACTED:" in w.text() else w for w in found]


def of_findings(findings: Iterable[Finding]) -> list[Waiver]:
    return [Waiver(finding.rule, json.loads(finding.waiver or "null"), finding.layer) for finding in findings]


def fewest(waivers: Sequence[Waiver]) -> list[Waiver]:
    """Without those that another one covers."""
    distinct = [waiver for at, waiver in enumerate(waivers) if waiver not in waivers[:at]]
    return [waiver for waiver in distinct if not any(_is_wider(other, waiver) for other in distinct)]


def _is_wider(one: Waiver, other: Waiver) -> bool:
    return one.layer == other.layer and _covers(one.entry, other) and not _covers(other.entry, one)


def lifts(policy: Policy, rule: str, waivers: Iterable[Waiver], decision: Decision) -> bool:
    """Whether the policy covers each of these that is for the rule. For a stop that can't be judged again."""

    def is_covered(waiver: Waiver) -> bool:
        if rule == _SANDBOX_RULE:
            return waiver.entry in policy.sandbox.egress_allowlist
        machine = policy.enforced_machine
        is_fixed = machine and waiver.layer == MACHINE and rule not in machine.config_rules.user_may_tune
        rules = (machine if machine and is_fixed else policy).config_rules
        by_default = {"rules": [] if decision == "block" else [rule]}
        entries = [by_default | entry.model_dump(exclude_defaults=True) for entry in rules.allow]
        if rules.builtin_rules.get(rule) in ("allow", "off"):
            return True
        return any(_covers(entry, waiver) for entry in (*entries, *(rules.egress_allowlist or ())))

    needed = [waiver for waiver in waivers if waiver.rule == rule]
    return bool(needed) and all(map(is_covered, needed))


def _covers(entry: Any, waiver: Waiver) -> bool:
    """Whether an entry matches all that the waiver's does."""
    if not (isinstance(entry, dict) and isinstance(waiver.entry, dict)):
        return entry is not None and entry == waiver.entry
    for field in ("command", "tool", "target", "folder", "host"):
        wide, narrow = (_words(field, one.get(field, "")) for one in (entry, waiver.entry))
        if wide and not (len(wide) == len(narrow) and all(map(_fits, wide, narrow))):
            return False
    return waiver.rule in entry.get("rules", ())


def _words(field: str, value: str) -> list[str]:
    return shlex.split(value) if field == "command" else [value] * bool(value)


def _fits(pattern: str, word: str) -> bool:
    return pattern == word or ("*" not in word and ".." not in word and matches(pattern, word))
