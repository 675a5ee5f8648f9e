"""Apply a policy's `builtin_rules` and `allow` entries to the built-in rules."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from openguardrails import Detector, Finding, GuardEvent, Policy, PolicyError, Span, Verdict, load_policy
from openguardrails.detectors import ACTIONS, Effect, limits, suggest
from openguardrails_detectors.allowances import waives
from openguardrails_detectors.builtin_rules import RULES
from openguardrails_detectors.narrowest import waiver_for
from openguardrails_detectors.quoting import part_of


class Hit(NamedTuple):
    """A built-in rule that an event meets, before the policy has its say."""

    rule: str
    effect: Effect | None = None
    about: str = ""  # more to say of the effect, such as where its target came from
    spans: Sequence[Span] = ()
    why: str = ""  # more exact words than the rule's own
    safer: str = ""  # advice that fits better than the rule's own
    names_its_part: bool = False  # `why` already says what it is about
    tuned_as: str = ""  # the rule whose tuning and waivers also hold, unless the policy tunes this one


class BuiltinDetector(Detector):
    inline = True

    def __init__(self, policy: Policy | None = None) -> None:
        self.policy = policy or load_policy("default")
        rules = self.policy.config_rules
        named = [
            ("builtin_rules", rules.builtin_rules),
            ("user_may_tune", rules.user_may_tune),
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
        findings: list[Finding] = []
        for hit in self.hits(ev):
            if found := self.finding(ev, hit):
                is_wanted = found.stops and ev.kind in ACTIONS and len(findings) < limits.WAIVERS
                findings.append(
                    found._replace(waiver=waiver_for(ev, hit.rule, hit.effect)) if is_wanted else found
                )
        return self.verdict(ev, findings)

    def is_on(self, rule: str) -> bool:
        return self.policy.config_rules.builtin_rules.get(rule, RULES[rule].decision) not in ("allow", "off")

    def finding(self, ev: GuardEvent, hit: Hit) -> Finding | None:
        """The hit as the policy tunes it, unless the policy waives it."""
        rule, tuning = RULES[hit.rule], self.policy.config_rules
        names = (
            [hit.rule, hit.tuned_as] if hit.tuned_as and hit.rule not in tuning.builtin_rules else [hit.rule]
        )
        decision: Any = tuning.builtin_rules.get(names[-1], rule.decision)
        if not self.is_on(names[-1]) or (rule.is_a_guess and ev.surroundings.watched):
            return None
        if any(waives(entry, ev, name, decision, hit.effect) for entry in tuning.allow for name in names):
            return None
        quoted = part_of(hit.effect, ev) if hit.effect and not hit.names_its_part else ""
        part = " ".join(filter(None, [quoted, hit.about]))
        why = hit.why or rule.does
        return Finding(
            hit.rule,
            decision,
            rule.category,
            why[0].upper() + why[1:],
            rule.score,
            hit.safer or rule.safer,
            hit.spans,
            part,
        )
