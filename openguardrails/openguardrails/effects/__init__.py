"""What an action would do, whatever tool or language it is written in. Read it as `event.effects`."""

from openguardrails.effects.model import UNKNOWN_PART, Effect, Origin

__all__ = ["UNKNOWN_PART", "Effect", "Origin"]
