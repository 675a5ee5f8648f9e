"""The policy's `limits` and `clearing` blocks."""

from typing import Annotated

from pydantic import Field, PositiveInt

from openguardrails.policy.fields import Block, Text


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
