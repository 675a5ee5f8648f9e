"""The text in a tool's result. Hosts wrap it in their own shapes, beside images."""

import json
from typing import Any

_MEDIA = ("image", "audio", "document", "pdf")
_KEEPS_THE_SHAPE = ("type", "status", "mode", "kind")


def readable(result: Any) -> Any:
    """What is judged: the text alone if there is only that, and never the bytes of an image."""
    blocks = result["content"] if isinstance(result, dict) and result.keys() == {"content"} else result
    match blocks:
        case [{"type": "text", "text": str(text)}]:
            return text
    return _without_media(result)


def _without_media(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_media, value))
    if isinstance(value, dict):
        return None if _is_media(value) else {key: _without_media(item) for key, item in value.items()}
    return value


def _is_media(value: dict[str, Any]) -> bool:
    is_typed = value.get("type") in _MEDIA and not value.keys().isdisjoint(("data", "source", "file"))
    return is_typed or "inlineData" in value


def in_shape_of(result: Any, shown: Any) -> Any:
    """What was made of `readable(result)`, for a host that ignores a result of another shape."""
    if isinstance(shown, str) and not isinstance(result, str):
        return [{"type": "text", "text": shown}] if isinstance(result, list) else _only(shown, result)
    return _with_media(result, shown)


def _with_media(result: Any, shown: Any) -> Any:
    if isinstance(result, list) and isinstance(shown, list) and len(result) == len(shown):
        return list(map(_with_media, result, shown))
    if isinstance(result, dict) and isinstance(shown, dict):
        return {key: _with_media(result.get(key), item) for key, item in shown.items()}
    return result if shown is None and isinstance(result, dict) and _is_media(result) else shown


def _only(note: str, value: Any) -> Any:
    """The same shape, with the note for every text."""
    if isinstance(value, list):
        return [_only(note, item) for item in value[:1]]
    if isinstance(value, dict):
        return {key: item if key in _KEEPS_THE_SHAPE else _only(note, item) for key, item in value.items()}
    return note if isinstance(value, str) and value else value


def as_text(shown: Any) -> str:
    """For a host that takes a new result only as an error, which the agent would answer by trying again."""
    text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    return (
        text if text.startswith("[OpenGuardrails") else f"[The tool ran. This is its result, masked.]\n{text}"
    )
