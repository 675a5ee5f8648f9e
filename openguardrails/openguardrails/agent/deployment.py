"""What all the sessions of a guard share: the policies in force, the store and the audit trail."""

import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from openguardrails._util.lock import Lock
from openguardrails.agent import wording
from openguardrails.agent.definitions import Definitions
from openguardrails.agent.holds import Hold, Holds
from openguardrails.agent.trail import Trail
from openguardrails.agent.undo.copies import Copies
from openguardrails.agent.watch import Watch
from openguardrails.contract import environment
from openguardrails.contract.errors import AuditError, LimitError, OGRError, PolicyError
from openguardrails.contract.events import ACTIONS, GuardEvent
from openguardrails.contract.verdicts import Finding, Verdict
from openguardrails.detectors import Detector
from openguardrails.effects.places import guard_paths
from openguardrails.engine.composition import joined, own_verdict
from openguardrails.engine.discovery import activate
from openguardrails.engine.layers import Layers
from openguardrails.engine.machine_layer import MachineLayer
from openguardrails.engine.runtime import Decider, Runtime
from openguardrails.policy import Policy, PolicySource, load_policy, machine
from openguardrails.policy.oversight import secrets_in
from openguardrails.provenance import Ledger
from openguardrails.secrets import known
from openguardrails.state import MemoryStore, Store, open_store, tenant_of
from openguardrails_policies import PRESETS

log = logging.getLogger("openguardrails")


