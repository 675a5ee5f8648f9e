"""The guard and its sessions, as Hermes' hooks reach them.

gateway     gateway.py       what goes to the model and comes back
agent_hook  tool_calls.py    each tool call, and its result
sandbox     exec_wrapper.py  each command as it starts, with the scripts that it runs
"""

import logging
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from openguardrails import Action, Guard, Policy, Session
from openguardrails._util.lock import Lock
from openguardrails._util.recent import Recent
from openguardrails.contract import limits
from openguardrails.contract.frozen import FrozenDict
from openguardrails.policy import policy_in_force
from openguardrails.state import MemoryStore
from openguardrails_instrumentation_hermes import host

log = logging.getLogger("openguardrails")


@dataclass
class Call:
    """A tool call, and how far Hermes has got with it."""

    session: Session
    action: Action
    task_id: str
    is_with_hermes: bool = False  # its question went out as a directive, and Hermes doesn't report the answer
    running: bool = False
    is_in_middleware: bool = False
    scripts_before: dict[str, bytes | None] = field(default_factory=dict)  # of the jobs that it changes
    passed_on: Any = None  # the arguments that were allowed
    result_judged: bool = False


current: ContextVar[Call | None] = ContextVar("ogr_call", default=None)
"""The tool call that is running on this thread, or in whose `execute_code` we are."""


def get_runtime_policy() -> Policy:
    """The merged policy that the plugin enforces."""
    return policy_in_force()


def _new_guard() -> Guard:
    guard = Guard()
    guard.in_flight = MemoryStore()
    if guard.audit:
        guard.audit.stamp(agent=host.NAME)
    return guard


class Bridge:
    def __init__(self) -> None:
        self.fault: Exception | None = None
        """Set when something that the user asked for can't be provided. It blocks every tool call."""
        self.wraps_exec = False
        self._guard: Guard | None = None
        self._lock = Lock("the guard's start-up")
        self._by_task: Recent[str, str] = Recent(4 * limits.SESSIONS_IN_MEMORY)
        self._known: Recent[str, Session] = Recent(limits.SESSIONS_IN_MEMORY)

    @property
    def guard(self) -> Guard:
        """Raises while the policy is broken. Each use tries again, so mending it needs no restart."""
        if self._guard is None:
            with self._lock:
                self._guard = self._guard or _new_guard()
        return self._guard

    def session(self, session_id: str | None, task_id: str | None = None) -> Session:
        """Calls from inside `execute_code` carry no session id, and belong to the call around them."""
        if not session_id:
            if outer := current.get():
                return outer.session
            session_id = self._by_task.get(task_id or "") or task_id or "hermes"
        session = self._known.get(session_id)
        if session is None:
            session = self.guard.session(session_id, cwd=host.workspace())
            session.subject = FrozenDict(agent_id=host.NAME)
            if parent := host.parent_session(session_id):
                session.inherit(parent)
            self._known.put(session_id, session)
        if task_id and self._by_task.get(task_id) != session_id:
            self._by_task.put(task_id, session_id)
        return session
