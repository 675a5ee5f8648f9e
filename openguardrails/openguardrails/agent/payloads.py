"""Split a provider's request or response into the parts that a guard judges. Pure functions.

The four shapes are told apart by their keys, so a payload under the wrong `llm_protocol` hides nothing.
"""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from openguardrails._util.json_text import loads
from openguardrails.contract.errors import OGRError

Role = Literal["system", "user", "model", "call", "result", "attachment", "definition"]
Object = dict[str, Any]

_ROLES: dict[str, Role] = {
    "system": "system", "developer": "system", "user": "user", "human": "user",
    "assistant": "model", "ai": "model", "tool": "result", "function": "result",
}  # fmt: skip
_TEXTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
# A program's calls and its output come as items of their own.
_SEALED = ("thinking", "redacted_thinking", "reasoning", "item_reference", "mcp_approval_response", "program")
_TOOL_LISTS = ("additional_tools", "tool_search_output", "mcp_list_tools", "configuration_update")
BINARY = frozenset({"image_url", "file_data", "input_audio", "encrypted_content", "signature"})
# The provider has already run these, so only what they brought back matters.
_HOSTED = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
)
_REQUEST_KEYS = frozenset({"messages", "input", "prompt", "previous_response_id", "conversation"})
_RESPONSE_KEYS = frozenset({"choices", "output", "content", "text", "reasoning", "tool_calls", "error"})
_METADATA_KEYS = frozenset({"model", "usage", "timing"})


class Unreadable(OGRError):
    """A payload that has none of the four shapes."""


class Part(NamedTuple):
    role: Role
    path: str
    value: Any  # a text, a call's arguments, a result, or a tool's definition
    name: str = ""  # of the tool
    call_id: str = ""
    is_verbatim: bool = True  # whether `value` is what lies at `path`, so that a span can address it


def is_request(payload: Object) -> bool:
    return not _REQUEST_KEYS.isdisjoint(payload) and "output" not in payload and "choices" not in payload


def request_parts(payload: Object) -> list[Part]:
    if _REQUEST_KEYS.isdisjoint(payload):
        raise Unreadable("the request has neither 'messages' nor 'input'")
    parts = definitions(payload)
    for key in ("system", "instructions"):
        parts += _content("system", payload.get(key), f"payload.{key}")
    for key in ("messages", "input"):
        parts += _content("user", payload.get(key), f"payload.{key}")
    if not isinstance(payload.get("prompt"), dict):  # that would name a stored template
        parts += _content("user", payload.get("prompt"), "payload.prompt")
    return parts


def definitions(payload: Object) -> list[Part]:
    """The tools that a request offers."""
    tools = (found for key in ("tools", "functions") for found in _objects(payload, key, "payload"))
    return [part for path, tool in tools for part in _definitions(tool, path)]


def response_parts(payload: Object) -> list[Part]:
    if _RESPONSE_KEYS.isdisjoint(payload) and not _METADATA_KEYS.issuperset(payload):
        raise Unreadable("the response has none of 'choices', 'output', 'content', 'text' and 'tool_calls'")
    parts = list(_message("model", payload, "payload"))
    if "output" in payload:
        parts += _content("model", payload["output"], "payload.output")
    for path, choice in _objects(payload, "choices", "payload"):
        parts += _message("model", choice, path)
        for key in ("message", "delta"):
            if choice.get(key) is not None:
                parts += _message("model", _object(choice[key], f"{path}.{key}"), f"{path}.{key}")
    return parts


def spoken(parts: list[Part]) -> str:
    """What the model says to the user, without its reasoning."""
    return "\n".join(part.value for part in parts if part.role == "model" and ".reasoning" not in part.path)


def arguments_of(call: Part) -> Any:
    """A call's arguments, decoded if they came as a JSON string."""
    value = call.value
    while isinstance(value, str):
        try:
            value = loads(value.strip() or "{}")
        except json.JSONDecodeError as error:
            if value.lstrip().startswith("{"):
                raise Unreadable(f"the arguments at {call.path} are not JSON: {error}") from None
            break
    return value


