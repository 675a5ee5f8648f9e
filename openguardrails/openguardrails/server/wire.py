"""What clients send, as OGR v1.0 defines it."""

import json
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from openguardrails._util.json_text import loads
from openguardrails.agent.payloads import is_request
from openguardrails.contract.errors import LimitError, OGRError
from openguardrails.contract.events import ANONYMOUS
from openguardrails.contract.frozen import FrozenDict
from openguardrails.contract.wire import new_id


def _text(value: object) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return text.replace("\0", "").encode(errors="backslashreplace").decode()


Label = Annotated[str, PlainValidator(_text)]


class Invalid(OGRError):
    """A body that the API's schema forbids."""

    def __init__(self, details: list[dict[str, str]]) -> None:
        super().__init__("; ".join(f"{item['field']!r}: {item['message']}" for item in details))
        self.details = details


class Step(BaseModel):
    """One half of a model call.

    Clients go ahead when an event is rejected. So only one that can't be judged is, whatever its schema says.
    """

    payload: dict[Any, Any]
    kind: Label = ""
    step_id: Annotated[Label, AfterValidator(lambda name: name or new_id())] = Field(default_factory=new_id)
    agent_id: Label = ""
    agent_type: Label = ""
    agent_workspace: Label = ""
    agent_user: Label = ""
    session_hint: Label = ""
    llm_protocol: Label = ""
    integration: Label = ""

    @property
    def subject(self) -> FrozenDict:
        """The agent and its user, as an event names them."""
        subject = ANONYMOUS
        if name := self.agent_id or self.agent_type:
            subject = FrozenDict(agent_id=name, agent_type=self.agent_type)
        return FrozenDict(subject, principal=self.agent_user) if self.agent_user else subject

    @property
    def is_request(self) -> bool:
        """Under an unknown `kind`, the payload tells."""
        if self.kind in ("step/request", "step/response"):
            return self.kind == "step/request"
        return is_request(self.payload)


class Heartbeat(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    integration: str = ""
    instance_id: str = ""
    agent_id: str = ""
    interval_s: Annotated[int, Field(ge=1)] = 1
    counters: dict[str, float] = {}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("a heartbeat needs at least one field")
        return self


B = TypeVar("B", bound=BaseModel)


def parse(model: type[B], body: bytes) -> B:
    try:
        return model.model_validate(loads(body))
    except ValidationError as error:
        details = [
            {"field": ascii(".".join(map(str, item["loc"])))[1:-1][:128], "message": item["msg"]}
            for item in error.errors()[:20]
        ]
        raise Invalid(details) from None
    except RecursionError:
        raise LimitError("the JSON is nested too deeply") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise Invalid([{"field": "", "message": f"the body is not JSON: {error}"}]) from None
