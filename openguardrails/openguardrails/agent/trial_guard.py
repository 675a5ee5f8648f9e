"""A guard for judging what will never run."""

from collections.abc import Iterable

from openguardrails.agent.guard import Guard
from openguardrails.detectors import Detector
from openguardrails.policy import PolicySource
from openguardrails.state import MemoryStore


def trial_guard(
    policy: PolicySource = None, detectors: Iterable[Detector] = (), *, local: bool = True
) -> Guard:
    """It leaves no trace in the user's state, audit trail or copies, and announces no hold."""
    return Guard(policy, detectors, store=MemoryStore(), audit=False, local=local, keep_copies=False)
