"""Where a tool call's result comes from."""

from openguardrails.effects.calls import ToolCall
from openguardrails.models import GuardEvent, Provenance


def source_of(event: GuardEvent) -> Provenance:
    """The label for the result of a `tool_call` event. A local command may still show outside content."""
    call = ToolCall.of(event.payload, event.context)
    profile = call.profile
    addresses = [text for key in (*profile.urls, *dict(profile.paths)) for text in call.texts(key)]
    ref = f"{call.name} {addresses[0]}" if addresses else call.name
    if profile.trust == "unverified" and not profile.trust_is_declared:
        for effect in event.effects:
            if effect.kind == "fetch":
                return Provenance("web", "untrusted", f"{call.name} {effect.target}")
    return Provenance(profile.source, profile.trust, ref)
