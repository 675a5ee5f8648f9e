"""Requests and replies in the three APIs that Hermes speaks: chat completions, Anthropic messages, OpenAI responses."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any


def user_texts(request: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Where the user's text sits, as a holder and its key."""
    for message in request.get("messages") or request.get("input") or ():
        if isinstance(message, dict) and message.get("role") == "user":
            content = message.get("content")
            if isinstance(content, str):
                yield message, "content"
            elif isinstance(content, list):
                yield from ((part, "text") for part in content if isinstance(part, dict) and "text" in part)


def _list(holder: Any, name: str) -> list[Any]:
    found = getattr(holder, name, None)
    return found if isinstance(found, list) else []


def _kind(item: Any) -> str:
    return str(getattr(item, "type", ""))


def reply_text(response: Any) -> str:
    texts = [choice.message.content for choice in _list(response, "choices")]
    for holder in (response, *(item for item in _list(response, "output") if _kind(item) == "message")):
        texts += [getattr(block, "text", None) for block in _list(holder, "content")]
    return "\n".join(text for text in texts if text and isinstance(text, str))


def tool_calls(response: Any) -> list[dict[str, Any]]:
    """Only the names: each call is judged in full before it runs."""
    calls = [
        call.function for choice in _list(response, "choices") for call in _list(choice.message, "tool_calls")
    ]
    calls += [
        item for item in _list(response, "content") + _list(response, "output") if _kind(item) in _CALLS
    ]
    return [{"name": call.name} for call in calls]


_CALLS = ("tool_use", "function_call", "custom_tool_call")


def replace_reply(response: Any, text: str, *, keep_tool_calls: bool) -> None:
    dropped = ("text", "message", *(() if keep_tool_calls else _CALLS))
    for choice in _list(response, "choices"):
        choice.message.content = text
        if not keep_tool_calls:
            choice.message.tool_calls, choice.finish_reason = None, "stop"
    if blocks := _list(response, "content"):
        kept = [block for block in blocks if _kind(block) not in dropped]
        kept.append(SimpleNamespace(type="text", text=text))
        response.content = sorted(kept, key=lambda block: _kind(block) in _CALLS)
        response.stop_reason = response.stop_reason if keep_tool_calls else "end_turn"
    if items := _list(response, "output"):
        part = SimpleNamespace(type="output_text", text=text)
        message = SimpleNamespace(type="message", role="assistant", status="completed", content=[part])
        response.output = [*(item for item in items if _kind(item) not in dropped), message]
