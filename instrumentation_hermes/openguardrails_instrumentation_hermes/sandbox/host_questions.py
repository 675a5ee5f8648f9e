"""Ask through Hermes, and keep an "always" about a host in the policy alone."""

import importlib

from openguardrails.agent.questions import Approval, Question, Reply
from openguardrails_instrumentation_hermes import approvals
from openguardrails_sandbox import allowlist


def ask(tool: str, question: Question) -> Reply:
    """If Hermes kept that answer too, taking the host out of the policy would not close it."""
    reply = approvals.ask(tool, question)
    if isinstance(reply, Approval) and reply.scope == "always" and allowlist.RULE in question.rules:
        hermes = importlib.import_module("tools.approval")
        hermes._permanent_approved.discard(f"plugin_rule:{approvals.key_of(question)}")
        hermes.save_permanent_allowlist(hermes._permanent_approved)
    return reply
