"""Read the messages in Hermes' history."""

from typing import Any

from openguardrails.agent import prompts


def text_of(content: Any) -> str:
    """The text of a message, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def is_delivery(message: str) -> bool:
    """Whether Hermes put this into the history itself, between two turns."""
    return any(
        text == message and ref == "a delivered message" for text, _, ref in prompts.split("hermes", message)
    )
