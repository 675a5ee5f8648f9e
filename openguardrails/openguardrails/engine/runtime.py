"""The decision point: add provenance, fan out, compose, and tighten by `guard_id`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from openguardrails.contract.calls import Hints
from openguardrails.contract.context import AddedSpecs
from openguardrails.contract.errors import PolicyError, suggest
from openguardrails.contract.events import KINDS, GuardEvent
from openguardrails.contract.frozen import FrozenDict
from openguardrails.contract.verdicts import Verdict
from openguardrails.detectors import Detector
from openguardrails.effects.context import here
from openguardrails.effects.toolbox import Toolbox
from openguardrails.engine.clearing import Clearing
from openguardrails.engine.composition import Reply, compose, joined, rulings
from openguardrails.engine.correlation import correlate, inherit
from openguardrails.engine.discovery import program_specs
from openguardrails.engine.fanout import Caller, Stage, together
from openguardrails.engine.second_opinion.dialogue import Dialogue
from openguardrails.engine.second_opinion.review import Judge, SecondOpinion
from openguardrails.policy import Policy, PolicySource, load_policy
from openguardrails.policy.model import INTENT
from openguardrails.state import MemoryStore, Store

HintsOf = Callable[[str], Hints | None]


class Decider(ABC):
    """What gives verdicts: one policy's `Runtime`, or the `Layers` of a machine that has a policy too."""

    policy: Policy
    detectors: tuple[Detector, ...]
    store: Store
    tools: Toolbox
    programs: AddedSpecs
    second_opinion: SecondOpinion | None

    def evaluate(self, event: GuardEvent) -> Verdict:
        """The composed verdict, never looser than an earlier one with the same `guard_id`."""
        context = event.context or here(self.tools)._replace(programs=self.programs)
        return self.decide(replace(event, provenance=inherit(self.store, event), context=context))

    def decide(
        self,
        event: GuardEvent,
        *,
        floor: Verdict | None = None,
        first: bool = False,
        dialogue: Dialogue | None = None,
    ) -> Verdict:
        """The one path that every event takes, once it has its provenance and its context.

        The verdict is at least as strict as `floor`. `first` says that the `guard_id` was only just minted.
        A second opinion is asked for only with the session's `dialogue`.
        """
        verdict = self.judge(event, floor, dialogue)
        # The programs that one command starts are each judged alone, since it goes on after one is refused.
        if (first and verdict.decision == "allow") or event.surroundings.watched:
            return verdict
        return correlate(self.store, verdict)

    def views(self, event: GuardEvent) -> tuple[GuardEvent, GuardEvent]:
        """The event as the machine's layer sees it, and as the user's does. Usually both are the event itself."""
        return event, event

    @abstractmethod
    def judge(self, event: GuardEvent, floor: Verdict | None, dialogue: Dialogue | None) -> Verdict:
        """The verdict on this event alone."""


class Runtime(Decider):
    """Runs exactly the detectors it is given. Safe to share between threads."""

    def __init__(
        self,
        detectors: Iterable[Detector],
        policy: PolicySource = "default",
        *,
        store: Store | None = None,
        hints_of: HintsOf = lambda _: None,
    ) -> None:
        self.policy = load_policy(policy)
        self.detectors = tuple(detectors)
        _check(self.detectors, self.policy)
        callers = [(d, Caller(d, self.policy.timeout_ms(d.provider) or d.timeout_ms)) for d in self.detectors]
        judge = next(
            (c for _, c in callers if self.policy.clearing and c.provider == self.policy.clearing.provider),
            None,
        )
        self.clearing = judge and self.policy.clearing and Clearing(judge, self.policy.clearing.rules)
        self._stages = {
            kind: self._plan([c for d, c in callers if kind in d.handles and c is not judge])
            for kind in KINDS
        }
        self.store = store or MemoryStore()
        self.tools = Toolbox(self.policy.tools, hints_of)
        self.programs = program_specs(self.policy)
        self.second_opinion = None
        for detector, caller in callers:
            if self.policy.asks_intent and detector.provider == INTENT and isinstance(detector, Judge):
                self.second_opinion = SecondOpinion(detector, caller, self.policy, self.store)

    def judge(self, event: GuardEvent, floor: Verdict | None, dialogue: Dialogue | None) -> Verdict:
        return self.settle(event, self.ask(event), floor, dialogue)

    def ask(self, event: GuardEvent, known: Mapping[str, Reply] = FrozenDict()) -> list[Reply]:
        """Each detector's reply. One whose reply is `known` isn't asked again."""
        replies: list[Reply] = []
        for stage in self._stages[event.kind]:
            if replies and any(
                ruling.decision == "block" and ruling.rule.short_circuit
                for ruling in rulings(self.policy, replies)
            ):
                break
            replies += stage(event, known)
        return replies

    def settle(
        self,
        event: GuardEvent,
        replies: list[Reply],
        floor: Verdict | None,
        dialogue: Dialogue | None,
        *,
        asks_models: bool = True,
    ) -> Verdict:
        """Compose the replies, and let the policy's models review the result."""
        verdict = compose(event, self.policy, replies)
        if self.clearing and asks_models:
            verdict = self.clearing.review(event, verdict, replies)
        if floor and floor.stops:
            return joined(floor, verdict)
        if dialogue and self.second_opinion and asks_models:
            return self.second_opinion.review(event, verdict, replies, dialogue)
        return verdict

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
    if policy.clearing and policy.clearing.rules and not policy.clearing.provider:
        raise PolicyError(f'{policy.origin}: clearing: "rules" needs a "provider"; add it')
    for name, place in policy.named_providers().items():
        if name not in names:
            raise PolicyError(f'{policy.origin}: {place}: unknown provider "{name}"; {suggest(name, names)}')
