"""OpenGuardrails: turn each agent action into an event, and judge it under one policy."""

from openguardrails.detectors import Detector, Finding
from openguardrails.errors import AuditError, LimitError, OGRError, PolicyError, StoreError
from openguardrails.guard import Guard
from openguardrails.llm import LLMBackend
from openguardrails.models import Category, Decision, GuardEvent, Modifications, Provenance, Span, Verdict
from openguardrails.policy import Policy, load_policy
from openguardrails.runtime import Runtime
from openguardrails.session import Session

__all__ = [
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
    "Policy",
    "PolicyError",
    "Provenance",
    "Runtime",
    "Session",
    "Span",
    "StoreError",
    "Verdict",
    "load_policy",
]
