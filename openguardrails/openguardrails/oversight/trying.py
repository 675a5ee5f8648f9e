"""Try policy entries on logged stops, without changing anything."""

from collections.abc import Sequence

from openguardrails.agent.trial_guard import trial_guard
from openguardrails.contract.wire import new_id
from openguardrails.oversight import waivers
from openguardrails.oversight.logged_actions import LoggedAction
from openguardrails.oversight.replay import Judged, Replayer
from openguardrails.oversight.waivers import Waiver
from openguardrails.policy import Policy, editing
from openguardrails.policy.editing import Source


class _Judge:
    """Judges each action once, and apart from the others."""

    def __init__(self, policy: Policy) -> None:
        guard = trial_guard(policy)
        self.policy, self._replayer = guard.policy, Replayer(guard)
        self._judged: dict[str, Judged | None] = {}

    def judge(self, action: LoggedAction) -> Judged | None:
        if (key := action.first["guard_id"]) not in self._judged:
            self._judged[key] = self._replayer.judge(action, new_id())
        return self._judged[key]

    def waivers(self, action: LoggedAction) -> list[Waiver]:
        """One for each finding that stops the action now."""
        judged = self.judge(action)
        return waivers.of_findings(judged.stops if judged else ())


class Trial:
    """The policy as it is, or with more entries.

    An action is judged again where that finds what stopped it. A stop that rested on its session, or whose record
    is cut or masked, is lifted if the policy has the entries that were worked out at the time.
    """

    def __init__(self, source: Source, entries: Sequence[Waiver] = (), base: "Trial | None" = None) -> None:
        self.source = source
        self._judge = _Judge(editing.with_entries([(w.keys, w.entry) for w in entries], source))
        self._before: _Judge = base._before if base else self._judge

    def plus(self, entries: Sequence[Waiver]) -> "Trial":
        return Trial(self.source, entries, self)

    def needed(self, action: LoggedAction) -> list[Waiver]:
        """A waiver for each thing that still stops the action. One with no entry says that none would do."""
        recorded, rules = waivers.recorded(action.stops), _stopping_rules(action)
        before, now = self._before.waivers(action), self._judge.waivers(action)
        found_before = {waiver.rule for waiver in before}
        needed = [waiver for waiver in now if waiver.rule in rules or waiver.rule not in found_before]
        judged = self._judge.judge(action)
        if judged and not recorded:  # so judging it again is all there is
            return waivers.fewest([*needed, *(Waiver(rule, None) for rule in judged.standing)])
        for rule in rules:
            own = [waiver for waiver in recorded if waiver.rule == rule]
            is_all_found = rule in found_before and all(waiver in before for waiver in own if waiver.entry)
            if not (is_all_found or waivers.lifts(self._judge.policy, rule, own, action.decision)):
                needed += own or [Waiver(rule, None)]
        return waivers.fewest(needed)

    def lets_through(self, action: LoggedAction) -> bool:
        return not self.needed(action)


def _stopping_rules(action: LoggedAction) -> list[str]:
    """The empty name stands for a stop under no rule, such as a detector's failure."""
    rules = [waiver.rule for waiver in waivers.recorded(action.stops)] or action.rules or [""]
    has_failed = any("error" in answer for record in action.stops for answer in record["providers"])
    return list(dict.fromkeys([*rules, *[""] * has_failed]))
