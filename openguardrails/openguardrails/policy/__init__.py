"""The policy: one JSON file, merged over a preset and validated in full at load."""

from openguardrails.policy.loader import PolicySource, load_policy, locate
from openguardrails.policy.machine import policy_in_force
from openguardrails.policy.model import CompositionRule, Policy

__all__ = ["CompositionRule", "Policy", "PolicySource", "load_policy", "locate", "policy_in_force"]
