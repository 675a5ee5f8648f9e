"""Ask through Hermes, and leave it to the guard to remember an answer about a host."""

from openguardrails.agent.questions import Question, Reply
from openguardrails.contract.wire import new_id
from openguardrails_instrumentation_hermes import approvals
from openguardrails_sandbox import allowlist


def ask(tool: str, question: Question) -> Reply:
    """If Hermes knew the question again, taking a host out of the policy would not undo an "always"."""
    if allowlist.RULE in question.rules:
        question = question._replace(fingerprint=question.id + new_id())
    return approvals.ask(tool, question)