class Deployment:
    def __init__(
        self,
        policy: PolicySource,
        detectors: Iterable[Detector],
        store: Store | None,
        audit: str | os.PathLike[str] | Literal[False] | None,
        local: bool,
    ) -> None:
        self.local = local
        self.store = store or open_store()
        self.in_flight = self.store
        """For notes from a call to its result. A host that sees both in one process may keep them in memory."""
        self.ledger = Ledger(self.store)
        self.definitions = Definitions(self.store)
        self.holds = Holds(self.store, self.note, self._announce)
        self.copies, self.keeps_copies = Copies(environment.copies(), self.note), local
        self.audit = None if audit is False else Trail(Path(audit or environment.audit_log()).absolute())
        self.source, self._given = policy, tuple(detectors)
        self._is_trial = audit is False and isinstance(self.store, MemoryStore)
        self._reloading = Lock("the policy")
        self._machine: MachineLayer | None = None
        self._machine_files = Watch()
        self.machine_fault: PolicyError | None = None
        """Set while the machine's policy is broken, which blocks everything."""
        self.edit_fault: OGRError | None = None
        """Set while an edit of the user's policy is broken, and the last good one is in force."""
        self._start()
        self._export = None
        if environment.telemetry():
            from openguardrails.agent.telemetry import exporter

            self._export = exporter()

    @property
    def policy(self) -> Policy:
        return self.runtime.policy

    @property
    def runtime(self) -> Decider:
        """For the policies as they now are on disk. Raises PolicyError while the machine's is broken."""
        self.reload()
        return self.judging()

    def judging(self) -> Decider:
        """As `runtime`, with no new look at the disk."""
        if fault := self.machine_fault:
            raise PolicyError(str(fault))
        return self.last_runtime

    def reload(self) -> None:
        """Take in an edit of either policy's files."""
        if self.machine_fault or self._machine_files.has_changed():
            with self._reloading:
                self._reload_machines()
        if self._own_files.has_changed():
            with self._reloading:
                self._reload_own()

    def conclude(self, event: GuardEvent, verdict: Verdict) -> Verdict:
        """Record a decision. An action that can't be recorded needs approval."""
        monitors = self.last_runtime.policy.mode == "monitor" and not self.machine_fault
        try:
            if self.audit:
                self.audit.decision(event, verdict, monitor=monitors)
        except AuditError as error:
            log.error("OpenGuardrails: %s", error)
            unrecorded = Finding("", "require_approval" if event.kind in ACTIONS else "allow", "", str(error))
            verdict = joined(own_verdict(event, unrecorded), verdict)
        if self._export:
            self._export(event, verdict)
        if monitors and verdict.stops:
            reasons = [f"monitor mode: would have been {verdict.decision}", *verdict.reasons]
            return replace(verdict, decision="redact" if verdict.modifications else "allow", reasons=reasons)
        return verdict

    def note(self, type: str, message: str, **fields: Any) -> None:
        """Add a record that isn't a decision to the audit trail. A failure is logged."""
        try:
            if self.audit:
                self.audit.note(type, message, **fields)
        except AuditError as error:
            log.error("OpenGuardrails: %s", error)

    def _announce(self, hold: Hold) -> None:
        addresses = [address.get_secret_value() for address in self.last_runtime.policy.notify]
        if addresses and not self._is_trial:  # else nobody could release it
            from openguardrails.agent.notify.announcing import announce

            announce(hold, addresses, self.audit, tenant_of(self.store), self.note)

    def _start(self) -> None:
        is_usual = self.source is None and not environment.policy()
        files = Watch([environment.home() / "policy.json"] if is_usual else [])
        self._start_with(load_policy(self.source).user, files)

    def _start_with(self, own: Policy, files: Watch) -> None:
        """A broken policy of the user's raises. A broken one of the machine's doesn't, so holds stay within reach."""
        self._own_files, machine_files = files.also(_edited_files(own)), Watch([machine.FILE.parent])
        try:
            self._machine, self._machine_files = self._read_machines(machine_files)
        except PolicyError as error:
            self.machine_fault = _blocks_all(error)
        self._enforce(own, self._machine)

    def _read_machines(self, folder: Watch) -> tuple[MachineLayer | None, Watch]:
        """A new file changes its folder. So where there is no policy, one look at the folder is all it costs."""
        files = folder.also([machine.FILE])
        if policy := machine.load_machine_policy():
            return MachineLayer(policy, self.store, self.definitions.hints), files.also(_edited_files(policy))
        return None, files if os.path.lexists(machine.FILE.parent) else folder

    def _enforce(self, own: Policy, layer: MachineLayer | None) -> None:
        """Put these two in force. If it raises, nothing has changed."""
        runtime: Decider
        if layer:
            runtime = Layers(layer, own, self._given, self.ledger)
        else:
            detectors = [*activate(own, [detector.provider for detector in self._given]), *self._given]
            runtime = Runtime(detectors, own, store=self.store, hints_of=self.definitions.hints)
        policies = [own, *([layer.policy] if layer else [])]
        folders = [policy.audit_folder for policy in policies if policy.audit_folder]
        copies = [Path(folder, environment.account(), "audit.jsonl") for folder in folders]
        if layer and layer.policy.audit_folder and not (self.audit or self._is_trial):
            self.audit = Trail(copies[-1])
        trails = [*([str(self.audit.path)] if self.audit else []), *folders]
        self.protected = guard_paths([*_edited_files(runtime.policy), *trails]) if self.local else ()
        self.own_secrets = secrets_in(runtime.policy.notify)
        known.remember(self.own_secrets)
        self.tools, self.last_runtime = runtime.tools, runtime
        self.own_policy, self._machine = own, layer
        if self.audit:
            self.audit.stamp(policy=own.digest(), machine_policy=layer.policy.digest() if layer else "")
            self.audit.copy_to(copies)

    def _reload_machines(self) -> None:
        """While it is broken it is read for every event, since the cause may lie in any file that it names."""
        if not (self.machine_fault or self._machine_files.has_changed()):
            return
        try:
            layer, files = self._read_machines(Watch([machine.FILE.parent]))
            self._enforce(self.own_policy, layer)
        except OGRError as error:
            earlier, self.machine_fault = self.machine_fault, _blocks_all(error)
            if str(earlier) != str(self.machine_fault):
                self._note_fault(str(self.machine_fault))
            return
        self.machine_fault, self._machine_files = None, files
        self._note_reload()

    def _reload_own(self) -> None:
        if not self._own_files.has_changed():
            return
        files = self._own_files.again()
        try:
            before = self.own_policy
            if self.source is None and not os.path.exists(before.origin):
                raise PolicyError(f"{before.origin}: the file is gone")  # else the default would take over
            self._enforce(load_policy(self.source).user, self._machine)
            if self.edit_fault or self.own_policy.digest() != before.digest():
                self._note_reload()
            self.edit_fault = None
        except OGRError as error:
            self.edit_fault = error
            self._note_fault(f"the edited policy is broken, so the last good one stays in force: {error}")
        self._own_files = files.also(_edited_files(self.own_policy))

    def _note_reload(self) -> None:
        self.note("policy", f"[reload] policy={self.last_runtime.policy.origin}")

    def _note_fault(self, message: str) -> None:
        log.error("OpenGuardrails: %s", message)
        self.note("fault", message)


def _edited_files(policy: Policy) -> list[Path]:
    return [path for path in policy.files if path not in PRESETS.values()]


def _blocks_all(error: OGRError) -> PolicyError:
    return PolicyError(f"the machine's policy is broken, and its administrator must mend it: {error}")


def refusal(event: GuardEvent, error: Exception) -> Verdict:
    """The block that stands in for a judgement that couldn't be made."""
    if isinstance(error, LimitError):
        return own_verdict(event, Finding("over-limit", "block", "", str(error)))
    log.error("OpenGuardrails could not judge a %s: %s", event.kind, wording.cause(error))
    why = f"The guard can't judge this: {wording.cause(error)}"
    return own_verdict(event, Finding("guard-fault", "block", "", why, safer="Tell the user."))