def _object(value: Any, path: str) -> Object:
    if not isinstance(value, dict):
        raise Unreadable(f"{path} must be an object")
    return value


def _objects(holder: Object, key: str, path: str) -> list[tuple[str, Object]]:
    items = holder.get(key)
    if items is None:
        return []
    if not isinstance(items, list):
        raise Unreadable(f"{path}.{key} must be a list")
    return [(at := f"{path}.{key}.{index}", _object(item, at)) for index, item in enumerate(items)]


def _definitions(tool: Object, path: str, group: Object | None = None) -> Iterator[Part]:
    """`group` holds the keys by which a call will name the tool's server or namespace."""
    for key in ("function", "custom"):
        if isinstance(tool.get(key), dict):
            tool, path = tool[key], f"{path}.{key}"
    if tool.get("name"):  # the provider's own tools have only a type
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
        hints = tool.get("annotations")
        definition = {
            "description": str(tool.get("description") or ""),
            "parameters": schema or tool.get("schema"),
            "annotations": hints if isinstance(hints, dict) else None,
        }
        name = _tool_name({"name": tool["name"], **(group or {})})
        yield Part("definition", path, definition, name, is_verbatim=False)
    inner = {"namespace": tool.get("name")} if tool.get("type") == "namespace" else group
    for at, member in _objects(tool, "tools", path):
        yield from _definitions(member, at, inner)


def _listed_tools(item: Object, path: str) -> Iterator[Part]:
    """Definitions that join a conversation on its way."""
    if isinstance(update := item.get("tools"), dict):
        tools = [found for key in ("add", "replace") for found in _objects(update, key, f"{path}.tools")]
    else:
        tools = _objects(item, "tools", path)
    for at, tool in tools:
        yield from _definitions(tool, at, {"server_label": item.get("server_label")})
    if item.get("error"):
        yield Part("attachment", f"{path}.error", item["error"])


def _message(role: Role, message: Object, path: str) -> Iterator[Part]:
    if role == "result":
        yield from _results(message, "content" if "content" in message else "text", path)
        return
    for key in ("reasoning", "reasoning_content", "refusal", "text"):
        if isinstance(text := message.get(key), str) and text:
            yield Part(role, f"{path}.{key}", text)
    if "content" in message:
        yield from _content(role, message["content"], f"{path}.content")
    for at, call in _objects(message, "tool_calls", path):
        yield _call(call, at)
    if message.get("function_call") is not None:
        yield _call(_object(message["function_call"], f"{path}.function_call"), f"{path}.function_call")


def _content(role: Role, content: Any, path: str) -> Iterator[Part]:
    """A text, a message, a block or an item, or a list of them."""
    if isinstance(content, list):
        for index, item in enumerate(content):
            yield from _content(role, item, f"{path}.{index}")
    elif isinstance(content, dict):
        yield from _block(role, content, path)
    elif content is not None and not isinstance(content, str):
        raise Unreadable(f"{path} must be text, an object or a list")
    elif content:
        yield Part(role, path, content)


def _block(role: Role, block: Object, path: str) -> Iterator[Part]:
    kind = str(block.get("type") or "")
    if kind in _TOOL_LISTS:
        yield from _listed_tools(block, path)
    elif "role" in block or kind == "message" or kind in _ROLES:
        speaker = _ROLES.get(str(block.get("role") or kind).lower(), "attachment")
        yield from _message(speaker, block, path)
    elif not kind and block.keys() == {"text"}:
        yield from _content(role, block["text"], f"{path}.text")
    elif kind in _TEXTS:
        yield from _content(role, block.get(_TEXTS[kind]), f"{path}.{_TEXTS[kind]}")
    elif kind.endswith("tool_result"):
        yield from _results(block, "content", path)
    elif kind.endswith("_output"):
        yield from _results(block, "result" if kind == "program_output" else "output", path)
    elif kind in _HOSTED:
        data = _without_binary(block | {"result": None} if kind == "image_generation_call" else block)
        yield Part("result", path, data, _tool_name(block) or kind.removesuffix("_call"))
    elif kind.endswith(("tool_use", "_call")) or kind == "mcp_approval_request":
        yield _call(block, path)
    elif kind not in _SEALED:
        yield Part("attachment", path, _without_binary(block))


