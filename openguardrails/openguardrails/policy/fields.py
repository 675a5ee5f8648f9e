"""Building blocks of the policy's models."""

from typing import Annotated, Any

import re2
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from openguardrails._util import addresses
from openguardrails._util.regex import compile_regex
from openguardrails.contract.verdicts import CATEGORY_PATTERN, Decision

COMMENT = "_comment"


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def check_regex(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r'in JSON, "\b" is a backspace; write "\\b" for a word boundary')
    try:
        compile_regex(pattern)
    except re2.error as error:
        problem = error.args[0].decode(errors="replace")
        raise ValueError(
            f"bad regex ({problem}); check the brackets, and note that RE2 has no look-around or back-references"
        ) from None
    return pattern


def _host(entry: str) -> str:
    addresses.parse_entry(entry)
    return entry


AnyCase = BeforeValidator(_lower)
DecisionName = Annotated[Decision, AnyCase]
CategoryName = Annotated[str, Field(pattern=CATEGORY_PATTERN), AnyCase]
Regex = Annotated[str, Field(min_length=1), AfterValidator(check_regex)]
Host = Annotated[str, AnyCase, AfterValidator(_host)]
Text = Annotated[str, Field(min_length=1), AfterValidator(str.strip)]


def _allow_comments(schema: dict[str, Any]) -> None:
    schema.setdefault("properties", {})[COMMENT] = {}


class Block(BaseModel):
    """A part of a policy. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, json_schema_extra=_allow_comments
    )
