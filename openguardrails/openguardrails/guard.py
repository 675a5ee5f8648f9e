"""The host-neutral front: one policy, its detectors, shared state and the audit trail."""

import logging
import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from openguardrails import environment, limits
from openguardrails.audit import AuditLog
from openguardrails.composition import refusal
from openguardrails.detectors import Detector
from openguardrails.discovery import activate
from openguardrails.effects.places import guard_paths
from openguardrails.effects.toolbox import Toolbox
from openguardrails.errors import AuditError, LimitError, OGRError, PolicyError
from openguardrails.models import ACTIONS, GuardEvent, Verdict, strictest
from openguardrails.oversight.holds import Holds
from openguardrails.policy import Policy, PolicySource, load_policy
from openguardrails.provenance import Ledger
from openguardrails.recent import Recent
from openguardrails.runtime import Runtime
from openguardrails.session import Session
from openguardrails.state import Store, open_store

log = logging.getLogger("openguardrails")


class Guard:
    """Judges what an agent does. Safe to share between threads, and it never prompts.

    `policy` is a preset's name, a path or a dict; a broken one raises PolicyError. `detectors` run
    beside those that the policy switches on. With `local` false, paths are on another machine and
    this one's disk is never consulted.
    """

    def __init__(
        self,
        policy: PolicySource = None,
        detectors: Iterable[Detector] = (),
        *,
        store: Store | None = None,
        audit: str | os.PathLike[str] | Literal[False] | None = None,
        local: bool = True,
    ) -> None:
        self.local = local
        self.store = store or open_store()
        self.ledger = Ledger(self.store)
        self.holds = Holds(self.store, self.note)
        self.audit = None if audit is False else AuditLog(Path(audit or environment.audit_log()).absolute())
        self.tools = Toolbox()
        self._source, self._given = policy, tuple(detectors)
        self._sessions: Recent[str, Session] = Recent(limits.SESSIONS_IN_MEMORY)
        self._reloading = threading.Lock()
        self._watched = (
            [str(environment.home() / "policy.json")] if policy is None and not environment.policy() else []
        )
        self._load()
        self._export = None
        if environment.telemetry():
            from openguardrails.telemetry import exporter

            self._export = exporter()

    @property
    def policy(self) -> Policy:
        return self.runtime.policy

    @property
    def runtime(self) -> Runtime:
        """The runtime for the policy as it now is on disk, or for the last good one."""
        if self._watched and self._stamps != list(map(_stamp, self._watched)):
            with self._reloading:
                self._reload()
        return self._runtime

    def session(self, session_id: str, *, cwd: str | os.PathLike[str] | None = None) -> Session:
        """One conversation. `cwd` is its workspace, by default the current folder."""
        session = self._sessions.get(session_id)
        if session is None or (cwd is not None and session.workspace != os.fspath(cwd)):
            session = Session(self, session_id, None if cwd is None else os.fspath(cwd))
            self._sessions.put(session_id, session)
        return session

    def evaluate(self, event: GuardEvent) -> Verdict:
        """Judge an event that was built elsewhere, on its own provenance and its session's."""
        try:
            session = self.session(event.session_id or "")
            labels = self.ledger.labels(event.session_id) if event.session_id else None
            provenance = [*event.provenance, *(labels.provenance if labels else ())]
            context = session.context(None if event.provenance else labels)
            event = replace(event, provenance=provenance, context=event.context or context)
            verdict = self.runtime.evaluate(event)
        except Exception as error:
            verdict = self.refuse(event, error)
        return self.conclude(event, verdict)

    def refuse(self, event: GuardEvent, error: Exception) -> Verdict:
        """The block that stands in for a judgement that couldn't be made."""
        if isinstance(error, LimitError):
            return refusal(event.event_id, event.guard_id, "over-limit", str(error))
        why = str(error) if isinstance(error, OGRError) else f"{type(error).__name__}: {error}"
        log.error("OpenGuardrails could not judge a %s: %s", event.kind, why)
        return refusal(event.event_id, event.guard_id, "guard-fault", why)

    def conclude(self, event: GuardEvent, verdict: Verdict) -> Verdict:
        """Record a decision. An action that can't be recorded needs approval."""
        monitors = self._runtime.policy.mode == "monitor"
        try:
            if self.audit:
                self.audit.decision(event, verdict, monitor=monitors)
        except AuditError as error:
            log.error("OpenGuardrails: %s", error)
            decision = strictest([verdict.decision, "require_approval" if event.kind in ACTIONS else "allow"])
            verdict = replace(verdict, decision=decision, reasons=[*verdict.reasons, str(error)])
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

    def _load(self) -> None:
        before = {path: _stamp(path) for path in self._watched}
        policy = load_policy(self._source)
        detectors = [*activate(policy, [detector.provider for detector in self._given]), *self._given]
        runtime = Runtime(detectors, policy, store=self.store)
        own = [str(path) for path in policy.files if path.parent.parent.name != "openguardrails_policies"]
        self.tools.declare(policy.tools)
        self.protected = guard_paths([*own, *([self.audit.path] if self.audit else [])]) if self.local else ()
        watched = list(dict.fromkeys([*self._watched, *own]))
        self._stamps = [before[path] if path in before else _stamp(path) for path in watched]
        self._runtime, self._watched = runtime, watched

    def _reload(self) -> None:
        stamps = [_stamp(path) for path in self._watched]
        if stamps == self._stamps:
            return
        try:
            if gone := [path for path in self._runtime.policy.files if not path.exists()]:
                raise PolicyError(f"{gone[0]}: the file is gone")
            self._load()
            self.note("policy", f"[reload] policy={self._runtime.policy.origin}")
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
