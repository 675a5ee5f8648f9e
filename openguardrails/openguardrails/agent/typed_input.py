"""A line may be typed into a live process in pieces, and is judged whole."""

from collections.abc import Mapping
from typing import Any

from openguardrails import secrets
from openguardrails.agent.deployment import Deployment
from openguardrails.contract import limits
from openguardrails.contract.calls import ToolCall
from openguardrails.state import Store


def whole_line(guard: Deployment, session_id: str, payload: Mapping[str, Any]) -> Mapping[str, Any]:
    """The payload of a call, with what was typed before it on the same line."""
    call = guard.tools.read_call(payload)
    if not _types(call) or not (before := guard.store.get(_key(session_id, call))):
        return payload
    line = before.decode() + "".join(call.commands())
    return {**payload, "arguments": {**call.arguments, call.profile.commands[0]: line}}


def sent(store: Store, session_id: str, whole: ToolCall) -> None:
    if _types(whole):
        line = "".join(whole.commands()) + ("\n" if whole.profile.presses_enter else "")
        is_finished = line.endswith(("\n", "\r", "\x03")) and not line.endswith("\\\n")
        unfinished = None if is_finished else secrets.mask(line).encode(errors="replace")
        store.update(_key(session_id, whole), lambda _: unfinished, limits.DAY)


def _types(call: ToolCall) -> bool:
    return bool(call.profile.process) and (call.profile.presses_enter or bool(call.commands()))


def _key(session_id: str, call: ToolCall) -> str:
    return f"unfinished-line:{session_id}:{str(call.arguments.get(call.profile.process))[:200]}"
