"""Where a tool call's result comes from."""

import json
from typing import Any

from openguardrails.context import Context
from openguardrails.effects.analysis import analyse
from openguardrails.effects.calls import ToolCall
from openguardrails.models import GuardEvent, Provenance


def source_of(event: GuardEvent) -> Provenance:
    """The label for the result of a `tool_call` event. A local command may still show outside content."""
    call = ToolCall.of(event.payload, event.context)
    profile = call.profile
    addresses = call.texts(*profile.urls, *dict(profile.paths))
    ref = f"{call.name} {addresses[0]}" if addresses else call.name
    if profile.trust == "unverified" and not profile.trust_is_declared:
        runs_a_file = any(effect.kind == "open" and effect.detail == "run" for effect in event.effects)
        context = event.context or Context.here()
        for effect in (
            analyse(event.kind, event.payload, context, reads_scripts=True) if runs_a_file else event.effects
        ):
            if effect.kind == "fetch":
                return Provenance("web", "untrusted", f"{call.name} {effect.target}")
    return Provenance(profile.source, profile.trust, ref)


def answer_in(event: GuardEvent, result: Any) -> str:
    """What the user typed, if the tool's job is to ask them."""
    field = ToolCall.of(event.payload, event.context).profile.answer
    try:
        return str((json.loads(result) if isinstance(result, str) else result)[field]) if field else ""
    except (ValueError, KeyError, TypeError):
        return ""
