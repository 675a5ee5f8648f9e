"""Put a connection that the policy doesn't allow to a person, or hold it for one."""

import logging

from openguardrails import Action, Finding, OGRError
from openguardrails.agent import wording
from openguardrails.agent.approvals import Identity, Request, digest
from openguardrails.agent.observer import Where
from openguardrails.agent.questions import Approval, Question, Reply
from openguardrails.engine.composition import own_verdict
from openguardrails_sandbox import allowlist, indexes
from openguardrails_sandbox.srt.denials import Denial

log = logging.getLogger("openguardrails")


class Connection(Request):
    """It is the same request whichever command makes it, so an answer for the session covers them all."""

    def __init__(self, action: Action, denial: Denial) -> None:
        super().__init__(action.session, action.guard_id, None)
        self._action, self._entries = action, [denial.entry]
        try:
            policy = self.session.guard.policy
            self._entries = [
                entry
                for entry in indexes.needed_with(denial.entry)
                if entry == denial.entry or not allowlist.machines_objection(policy, [entry])
            ]
            self._event = self.session.event("network", denial.payload, self.guard_id, Where(watched=True))
            floor = own_verdict(self._event, self._finding())
            self._consider(self.session.guard.runtime.decide(self._event, floor=floor))
        except Exception as error:
            self._fail(error)

    def was_decided(self) -> bool:
        """Whether its hold has been released, or dropped, since."""
        hold = self.session.guard.holds.get(self.hold_id or "")
        return hold is None or hold.is_granted

    def _finding(self) -> Finding:
        if objection := allowlist.machines_objection(self.session.guard.policy, self._entries):
            return Finding(allowlist.RULE, "block", "security.ssrf", f"{objection}, so no user can allow it")
        hosts = " and ".join(self._entries)
        why = f"Connects to {hosts}, which the sandbox doesn't allow"
        return Finding(allowlist.RULE, "require_approval", "security.ssrf", why)

    def _identity(self) -> Identity:
        return Identity(digest(allowlist.RULE, self._entries))

    def _in_words(self) -> str:
        command = wording.whole_action(self._action.tool, self._action.arguments, "command")
        return f"connect to {' '.join(self._entries)} for: {command}"

    def _answer(self, question: Question, reply: Reply) -> None:
        if isinstance(reply, Approval) and reply.scope == "always":
            try:
                allowlist.add_hosts(self._entries, self.session.guard.source)
            except OGRError as error:
                log.error("OpenGuardrails allows the host for this session only: %s", error)
        super()._answer(question, reply)

    def _on_approval(self) -> None:
        self.session.guard.conclude(self._event, self.verdict)
