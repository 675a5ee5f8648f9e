"""The conformance kit: feed a detector events of every kind, and say what to fix."""

from openguardrails.conformance.checks import CHECKS, Problem, Report, assert_conforms, check
from openguardrails.conformance.events import generate
from openguardrails.conformance.subject import build

__all__ = ["CHECKS", "Problem", "Report", "assert_conforms", "build", "check", "generate"]
