"""The conformance kits, for detectors and for adapters. Each says what to fix."""

from openguardrails.conformance.adapter_checks import ADAPTER_CHECKS, assert_adapter_conforms, check_adapter
from openguardrails.conformance.checks import CHECKS, Problem, Report, assert_conforms, check
from openguardrails.conformance.events import generate
from openguardrails.conformance.scenes import Scene
from openguardrails.conformance.subject import build

__all__ = [
    "ADAPTER_CHECKS",
    "CHECKS",
    "Problem",
    "Report",
    "Scene",
    "assert_adapter_conforms",
    "assert_conforms",
    "build",
    "check",
    "check_adapter",
    "generate",
]
