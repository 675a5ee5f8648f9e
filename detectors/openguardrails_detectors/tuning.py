"""Apply a policy's `builtin_rules` and `allow` entries to the built-in rules."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self

from openguardrails import (
    Detector,
    Finding,
    GuardEvent,
    Policy,
    PolicyError,
    Span,
    Verdict,
    load_policy,
    secrets,
)
from openguardrails.effects import UNKNOWN_PART, Effect
from openguardrails.effects.places import matches
from openguardrails.errors import suggest
from openguardrails.policy.rules import Allowance
from openguardrails_detectors.builtin_rules import RULES

_QUOTED_CHARS = 160


class Hit(NamedTuple):
    """A built-in rule that an event meets, before the policy has its say."""

    rule: str
    effect: Effect | None = None
    about: str = ""
    spans: Sequence[Span] = ()


def quote(text: str) -> str:
    """Agent text for a message: masked, short, and on one line."""
    text = secrets.mask(text[: 16 * _QUOTED_CHARS])
    return repr(text if len(text) <= _QUOTED_CHARS else text[:_QUOTED_CHARS] + "…")


class BuiltinDetector(Detector):
    inline = True

    def __init__(self, policy: Policy | None = None) -> None:
        self.policy = policy or load_policy("default")
        rules = self.policy.config_rules
        named = [
            ("builtin_rules", rules.builtin_rules),
            *((f"allow[{i}].rules", a.rules) for i, a in enumerate(rules.allow)),
        ]
        for place, names in named:
            for name in names:
                if name not in RULES:
                    raise PolicyError(f'config_rules.{place}: unknown rule "{name}"; {suggest(name, RULES)}')

    @classmethod
    def from_policy(cls, policy: Policy, settings: Mapping[str, Any]) -> Self:
        return cls(policy, **settings)

    def hits(self, ev: GuardEvent) -> Iterable[Hit]:
        raise NotImplementedError

    def evaluate(self, ev: GuardEvent) -> Verdict:
        return self.verdict(ev, [found for hit in self.hits(ev) if (found := self.finding(ev, hit))])

    def is_on(self, rule: str) -> bool:
        return self.policy.config_rules.builtin_rules.get(rule, RULES[rule].decision) not in ("allow", "off")

    def finding(self, ev: GuardEvent, hit: Hit) -> Finding | None:
        """The hit as the policy tunes it, unless the policy waives it."""
        rule, tuning = RULES[hit.rule], self.policy.config_rules
        decision: Any = tuning.builtin_rules.get(hit.rule, rule.decision)
        if not self.is_on(hit.rule) or any(_waives(entry, ev, hit, decision) for entry in tuning.allow):
            return None
        return Finding(
            hit.rule, decision, rule.category, describe(rule.does, hit), rule.score, rule.safer, hit.spans
        )


def describe(does: str, hit: Hit) -> str:
    effect = hit.effect
    if effect is None:
        return f"{does} ({hit.about})" if hit.about else does
    if effect.kind == "act" and effect.detail == "credential":  # the target is the new password
        effect = effect._replace(target="")
    notes = [
        quote(effect.target or " ".join(effect.argv)) if effect.target or effect.argv else "",
        hit.about or (effect.detail if effect.detail.startswith(("it ", "the ", "a ")) else ""),
        f"on {quote(effect.host)}" if effect.host else "",
        f"in {quote(effect.script)}" if effect.script else "",
    ]
    return f"{does} ({', '.join(filter(None, notes))})"


def _waives(entry: Allowance, ev: GuardEvent, hit: Hit, decision: str) -> bool:
    if hit.rule not in entry.rules and (entry.rules or decision == "block"):
        return False
    effect = hit.effect or Effect("exec")
    if entry.tool and not fnmatchcase(str(ev.payload.get("name", "")), entry.tool):
        return False
    if entry.target:
        pattern = ev.places.anchor(entry.target) if effect.place else entry.target
        if (
            UNKNOWN_PART in effect.target
            or "/../" in effect.target
            or not matches(pattern, effect.target, or_below=bool(effect.place))
        ):
            return False
    if entry.command:
        words = shlex.split(entry.command)
        literal = all(UNKNOWN_PART not in word and ".." not in word.split("/") for word in effect.argv)
        return literal and len(words) == len(effect.argv) and all(map(fnmatchcase, effect.argv, words))
    return True
