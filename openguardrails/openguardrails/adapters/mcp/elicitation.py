"""Put the guard's question to the person, through the client."""

from collections.abc import Mapping
from typing import Any

from openguardrails.adapters.mcp.messages import Message, member
from openguardrails.agent import wording
from openguardrails.agent.questions import Question, Reply

METHOD = "elicitation/create"
# Some clients accept a form that has no fields without showing it.
_FIELDS = {
    "type": "object",
    "properties": {"allow": {"type": "boolean", "title": "Allow this once", "default": False}},
    "required": ["allow"],
}


def is_offered(capabilities: Mapping[str, Any]) -> bool:
    """Forms are the only mode of a client that names none."""
    modes = capabilities.get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def form(question: Question) -> Message:
    return {"message": f"{wording.ASKS}\n{question}", "requestedSchema": _FIELDS}


def reply_in(result: Mapping[str, Any]) -> Reply:
    """A form that was dismissed, or that failed, is no answer."""
    if result.get("action") == "accept":
        return member(result, "content").get("allow") is True
    return False if result.get("action") == "decline" else None
