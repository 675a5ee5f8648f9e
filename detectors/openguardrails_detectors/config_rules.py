"""The policy's own rules: command rules, the egress allow-list and the sandbox's deny lists."""

import re
import shlex
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any, Self

from openguardrails import Detector, Finding, GuardEvent, Policy, Verdict, hosts, load_policy
from openguardrails.effects import Effect
from openguardrails.effects.calls import ToolCall, argv_of
from openguardrails.effects.places import Places, is_glob, matches, within
from openguardrails.models import ACTIONS
from openguardrails.policy import PolicySource
from openguardrails.policy.fields import compile_regex
from openguardrails.policy.rules import CommandRule
from openguardrails_detectors.tuning import Hit, describe

_COMMENT_LINE = re.compile(r"^[ \t]*#.*$", re.MULTILINE)


class ConfigRules(Detector):
    provider = "ogr.config_rules"
    inline = True

    def __init__(self, policy: PolicySource = None) -> None:
        policy = load_policy(policy)
        rules = policy.config_rules.command_rules
        self._regexes = [(compile_regex(rule.regex), rule) for rule in rules if rule.regex]
        self._programs = [rule for rule in rules if rule.program]
        self._egress = policy.config_rules.egress_allowlist
        self._deny_read, self._deny_write = policy.sandbox.deny_read, policy.sandbox.deny_write
        self._needs_effects = bool(
            self._programs or self._deny_read or self._deny_write or self._egress is not None
        )
        self.handles = ACTIONS if self._regexes or self._needs_effects else ()

    @classmethod
    def from_policy(cls, policy: Policy, settings: Mapping[str, Any]) -> Self:
        return cls(policy, **settings)

    def evaluate(self, ev: GuardEvent) -> Verdict:
        findings = []
        for text in _command_texts(ev) if self._regexes else ():
            data = text.encode(errors="replace")
            findings += [_finding(rule) for regex, rule in self._regexes if regex.search(data)]
        if self._needs_effects:
            places = ev.context.places if ev.context else Places(None)
            findings += [finding for effect in ev.effects for finding in self._judge(effect, places)]
        return self.verdict(ev, findings)

    def _judge(self, effect: Effect, places: Places) -> Iterator[Finding]:
        kind = effect.kind
        if kind == "exec":
            yield from (_finding(rule) for rule in self._programs if _runs(rule, effect.argv))
        elif kind == "connect" and self._egress is not None and not hosts.is_loopback(effect.target):
            if not hosts.allowed(*hosts.split(effect.detail), self._egress):
                why = describe("contacts a host that the policy doesn't list", Hit("", effect))
                yield Finding(
                    "egress-allowlist", "require_approval", "security.ssrf", why, safer="Use a listed host."
                )
        elif kind == "limit":
            yield Finding("over-limit", "block", "security.malicious_command", effect.detail, 1.0)
        elif not effect.host:
            if kind in ("read", "open") and _reaches(effect, self._deny_read, places):
                why = describe("reads a path that the policy denies", Hit("", effect))
                yield Finding(
                    "deny-read", "block", "security.secret_leak", why, 1.0, "Work without this file."
                )
            if kind in ("write", "delete", "permit") and _reaches(effect, self._deny_write, places):
                why = describe("changes a path that the policy denies", Hit("", effect))
                yield Finding(
                    "deny-write", "block", "security.sandbox_escape", why, 1.0, "Leave this path as it is."
                )


def _finding(rule: CommandRule) -> Finding:
    return Finding(rule.id, rule.decision, rule.category, rule.why or "a rule of the policy", rule.score)


def _command_texts(ev: GuardEvent) -> list[str]:
    if ev.kind == "tool_call":
        call = ToolCall.of(ev.payload, ev.context)
        return [
            *call.commands(),
            *(text for key in call.profile.code + call.profile.sql for text in call.texts(key)),
        ]
    if ev.kind != "exec":
        return []
    argv = argv_of(ev.payload)
    scripts = [_COMMENT_LINE.sub("", effect.detail) for effect in ev.effects if effect.kind == "script"]
    return [argv[2] if argv[1:2] == ["-c"] and argv[2:] else shlex.join(argv), *scripts]


def _runs(rule: CommandRule, argv: tuple[str, ...]) -> bool:
    if not fnmatchcase(argv[0], (rule.program or "").lower()):
        return False
    args = {*argv[1:], *(piece for arg in argv[1:] if arg.startswith("--") for piece in arg.split("=", 1))}
    args |= {f"-{letter}" for arg in argv[1:] if re.fullmatch("-[a-zA-Z]+", arg) for letter in arg[1:]}
    return all(any(fnmatchcase(arg, wanted) for arg in args) for wanted in rule.args)


def _reaches(effect: Effect, entries: list[str], places: Places) -> bool:
    target = effect.target
    for entry in entries:
        for denied in places.spellings(entry.removesuffix("/**")):
            if matches(denied, target, or_below=True):
                return True
            if effect.recursive and within(denied, target):
                return True
            if "**" in target and not is_glob(denied) and matches(target, denied, or_below=effect.recursive):
                return True
    return False
