"""Put the guard's question to the person, through the client."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from openguardrails.adapters.mcp.messages import Message, member
from openguardrails.agent import wording
from openguardrails.agent.questions import Question, Reply

METHOD = "elicitation/create"
_QUICKEST_PERSON_SECONDS = 1.0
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


class Answer(NamedTuple):
    reply: Reply = None
    was_declined: bool = False  # though perhaps not by a person


def answer_in(result: Mapping[str, Any], seconds: float) -> Answer:
    """A form that was dismissed, or that failed, is no answer. A client with nobody there may decline at once."""
    if result.get("action") == "accept":
        return Answer(member(result, "content").get("allow") is True)
    if result.get("action") == "decline":
        return Answer(False if seconds > _QUICKEST_PERSON_SECONDS else None, was_declined=True)
    return Answer()
