"""What clients send, as OGR v1.0 defines it."""

import json
from typing import Annotated, Any, Literal, Self, TypeVar

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from openguardrails.errors import LimitError, OGRError

Label = Annotated[str, Field(max_length=128)]


class Invalid(OGRError):
    """A body that the API's schema forbids."""

    def __init__(self, details: list[dict[str, str]]) -> None:
        super().__init__("; ".join(f"{item['field']!r}: {item['message']}" for item in details))
        self.details = details


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class Step(_Body):
    """One half of a model call."""

    kind: Literal["step/request", "step/response"]
    step_id: Annotated[str, Field(min_length=1)]
    agent_id: str
    agent_type: str
    agent_workspace: str
    agent_user: str
    llm_protocol: Literal["openai.chat", "openai.responses", "anthropic.messages", "canonical"]
    payload: dict[Any, Any]
    integration: Label = ""
    connection: Label = ""
    session_hint: Label = ""


class Heartbeat(_Body):
    integration: str = ""
    agent_id: str = ""
    interval_s: Annotated[int, Field(ge=1)] = 1
    counters: dict[str, float] = {}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("a heartbeat needs at least one field")
        return self


B = TypeVar("B", bound=_Body)


def parse(model: type[B], body: bytes) -> B:
    try:
        return model.model_validate(loads(body))
    except ValidationError as error:
        details = [
            {"field": ascii(".".join(map(str, item["loc"])))[1:-1][:128], "message": item["msg"]}
            for item in error.errors()[:20]
        ]
        raise Invalid(details) from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise Invalid([{"field": "", "message": f"the body is not JSON: {error}"}]) from None


def loads(data: bytes | str) -> Any:
    """Whatever a client's own parser would take. Clients go ahead when an event is rejected."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        pass  # it may only be a lone surrogate, NaN or a raw newline
    try:
        return json.loads(data, strict=False)
    except RecursionError:
        raise LimitError("the JSON is nested too deeply") from None


def dumps(data: Any) -> bytes:
    try:
        return orjson.dumps(data)
    except orjson.JSONEncodeError:  # a lone surrogate, or a huge number
        return json.dumps(data).encode()