def _results(holder: Object, key: str, path: str) -> Iterator[Part]:
    """One part for each block of a result. One with no text still tells where the agent has been."""
    call_id = str(holder.get("tool_call_id") or holder.get("tool_use_id") or holder.get("call_id") or "")
    name, content, path = _tool_name(holder), holder.get(key), f"{path}.{key}"
    if not (isinstance(content, list) and all(isinstance(b, dict) and "type" in b for b in content)):
        yield Part("result", path, _without_binary(content), name, call_id)
        return
    for index, block in enumerate(content):
        if block["type"] in ("text", "input_text", "output_text") and "text" in block:
            yield Part("result", f"{path}.{index}.text", block["text"], name, call_id)
        else:
            yield Part("result", f"{path}.{index}", _without_binary(block), name, call_id)


def _call(call: Object, path: str) -> Part:
    kind, call_id = str(call.get("type") or ""), str(call.get("call_id") or call.get("id") or "")
    for key in ("function", "custom"):
        if isinstance(call.get(key), dict):
            call, path = call[key], f"{path}.{key}"
    key = next((key for key in ("arguments", "input", "args", "action", "operation") if key in call), "")
    name, value, path = _tool_name(call), call.get(key, {}), f"{path}.{key}" if key else path
    if kind in ("custom", "custom_tool_call") and name:  # free text, whose meaning the tool's name gives
        argument = "input" if "patch" in name else "query" if "sql" in name else "code"
        return Part("call", path, {argument: value}, name, call_id, is_verbatim=False)
    if kind == "apply_patch_call":
        name = "delete_file" if _object(value, path).get("type") == "delete_file" else "edit_file"
    elif call.get("toolset_name") == "computer":  # a tool for each of the desktop tool's actions
        name, value = "computer", {"action": call.get("name")} | _object(value, path)
    elif kind == "computer_call":
        name = "computer_use"
        if "actions" in call:
            actions = [action for _, action in _objects(call, "actions", path)]
            value = {"actions": actions, "text": "\n".join(str(action.get("text", "")) for action in actions)}
            return Part("call", path, value, name, call_id, is_verbatim=False)
    elif not name and kind.endswith("_call") and kind not in ("function_call", "custom_tool_call"):
        name = kind.removesuffix("_call")
    if not name:
        raise Unreadable(f"the tool call at {path} has no name")
    return Part("call", path, value, name, call_id, is_verbatim=not isinstance(value, str))


def _tool_name(call: Object) -> str:
    """An MCP tool's name shows its server, however the provider sends the two."""
    name, server = str(call.get("name") or ""), call.get("server_label") or call.get("server_name")
    if not server and (namespace := str(call.get("namespace") or "")).startswith("mcp__"):
        server = namespace.removeprefix("mcp__").removesuffix("__")
    if name and server:
        return f"mcp__{server}__{name}"
    return f"{call['toolset_name']}_{name}" if name and call.get("toolset_name") else name


def _without_binary(value: Any) -> Any:
    """The data without its images, files and sealed text. All that is left keeps its path."""
    if isinstance(value, list):
        return [_without_binary(item) for item in value]
    if not isinstance(value, dict):
        return value
    dropped = BINARY | {"data"} if value.get("type") in ("base64", "image", "audio") else BINARY
    is_block = "type" in value
    return {
        key: _without_binary(item)
        for key, item in value.items()
        if not (is_block and (key in dropped or key == "cache_control"))
    }
