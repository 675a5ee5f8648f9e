"""OpenGuardrails: turn each agent action into an event, and judge it under one policy."""

from openguardrails._util import old_regex  # noqa: F401 - before any pattern is compiled
from openguardrails.agent.actions import Action
from openguardrails.agent.approvals import Outcome
from openguardrails.agent.guard import Guard
from openguardrails.agent.questions import Question
from openguardrails.agent.session import Session
from openguardrails.contract.errors import AuditError, LimitError, OGRError, PolicyError, StoreError
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.llm import LLMBackend
from openguardrails.contract.provenance import Provenance
from openguardrails.contract.verdicts import Category, Decision, Finding, Modifications, Span, Verdict
from openguardrails.detectors import Detector
from openguardrails.effects.context import here
from openguardrails.engine.runtime import Runtime
from openguardrails.policy import Policy, load_policy

GuardEvent.default_context = here

__all__ = [
    "Action",
    "AuditError",
    "Category",
    "Decision",
    "Detector",
    "Finding",
    "Guard",
    "GuardEvent",
    "LLMBackend",
    "LimitError",
    "Modifications",
    "OGRError",
    "Outcome",
    "Policy",
    "PolicyError",
    "Provenance",
    "Question",
    "Runtime",
    "Session",
    "Span",
    "StoreError",
    "Verdict",
    "load_policy",
]
