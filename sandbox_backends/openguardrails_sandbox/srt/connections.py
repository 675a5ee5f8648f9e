"""Put a connection that the policy doesn't allow to a person, or hold it for one."""

import json
import logging
from dataclasses import replace

from openguardrails import Action, Finding, OGRError, Policy
from openguardrails.agent import wording
from openguardrails.agent.approvals import Identity, Request, digest
from openguardrails.agent.observer import Where
from openguardrails.agent.questions import Approval, Question, Reply
from openguardrails.contract import limits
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
            self._entries = _entries_for(denial, self.session.guard.policy)
            self._event = self.session.event("network", denial.payload, self.guard_id, Where(watched=True))
            floor = own_verdict(self._event, self._finding())
            self._consider(self.session.guard.runtime.decide(self._event, floor=floor))
        except Exception as error:
            self._fail(error)

    def was_decided(self) -> bool:
        """Whether it was held, and a person has since released or dropped that hold."""
        if self.hold_id is None:
            return False
        hold = self.session.guard.holds.get(self.hold_id)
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
        super()._answer(question, reply)
        scope = reply.scope if isinstance(reply, Approval) and not reply.is_earlier else "once"
        if scope == "session" or (scope == "always" and not self._add_to_policy()):
            self.session.guard.store.put(self._session_key(question), b"", limits.SESSION_SECONDS)

    def _add_to_policy(self) -> bool:
        try:
            allowlist.add_hosts(self._entries, self.session.guard.source)
        except OGRError as error:
            log.error("OpenGuardrails allows the host for this session only: %s", error)
            return False
        return True

    def _session_key(self, question: Question) -> str:
        """A conversation's subagents share its answers."""
        return f"approved:{digest(self.session.labels.session, question.fingerprint, question.rules)}"

    def _on_approval(self) -> None:
        verdict, policy = self.verdict, self.session.guard.policy
        others = [finding for finding in verdict.findings if finding.rule != allowlist.RULE]
        findings = [*others, *_with_waivers(self._finding(), self._entries, policy)]
        self.session.guard.conclude(self._event, replace(verdict, findings=findings))


def findings_for(denial: Denial, policy: Policy) -> list[Finding]:
    """For the record of a connection that failed."""
    finding = Finding(allowlist.RULE, "block", "security.ssrf", str(denial))
    if not denial.entry:
        return [finding]
    finding = finding._replace(why=f"{denial}; to allow it, run `ogr sandbox allow {denial.entry}`")
    return _with_waivers(finding, _entries_for(denial, policy), policy)


def _entries_for(denial: Denial, policy: Policy) -> list[str]:
    entries = indexes.needed_with(denial.entry)
    return [denial.entry] if allowlist.machines_objection(policy, entries) else entries


def _with_waivers(finding: Finding, entries: list[str], policy: Policy) -> list[Finding]:
    """So that `ogr allow` and `ogr suggest` know what to add to the policy."""
    if allowlist.machines_objection(policy, entries):
        return [finding]
    return [finding._replace(waiver=json.dumps(entry)) for entry in entries]
