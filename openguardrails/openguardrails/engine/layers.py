"""Judge under the machine's policy and under the user's, and keep the stricter verdict.

The machine's layer has its own detectors, composition, clearing and view of tools and programs, and nothing
of the user's reaches it. So no key of a user's policy, today's or a later one, can loosen its verdict.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from openguardrails.contract.errors import PolicyError
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import LISTED_PARTS, MACHINE, SEVERITY, Finding, Modifications, Verdict
from openguardrails.detectors import Detector
from openguardrails.engine import views
from openguardrails.engine.composition import joined, merge_changes
from openguardrails.engine.discovery import activate
from openguardrails.engine.machine_layer import MachineLayer
from openguardrails.engine.runtime import Decider, HintsOf, Runtime
from openguardrails.engine.second_opinion.dialogue import Dialogue
from openguardrails.policy import Policy
from openguardrails.policy.machine import combine, on_top_of
from openguardrails.policy.model import INTENT
from openguardrails.provenance import Ledger

MONITORED = "ogr.monitored"
"""The key, in a verdict's evidence, of what a layer in monitor mode would have stopped."""


class Layers(Decider):
    """The `given` detectors join the user's layer only."""

    def __init__(
        self, machine: MachineLayer, user: Policy, given: Sequence[Detector], ledger: Ledger
    ) -> None:
        self._tunable = frozenset(machine.policy.config_rules.user_may_tune)
        self._machine, self._user, self._shared = machine.whole, None, frozenset[str]()
        inheriting = on_top_of(machine.policy, user)
        if given or inheriting.digest() != machine.policy.digest():
            self._machine = machine.fixed
            with suppress(PolicyError):  # as when it switches off a detector that the machine's rules name
                self._user = self._users_runtime(inheriting, given, machine.hints_of)
            self._user = self._user or self._users_runtime(user, given, machine.hints_of)
        runtimes = [self._machine, *filter(None, [self._user])]
        self.policy = combine(machine.policy, self._user.policy if self._user else inheriting)
        self.store = self._machine.store
        self.detectors = tuple({d.provider: d for runtime in runtimes for d in runtime.detectors}.values())
        self.second_opinion = self._machine.second_opinion or runtimes[-1].second_opinion
        self._views = None
        if self._user and views.differ(self._machine, self._user):
            self._views = views.Views(self._machine, self._user, ledger)
        seeing = self._views or self._machine
        self.tools, self.programs = seeing.tools, seeing.programs

    def _users_runtime(self, policy: Policy, given: Sequence[Detector], hints_of: HintsOf) -> Runtime:
        """A slow detector that both layers name alike is asked once.

        So is a second opinion, whatever the user names: its answers are stored where the machine's layer looks.
        """
        wanted, machines = policy.active_detectors(), self._machine.policy.active_detectors()
        names = {detector.provider for detector in given}

        def is_shared(name: str) -> bool:
            return name == INTENT or (name not in names and wanted[name][1] == machines[name][1])

        slow = (d for d in self._machine.detectors if not d.inline and d.provider in wanted)
        shared = {d.provider: d for d in slow if is_shared(d.provider)}
        own = [*activate(policy, names | shared.keys()), *(d for d in given if d.provider not in shared)]
        runtime = Runtime([*own, *shared.values()], policy, store=self._machine.store, hints_of=hints_of)
        clearing = policy.clearing
        if clearing and clearing == self._machine.policy.clearing and clearing.provider in shared:
            runtime.clearing = self._machine.clearing
        self._shared = frozenset(shared)
        return runtime

    def judge(self, event: GuardEvent, floor: Verdict | None, dialogue: Dialogue | None) -> Verdict:
        floor = floor if floor and floor.stops else None
        dialogue = None if floor else dialogue
        seen, seen_by_user = self.views(event)
        replies = self._machine.ask(seen)
        verdict = self._enforced(
            self._machine, self._marked(self._machine.settle(seen, replies, None, dialogue))
        )
        if self._user:
            known = {reply.provider: reply for reply in replies if reply.provider in self._shared}
            answers = self._user.ask(seen_by_user, known)
            users = self._user.settle(seen_by_user, answers, None, dialogue, asks_models=not verdict.stops)
            verdict = _stricter(verdict, self._enforced(self._user, users))
            if seen.analysed or seen_by_user.analysed:
                _ = event.analysis  # a session learns only from an event that was analysed
        return joined(floor, verdict) if floor else verdict

    def views(self, event: GuardEvent) -> tuple[GuardEvent, GuardEvent]:
        return self._views.of(event) if self._views else (event, event)

    def _marked(self, verdict: Verdict) -> Verdict:
        """Say which findings no user's policy can lift."""
        if verdict.decision == "allow":
            return verdict
        findings = [f if f.rule in self._tunable else f._replace(layer=MACHINE) for f in verdict.findings]
        return _with_findings(verdict, findings)

    def _enforced(self, runtime: Runtime, verdict: Verdict) -> Verdict:
        """One layer's verdict, less its stop if only that layer is in monitor mode."""
        if not verdict.stops or runtime.policy.mode == self.policy.mode:
            return verdict
        return replace(
            verdict,
            decision="redact" if verdict.modifications else "allow",
            categories=[],
            reasons=[],
            findings=(),
            answers=[answer for answer in verdict.answers if answer.decision],
            evidence=[{MONITORED: replace(verdict, modifications=None).to_wire()}],
        )


def _with_findings(verdict: Verdict, findings: Sequence[Finding]) -> Verdict:
    verdict = replace(verdict, findings=findings)
    return replace(verdict, reasons=verdict.concerns(LISTED_PARTS))


def _stricter(machines: Verdict, users: Verdict) -> Verdict:
    """The stricter decision, with the findings, edits and taint of both."""
    said = {(answer.provider, answer.decision) for answer in machines.answers}
    extras: dict[str, Any] = {
        "answers": [*machines.answers, *(a for a in users.answers if (a.provider, a.decision) not in said)],
        "evidence": [*(item for item in users.evidence if item not in machines.evidence), *machines.evidence],
        "taint_tags": tuple(dict.fromkeys([*machines.taint_tags, *users.taint_tags])),
    }
    if users.decision == "allow":
        is_same = all(len(value) == len(getattr(machines, name)) for name, value in extras.items())
        return machines if is_same else replace(machines, **extras)
    if machines.decision == "allow":
        return replace(users, **extras)
    findings = {(f.rule, f.why, f.part): f for f in users.findings}
    for found in machines.findings:
        other = findings.get(key := (found.rule, found.why, found.part), found)
        findings[key] = other if SEVERITY[other.decision] > SEVERITY[found.decision] else found
    changes = merge_changes([users, machines])
    if changes is None and any(v.modifications or not v.stops for v in (users, machines)):
        changes = Modifications("redact")  # an edit that wasn't spelt out can't be made, so nothing passes
    both = replace(joined(users, machines), modifications=changes, **extras)
    return _with_findings(both, list(findings.values()))
