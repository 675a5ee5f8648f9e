"""The machine's policy, ready to judge."""

import inspect
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.detectors import Detector
from openguardrails.engine.discovery import activate
from openguardrails.engine.runtime import HintsOf, Runtime
from openguardrails.policy import Policy
from openguardrails.policy.machine import pinned
from openguardrails.state import Store


class MachineLayer:
    """`whole` judges for a user who adds nothing. `fixed` leaves out the rules that are the user's to tune.

    Raises PolicyError if the detectors can't be built.
    """

    def __init__(self, policy: Policy, store: Store, hints_of: HintsOf) -> None:
        self.policy, self.hints_of = policy, hints_of
        exact, rules = pinned(policy), policy.config_rules
        detectors = activate(exact)
        self.whole = self.fixed = Runtime(detectors, exact, store=store, hints_of=hints_of)
        if rules.user_may_tune:
            # The detectors keep the whole policy, since other rules build on these: an ordered delete stays a block.
            detectors = [_Without(rules.user_may_tune, d) if _is_plain(d) else d for d in detectors]
            tuning = {"builtin_rules": rules.builtin_rules | dict.fromkeys(rules.user_may_tune, "off")}
            rest = exact.model_copy(update={"config_rules": exact.config_rules.model_copy(update=tuning)})
            self.fixed = Runtime(detectors, rest, store=store, hints_of=hints_of)


def _is_plain(detector: Detector) -> bool:
    return detector.inline and not inspect.iscoroutinefunction(detector.evaluate)


class _Without(Detector):
    """A detector, less its findings under some rules."""

    inline = True

    def __init__(self, rules: Collection[str], detector: Detector) -> None:
        self.provider, self.handles = detector.provider, detector.handles
        self._rules, self._detector = frozenset(rules), detector

    def evaluate(self, ev: GuardEvent) -> Any:
        verdict = self._detector.evaluate(ev)
        if not isinstance(verdict, Verdict) or self._rules.isdisjoint(verdict.rules):
            return verdict
        rest = [finding for finding in verdict.findings if finding.rule not in self._rules]
        return replace(self.verdict(ev, rest), taint_tags=verdict.taint_tags)
