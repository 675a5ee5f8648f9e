"""The decision point: add provenance, fan out, compose, and tighten by `guard_id`."""

from collections.abc import Iterable
from dataclasses import replace

from openguardrails.contract.errors import PolicyError, suggest
from openguardrails.contract.events import KINDS, GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.detectors import Detector
from openguardrails.effects.context import here
from openguardrails.effects.toolbox import Toolbox
from openguardrails.engine.clearing import Clearing
from openguardrails.engine.composition import Reply, compose, joined, rulings
from openguardrails.engine.correlation import correlate, inherit
from openguardrails.engine.discovery import program_specs
from openguardrails.engine.fanout import Caller, Stage, together
from openguardrails.policy import Policy, PolicySource, load_policy
from openguardrails.state import MemoryStore, Store


class Runtime:
    """Runs exactly the detectors it is given. Safe to share between threads."""

    def __init__(
        self, detectors: Iterable[Detector], policy: PolicySource = "default", *, store: Store | None = None
    ) -> None:
        self.policy = load_policy(policy)
        self.detectors = tuple(detectors)
        _check(self.detectors, self.policy)
        callers = [(d, Caller(d, self.policy.timeout_ms(d.provider) or d.timeout_ms)) for d in self.detectors]
        judge = next(
            (c for _, c in callers if self.policy.clearing and c.provider == self.policy.clearing.provider),
            None,
        )
        self._clearing = judge and self.policy.clearing and Clearing(judge, self.policy.clearing.rules)
        self._stages = {
            kind: self._plan([c for d, c in callers if kind in d.handles and c is not judge])
            for kind in KINDS
        }
        self.store = store or MemoryStore()
        self.tools = Toolbox(self.policy.tools)
        self.programs = program_specs(self.policy)

    def evaluate(self, event: GuardEvent) -> Verdict:
        """The composed verdict, never looser than an earlier one with the same `guard_id`."""
        context = event.context or here(self.tools)._replace(programs=self.programs)
        return self.decide(replace(event, provenance=inherit(self.store, event), context=context))

    def decide(self, event: GuardEvent, *, floor: Verdict | None = None, first: bool = False) -> Verdict:
        """The one path that every event takes, once it has its provenance and its context.

        The verdict is at least as strict as `floor`. `first` says that the `guard_id` was only just minted.
        """
        replies: list[Reply] = []
        for stage in self._stages[event.kind]:
            if replies and any(
                ruling.decision == "block" and ruling.rule.short_circuit
                for ruling in rulings(self.policy, replies)
            ):
                break
            replies += stage(event)
        verdict = compose(event, self.policy, replies)
        if self._clearing:
            verdict = self._clearing.review(event, verdict, replies)
        if floor and floor.stops:
            verdict = joined(floor, verdict)
        # The programs that one command starts are each judged alone, since it goes on after one is refused.
        if (first and verdict.decision == "allow") or event.surroundings.watched:
            return verdict
        return correlate(self.store, verdict)

    def _plan(self, callers: list[Caller]) -> list[Stage]:
        """Everything runs at once, except that a short-circuit rule's providers take turns."""
        turns: dict[Caller, None] = {}
        for rule in self.policy.composition.values():
            if rule.short_circuit:
                names = rule.providers or [c.provider for c in sorted(callers, key=lambda c: not c.inline)]
                turns |= {caller: None for name in names for caller in callers if caller.provider == name}
        stages = [[caller for caller in callers if caller not in turns], *([caller] for caller in turns)]
        return [together(stage) for stage in stages if stage]


def _check(detectors: tuple[Detector, ...], policy: Policy) -> None:
    names = [detector.provider for detector in detectors]
    for detector in detectors:
        if not detector.provider or names.count(detector.provider) > 1:
            raise PolicyError(f"{type(detector).__name__} needs a provider name of its own")
        if isinstance(detector.handles, str):
            raise PolicyError(f'{detector.provider}: handles must be a tuple, as in ("{detector.handles}",)')
        for kind in detector.handles:
            if kind not in KINDS:
                raise PolicyError(
                    f'{detector.provider} handles unknown kind "{kind}"; {suggest(kind, KINDS)}'
                )
    for name, place in policy.named_providers().items():
        if name not in names:
            raise PolicyError(f'{policy.origin}: {place}: unknown provider "{name}"; {suggest(name, names)}')
