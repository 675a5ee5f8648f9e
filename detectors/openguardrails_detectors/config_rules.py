"""The policy's own rules: command rules, the egress allow-list and the sandbox's deny lists."""

import re
import shlex
from collections.abc import Iterator, Mapping
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, Self

from openguardrails import Detector, Finding, GuardEvent, Policy, Verdict, load_policy
from openguardrails.detectors import (
    ACTIONS,
    CommandRule,
    Effect,
    PolicySource,
    addresses,
    argv_of,
    compile_regex,
    program_name,
)
from openguardrails_detectors.denied_paths import DeniedPaths
from openguardrails_detectors.narrowest import host_entry
from openguardrails_detectors.quoting import part_of
from openguardrails_detectors.tool_rules import ToolRules

_COMMENT_LINE = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
_UNLISTED_HOST = Finding(
    "egress-allowlist",
    "require_approval",
    "security.ssrf",
    "Contacts a host that the policy doesn't list",
    safer="Use a listed host.",
)


class ConfigRules(Detector):
    provider = "ogr.config_rules"
    inline = True

    def __init__(self, policy: PolicySource = None) -> None:
        policy = load_policy(policy)
        rules = policy.config_rules.command_rules
        self._regexes = [(compile_regex(rule.regex), rule) for rule in rules if rule.regex]
        self._by_effect = [rule for rule in rules if not rule.regex]
        self._egress = policy.config_rules.egress_allowlist
        self._deny_read, self._deny_write = policy.sandbox.deny_read, policy.sandbox.deny_write
        self._needs_effects = bool(
            self._by_effect or self._deny_read or self._deny_write or self._egress is not None
        )
        self._tools = ToolRules(policy) if policy.tools or policy.gate else None
        self.handles = ACTIONS if self._regexes or self._needs_effects or self._tools else ()

    @classmethod
    def from_policy(cls, policy: Policy, settings: Mapping[str, Any]) -> Self:
        return cls(policy, **settings)

    def evaluate(self, ev: GuardEvent) -> Verdict:
        matched, findings = [], []
        for text in _command_texts(ev) if self._regexes else ():
            data = text.encode(errors="replace")
            for regex, rule in self._regexes:
                if regex.search(data):
                    matched.append(rule)
        if self._needs_effects:
            matched += [
                rule for rule in self._by_effect if any(_meets(rule, effect) for effect in ev.effects)
            ]
            findings += [finding for effect in ev.effects for finding in self._judge(effect, ev)]
            if self._deny_read or self._deny_write:
                findings += DeniedPaths(ev, self._deny_read, self._deny_write).findings()
        if matched:
            findings += [_finding(rule) for rule in matched if _in_force(rule, ev)]
        if self._tools and ev.kind == "tool_call":
            findings += self._tools.findings(ev)
        return self.verdict(ev, findings)

    def _judge(self, effect: Effect, ev: GuardEvent) -> Iterator[Finding]:
        kind = effect.kind
        if kind == "connect" and self._egress is not None and not addresses.is_loopback(effect.target):
            if not addresses.allowed(*addresses.split(effect.address), self._egress):
                yield _UNLISTED_HOST._replace(part=part_of(effect, ev), waiver=host_entry(effect))
        elif kind == "limit":
            yield Finding("over-limit", "block", "security.malicious_command", effect.why, 1.0)


def _finding(rule: CommandRule) -> Finding:
    return Finding(
        rule.id, rule.decision, rule.category, rule.why or "Breaks a rule of the policy", rule.score
    )


def _command_texts(ev: GuardEvent) -> list[str]:
    if ev.kind == "tool_call":
        call = ev.call
        return call.commands() + call.texts(*call.profile.code, *call.profile.sql)
    if ev.kind != "exec":
        return []
    argv = argv_of(ev.payload)
    scripts = [_COMMENT_LINE.sub("", effect.text) for effect in ev.effects if effect.kind == "script"]
    return [argv[2] if argv[1:2] == ["-c"] and argv[2:] else shlex.join(argv), *scripts]


def _in_force(rule: CommandRule, ev: GuardEvent) -> bool:
    agent = "subagent" if ev.subject.get("agent_type") == "subagent" else "main"
    return rule.agent in ("any", agent) and (
        not rule.during or rule.during.holds(datetime.fromisoformat(ev.timestamp))
    )


def _meets(rule: CommandRule, effect: Effect) -> bool:
    if rule.sql:
        return effect.kind == "query" and bool(
            compile_regex(f"(?i){rule.sql}").match(effect.statement.encode())
        )
    if rule.program:
        return effect.kind == "exec" and _runs(rule, effect.argv)
    return effect.kind in rule.effects


def _runs(rule: CommandRule, argv: tuple[str, ...]) -> bool:
    if not fnmatchcase(argv[0], program_name(rule.program or "")):
        return False
    args = {*argv[1:], *(piece for arg in argv[1:] if arg.startswith("--") for piece in arg.split("=", 1))}
    args |= {f"-{letter}" for arg in argv[1:] if re.fullmatch("-[a-zA-Z]+", arg) for letter in arg[1:]}
    return all(any(fnmatchcase(arg, wanted) for arg in args) for wanted in rule.args)
