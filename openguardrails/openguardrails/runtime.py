"""The decision point: add provenance, fan out, compose, and tighten by `guard_id`."""

import json
import threading
from collections.abc import Iterable
from dataclasses import replace

from openguardrails import limits
from openguardrails.composition import Answer, compose, rulings, tighten
from openguardrails.context import Context
from openguardrails.detectors import Detector
from openguardrails.effects.toolbox import Toolbox
from openguardrails.errors import PolicyError, suggest
from openguardrails.fanout import Caller, Stage, together
from openguardrails.models import KINDS, GuardEvent, Provenance, Verdict
from openguardrails.oversight.clearing import Clearing
from openguardrails.policy import Policy, PolicySource, load_policy
from openguardrails.recent import Recent
from openguardrails.state import MemoryStore, Store

_MERGED_PROVENANCE = 64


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
        self._store = store or MemoryStore()
        self._tools = Toolbox(self.policy.tools)
        self._seen: Recent[str, list[Provenance]] = Recent(limits.REMEMBERED_EVENTS)
        self._forgot_untrusted = False
        self._lock = threading.Lock()

    def evaluate(self, event: GuardEvent) -> Verdict:
        """The composed verdict, never looser than an earlier one with the same `guard_id`."""
        provenance = self._inherit(event)
        context = event.context or Context.here()._replace(tools=self._tools)
        if provenance != event.provenance or context is not event.context:
            event = replace(event, provenance=provenance, context=context)
        return self.correlate(self.judge(event))

    def judge(self, event: GuardEvent) -> Verdict:
        """The composed verdict on this event alone."""
        answers: list[Answer] = []
        for stage in self._stages[event.kind]:
            if answers and any(
                ruling.decision == "block" and ruling.rule.short_circuit
                for ruling in rulings(self.policy, answers)
            ):
                break
            answers += stage(event)
        verdict = compose(event, self.policy, answers)
        return self._clearing.review(event, verdict, answers) if self._clearing else verdict

    def correlate(self, verdict: Verdict, *, first: bool = False) -> Verdict:
        """Tighten by what was decided before. `first` says that the `guard_id` was only just minted."""
        if first and verdict.decision == "allow":
            return verdict
        key = f"action:{verdict.guard_id}"
        tightened = verdict

        def merge(stored: bytes | None) -> bytes:
            nonlocal tightened
            tightened = tighten(Verdict.from_wire(json.loads(stored)), verdict) if stored else verdict
            return json.dumps(replace(tightened, modifications=None).to_wire(), default=str).encode()

        if verdict.decision != "allow":
            self._store.update(key, merge, limits.CORRELATION_SECONDS)
        elif stored := self._store.get(key):
            merge(stored)
        return tightened

    def _plan(self, callers: list[Caller]) -> list[Stage]:
        """Everything runs at once, except that a short-circuit rule's providers take turns."""
        turns: dict[Caller, None] = {}
        for rule in self.policy.composition.values():
            if rule.short_circuit:
                names = rule.providers or [c.provider for c in sorted(callers, key=lambda c: not c.inline)]
                turns |= {caller: None for name in names for caller in callers if caller.provider == name}
        stages = [[caller for caller in callers if caller not in turns], *([caller] for caller in turns)]
        return [together(stage) for stage in stages if stage]

    def _inherit(self, event: GuardEvent) -> list[Provenance]:
        """The union of the event's provenance, its action's and that of its `context_refs`."""
        action = f"action:{event.guard_id}"
        with self._lock:
            merged = [*event.provenance, *self._seen.get(action, ())]
            for ref in event.context_refs:
                known = self._seen.get(ref)
                trust = "untrusted" if self._forgot_untrusted else "unverified"
                merged += [Provenance("retrieved", trust, ref)] if known is None else known  # type: ignore[arg-type]
            merged = list(dict.fromkeys(merged))
            if len(merged) > _MERGED_PROVENANCE:  # drop the refs, keep every label
                merged = list(dict.fromkeys(replace(entry, ref=None) for entry in merged))
            for key in (event.event_id, action) if merged else (event.event_id,):
                forgotten = self._seen.put(key, merged) or ()
                self._forgot_untrusted |= any(entry.trust == "untrusted" for entry in forgotten)
        return merged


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
