"""Screen what a server returns, and put a refusal in the shape that the client expects."""

from collections.abc import Iterator
from typing import Any

from openguardrails import secrets
from openguardrails.adapters.mcp.messages import Message, failure, member, stated_version
from openguardrails.adapters.mcp.views import View, masked, masked_request
from openguardrails.agent import wording
from openguardrails.agent.session import Session


def screened(session: Session, name: str, arguments: Any, body: Message) -> Message | str:
    """A result or an error as the model may see it, or a note that says why it may not."""
    view = View(body)
    if view.has_secret_key:
        view = View(masked(body))
    shown = session.screen(name, arguments, view.data)
    return view.restored(shown) if isinstance(shown, dict) else str(shown)


def in_progress(body: Message) -> Message:
    """A task's state, or the server's requests for input. Neither is meant for the agent."""
    asked = {
        key: masked_request(dict(member(body, "inputRequests", key))) for key in member(body, "inputRequests")
    }
    return masked(body) | ({"inputRequests": asked} if asked else {})


def fitted(shown: Message, original: Message, schema: object) -> Message:
    """A client throws away a result that breaks its `outputSchema`, as a mask can. It checks no error's."""
    data = shown.get("structuredContent")
    if not isinstance(schema, dict) or data == original.get("structuredContent") or _is_valid(data, schema):
        return shown
    blocks = shown.get("content") or [_text(wording.as_json(data))]
    rest = {key: value for key, value in shown.items() if key != "structuredContent"}
    return rest | {"content": [*blocks, _text(wording.MASKED_OUT_OF_SHAPE)], "isError": True}


def refusal(request: Message, text: str, for_person: str = "") -> Message:
    """The body of a reply. A tool's refusal is a result, since clients show only those to the model."""
    if request["method"] not in ("tools/call", "tasks/result") or "task" in member(request, "params"):
        return failure(f"{text} {for_person}".strip())
    result = tool_error(text, for_person)
    return {"result": result | {"resultType": "complete"} if stated_version(request) else result}


def tool_error(text: str, for_person: str = "") -> Message:
    note = [_text(for_person) | {"annotations": {"audience": ["user"]}}] if for_person else []
    return {"content": [_text(text), *note], "isError": True}


def _text(text: str) -> Message:
    return {"type": "text", "text": text}


def _is_valid(data: Any, schema: Message) -> bool:
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def no_mask(_validator: object, _format: str, value: Any, _schema: object) -> Iterator[ValidationError]:
        if isinstance(value, str) and secrets.MASK.search(value):  # clients differ in the formats they check
            yield ValidationError("a mask has no format")

    try:
        dialect = validators.validator_for(schema, Draft202012Validator)
        validator = validators.extend(dialect, {"format": no_mask})  # type: ignore[no-untyped-call]
        return bool(validator(schema, registry=Registry()).is_valid(data))  # this registry fetches nothing
    except Exception:
        return False
