"""What all the sessions of a guard share: the policy in force, the store and the audit trail."""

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
from openguardrails.contract import environment
from openguardrails.contract.errors import AuditError, LimitError, OGRError, PolicyError
from openguardrails.contract.events import ACTIONS, GuardEvent
from openguardrails.contract.verdicts import Finding, Verdict
from openguardrails.detectors import Detector
from openguardrails.effects.places import guard_paths
from openguardrails.effects.toolbox import Toolbox
from openguardrails.engine.composition import joined, own_verdict
from openguardrails.engine.discovery import activate
from openguardrails.engine.runtime import Runtime
from openguardrails.policy import Policy, PolicySource, load_policy
from openguardrails.policy.oversight import secrets_in
from openguardrails.provenance import Ledger
from openguardrails.secrets import known
from openguardrails.state import Store, open_store, tenant_of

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
        self.ledger = Ledger(self.store)
        self.definitions = Definitions(self.store)
        self.holds = Holds(self.store, self.note, self._announce)
        self.copies, self.keeps_copies = Copies(environment.copies(), self.note), local
        self.audit = None if audit is False else Trail(Path(audit or environment.audit_log()).absolute())
        self._source, self._given = policy, tuple(detectors)
        self._reloading = Lock("the policy")
        self._watched = (
            [str(environment.home() / "policy.json")] if policy is None and not environment.policy() else []
        )
        self._load()
        self._export = None
        if environment.telemetry():
            from openguardrails.agent.telemetry import exporter

            self._export = exporter()

    @property
    def policy(self) -> Policy:
        return self.runtime.policy

    @property
    def runtime(self) -> Runtime:
        """The runtime for the policy as it now is on disk, or for the last good one."""
        self.reload()
        return self.last_runtime

    def reload(self) -> None:
        """Take in an edit of the policy's files."""
        if self._watched and self._stamps != list(map(_stamp, self._watched)):
            with self._reloading:
                self._reload()

    def conclude(self, event: GuardEvent, verdict: Verdict) -> Verdict:
        """Record a decision. An action that can't be recorded needs approval."""
        monitors = self.last_runtime.policy.mode == "monitor"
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
        if addresses := [address.get_secret_value() for address in self.last_runtime.policy.notify]:
            from openguardrails.agent.notify.announcing import announce

            announce(
                hold, addresses, self.audit.path if self.audit else None, tenant_of(self.store), self.note
            )

    def _load(self) -> None:
        before = {path: _stamp(path) for path in self._watched}
        policy = load_policy(self._source)
        detectors = [*activate(policy, [detector.provider for detector in self._given]), *self._given]
        runtime = Runtime(detectors, policy, store=self.store)
        own = [str(path) for path in policy.files if path.parent.parent.name != "openguardrails_policies"]
        self.own_secrets = secrets_in(policy.notify)
        known.remember(self.own_secrets)
        self.tools = Toolbox(policy.tools, self.definitions.hints)
        self.protected = guard_paths([*own, *([self.audit.path] if self.audit else [])]) if self.local else ()
        watched = list(dict.fromkeys([*self._watched, *own]))
        self._stamps = [before[path] if path in before else _stamp(path) for path in watched]
        self.last_runtime, self._watched = runtime, watched
        if self.audit:
            self.audit.stamp(policy=policy.digest())

    def _reload(self) -> None:
        stamps = [_stamp(path) for path in self._watched]
        if stamps == self._stamps:
            return
        try:
            if gone := [path for path in self.last_runtime.policy.files if not path.exists()]:
                raise PolicyError(f"{gone[0]}: the file is gone")
            self._load()
            self.note("policy", f"[reload] policy={self.last_runtime.policy.origin}")
        except OGRError as error:
            self._stamps = stamps
            message = f"the edited policy is broken, so the last good one stays in force: {error}"
            log.error("OpenGuardrails: %s", message)
            self.note("fault", message)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def refusal(event: GuardEvent, error: Exception) -> Verdict:
    """The block that stands in for a judgement that couldn't be made."""
    if isinstance(error, LimitError):
        return own_verdict(event, Finding("over-limit", "block", "", str(error)))
    log.error("OpenGuardrails could not judge a %s: %s", event.kind, wording.cause(error))
    why = f"The guard can't judge this: {wording.cause(error)}"
    return own_verdict(event, Finding("guard-fault", "block", "", why, safer="Tell the user."))
