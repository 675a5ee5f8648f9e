"""The host-neutral front: one policy, its detectors, shared state and the audit trail."""

import os
from collections.abc import Iterable
from typing import Literal

from openguardrails._util.recent import Recent
from openguardrails.agent.deployment import Deployment
from openguardrails.agent.session import Session
from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.detectors import Detector
from openguardrails.policy import PolicySource
from openguardrails.state import Store


class Guard(Deployment):
    """Judges what an agent does. Safe to share between threads, and it never prompts.

    `policy` is a preset's name, a path or a dict; a broken one raises PolicyError. `detectors` run
    beside those that the policy switches on. With `local` false, paths are on another machine and
    this one's disk is never consulted. With `keep_copies` false, nothing is kept for `ogr undo`, so use that
    only where no action really runs.
    """

    def __init__(
        self,
        policy: PolicySource = None,
        detectors: Iterable[Detector] = (),
        *,
        store: Store | None = None,
        audit: str | os.PathLike[str] | Literal[False] | None = None,
        local: bool = True,
        keep_copies: bool = True,
    ) -> None:
        super().__init__(policy, detectors, store, audit, local)
        self.keeps_copies = local and keep_copies
        self._sessions: Recent[str, Session] = Recent(limits.SESSIONS_IN_MEMORY)

    def session(self, session_id: str, *, cwd: str | os.PathLike[str] | None = None) -> Session:
        """One conversation. `cwd` is its workspace, by default the current folder."""
        session = self._sessions.get(session_id)
        if session is None or (cwd is not None and session.workspace != os.fspath(cwd)):
            session = Session(self, session_id, None if cwd is None else os.fspath(cwd))
            self._sessions.put(session_id, session)
        return session

    def evaluate(self, event: GuardEvent) -> Verdict:
        """Judge an event that was built elsewhere, on its own provenance and its session's."""
        return self.session(event.session_id or "").evaluate(event)
