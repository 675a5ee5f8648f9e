"""The policy's `gate`, `limits` and `clearing` blocks."""

from typing import Annotated

from pydantic import Field, PositiveInt

from openguardrails.policy.fields import Block, Text


class Gate(Block):
    """What may go out with no person's say: through `ogr gate`, or the agent's messaging tools."""

    internal: list[Text] = Field([], description="Destinations or globs, such as slack:#ops or *@example.com")
    sensitive_entities: list[Text] = Field([], description="Names whose mention holds a message")


class Limits(Block):
    model_calls_per_turn: PositiveInt | None = None
    model_calls_per_delegation: PositiveInt | None = None
    repeated_calls: Annotated[int, Field(ge=2, le=50)] | None = Field(
        None, description="Stop a call that has already given the same result this many times"
    )


class Clearing(Block):
    """A judge that may turn a low-risk approval into an allow."""

    provider: Text
    rules: list[Text] = Field(description="The rules whose approvals it may clear")
