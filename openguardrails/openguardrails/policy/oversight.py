"""The policy's `limits` and `clearing` blocks."""

from typing import Annotated, Any

from pydantic import Field, PositiveInt

from openguardrails.policy.fields import Block, Text


class Limits(Block):
    model_calls_per_turn: PositiveInt | None = None
    model_calls_per_delegation: PositiveInt | None = None
    repeated_calls: Annotated[int, Field(ge=2, le=50)] | None = Field(
        None, description="Stop a call that has already given the same result this many times"
    )


class Clearing(Block):
    """The models that may turn an approval into an allow."""

    provider: Text | None = Field(None, description="A judge of low-risk approvals")
    rules: list[Text] = Field([], description="The rules whose approvals the provider may clear")
    intent: bool | dict[str, Any] = Field(
        False,
        description="Ask whether the user's request needs a call: true for the host's model, or a backend's settings",
    )
