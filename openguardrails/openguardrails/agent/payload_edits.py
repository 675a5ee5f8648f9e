"""Change a provider's request or response in place, for a host that hands us the live object."""

from types import SimpleNamespace
from typing import Any

from openguardrails import secrets
from openguardrails.agent.payloads import BINARY, Object, Part

_CALLS = ("tool_use", "function_call", "custom_tool_call")
_SPOKEN_KEYS = ("messages", "input", "system", "instructions", "prompt")


def as_data(response: Any) -> Any:
    """An SDK's response object as plain data."""
    if isinstance(response, list | tuple):
        return [as_data(item) for item in response]
    if hasattr(response, "model_dump"):
        response = dict(response)
    fields = vars(response) if isinstance(response, SimpleNamespace) else response
    if isinstance(fields, dict):
        return {key: as_data(item) for key, item in fields.items() if item is not None}
    return response


def put(request: Object, part: Part, value: Any) -> None:
    holder, key = _place_of(request, part.path)
    holder[key] = value


def reword_definition(request: Object, part: Part, description: str, schema: Any) -> None:
    holder, key = _place_of(request, part.path)
    tool = holder[key]
    tool |= {"description": description, "parameters" if "parameters" in tool else "input_schema": schema}


def drop_definitions(request: Object, parts: list[Part]) -> None:
    """Leave out each listed tool that holds one of these definitions."""
    for key in ("tools", "functions"):
        dropped = {int(part.path.split(".")[2]) for part in parts if part.path.startswith(f"payload.{key}.")}
        if dropped:
            request[key] = [tool for index, tool in enumerate(request[key]) if index not in dropped]


def mask_request(request: Object) -> None:
    """Mask every secret that the model would read. It needs no policy, no store and no known shape."""
    request |= {key: _masked(request[key]) for key in _SPOKEN_KEYS if key in request}


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        is_sealed = value.get("type") in ("base64", "thinking", "redacted_thinking")
        return (
            value if is_sealed else {k: item if k in BINARY else _masked(item) for k, item in value.items()}
        )
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return secrets.mask(value) if isinstance(value, str) else value


def _place_of(request: Object, path: str) -> tuple[Any, Any]:
    holder: Any = {"payload": request}
    key: Any = "payload"
    for step in path.split(".")[1:]:
        holder = holder[key]
        key = int(step) if isinstance(holder, list) else step
    return holder, key


def replace_reply(response: Any, text: str, *, keep_tool_calls: bool) -> None:
    """Make a response object of any of the three APIs say this text."""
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


def _list(holder: Any, name: str) -> list[Any]:
    found = getattr(holder, name, None)
    return found if isinstance(found, list) else []


def _kind(item: Any) -> str:
    return str(getattr(item, "type", ""))
