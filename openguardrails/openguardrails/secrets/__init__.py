"""Find and mask secrets."""

from openguardrails.secrets.finding import MASK, Secret, find, mask, mask_data, may_hold_secret

__all__ = ["MASK", "Secret", "find", "mask", "mask_data", "may_hold_secret"]
