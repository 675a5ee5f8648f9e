"""Answer for a program that a sandboxed command starts and that a rule stops."""

import importlib

from openguardrails import Session, Verdict
from openguardrails_instrumentation_hermes import actions, asking
from openguardrails_instrumentation_hermes.actions import Action


class Consent:
    """Made on the tool's thread, and called on the sandbox's while the program waits."""

    def __init__(self, session: Session, command: str) -> None:
        self._session, self._command = session, command
        self.follow()

    def follow(self) -> None:
        """From now on, answer for the tool call that is running on this thread."""
        self._action = actions.current.get()
        context = importlib.import_module("tools.thread_context")
        self._ask = context.propagate_context_to_thread(asking.settle)

    def __call__(self, verdict: Verdict) -> str:
        """The refusal, or an empty string. A person is asked about one action once."""
        if verdict.decision == "block":
            return actions.blocked(verdict)
        action = self._action or Action(self._session, "terminal", {"command": self._command}, None, verdict)
        self._action = action
        if not action.approved:
            self._ask(action, verdict)
        return action.refusal
