"""Preview the srt settings that a policy compiles to."""

from openguardrails_sandbox.srt.settings import policy_to_srt_settings

__all__ = ["policy_to_srt_settings"]
