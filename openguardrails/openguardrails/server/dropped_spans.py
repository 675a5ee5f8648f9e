"""Where a client is known to ignore spans. A text there can't be edited, so one that must be is blocked."""

import re
from collections.abc import Sequence

from openguardrails.agent.approvals import digest
from openguardrails.agent.payloads import Part
from openguardrails.contract import limits
from openguardrails.server.wire import Step
from openguardrails.state import Store

_LITELLM, _LANGGRAPH = re.compile(r"(?i)lite-?llm"), re.compile(r"(?i)lang-?(?:graph|chain)")
_IN_A_MESSAGES_BLOCK = re.compile(r"payload\.messages\.\d+\.content(?:\.\d+(?:\.text)?)?")
_STREAMED, _WHOLE = b"streamed", b"whole"


def in_request(store: Store, step: Step, parts: Sequence[Part]) -> list[Part]:
    """LangGraph's client leaves a tool's result as it is, if that is a list of blocks."""
    is_streamed = bool(step.payload.get("stream"))
    if _is_named(step, _LITELLM) or (is_streamed and not step.integration):
        store.update(_key(step), lambda _: _STREAMED if is_streamed else _WHOLE, limits.DAY)
    if step.integration and not _is_named(step, _LANGGRAPH):
        return list(parts)
    return [part._replace(is_verbatim=False) if _is_listed_result(step, part) else part for part in parts]


def in_response(store: Store, step: Step) -> bool:
    """LiteLLM leaves a streamed reply as it is. A client that doesn't say what it is may be LiteLLM."""
    if _is_named(step, _LITELLM):  # a reply is made canonical when it is put together from a stream
        return step.llm_protocol == "canonical" or store.get(_key(step)) != _WHOLE
    return not step.integration and store.get(_key(step)) == _STREAMED


def _is_named(step: Step, client: re.Pattern[str]) -> bool:
    return bool(client.search(step.integration or step.agent_type))


def _is_listed_result(step: Step, part: Part) -> bool:
    if not (part.role == "result" and _IN_A_MESSAGES_BLOCK.fullmatch(part.path)):
        return False
    message = step.payload["messages"][int(part.path.split(".")[2])]
    return isinstance(message.get("content"), list)


def _key(step: Step) -> str:
    return f"reply-form:{digest(step.step_id)}"
