"""The text in a tool's result. Hosts wrap it in their own shapes, beside images."""

import json
import re
from typing import Any

from openguardrails.agent import wording

# Base64 that begins as an image, a PDF or a sound does. A result can't hide text by calling it an image.
_MEDIA = re.compile(
    r"(?:data:[\w/+.-]+;base64,)?(?:iVBORw0KGg|/9j/|R0lGOD|UklGR|JVBERi|SUQz|T2dnUw|ZkxhQw)[A-Za-z0-9+/]*={0,2}"
)
# A host checks that such a field has one of a few values.
_CHOICE_KEY = re.compile(r"(?:\w*_)?(?:type|status|mode|kind|role|tier|speed)|\w*Type")
_CHOICE = re.compile(r"[a-z][a-z_-]{0,30}")


def readable(result: Any) -> Any:
    """What is judged: the text alone if there is only that, and never the bytes of an image."""
    blocks = result["content"] if isinstance(result, dict) and result.keys() == {"content"} else result
    match blocks:
        case [{"type": "text", "text": str(text)} as block] if len(block) == 2:
            return text
    return _without_media(result)


def _without_media(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_media, value))
    if isinstance(value, dict):
        return {key: "" if _is_media(item) else _without_media(item) for key, item in value.items()}
    return value


def _is_media(value: Any) -> bool:
    return isinstance(value, str) and _MEDIA.fullmatch(value) is not None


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
    return result if shown == "" and _is_media(result) else shown


def _only(note: str, value: Any) -> Any:
    """The same shape, with the note for every text."""
    if isinstance(value, list):
        return [_only(note, item) for item in value[:1]]
    if isinstance(value, dict):
        return {key: item if _is_choice(key, item) else _only(note, item) for key, item in value.items()}
    return note if isinstance(value, str) and value else value


def _is_choice(key: str, value: Any) -> bool:
    return isinstance(value, str) and bool(_CHOICE_KEY.fullmatch(key) and _CHOICE.fullmatch(value))


def as_text(shown: Any) -> str:
    """For a host that takes a new result only as an error, which the agent would answer by trying again."""
    text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    return text if wording.is_withheld(text) else f"{wording.MASKED_AS_AN_ERROR}\n{text}"
