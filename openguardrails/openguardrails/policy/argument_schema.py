"""JSON Schema for a tool's arguments. Its patterns run on RE2, and it never fetches a reference."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry

from openguardrails._util.regex import compile_regex
from openguardrails.policy.fields import check_regex


def _pattern(
    _validator: Validator, pattern: str, value: object, _schema: object
) -> Iterator[ValidationError]:
    if isinstance(value, str) and not compile_regex(pattern).search(value.encode(errors="replace")):
        yield ValidationError(f"must match {pattern}")


_Validator = validators.extend(Draft202012Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]


def _check(schema: object) -> None:
    for key, value in (
        schema.items() if isinstance(schema, dict) else enumerate(schema) if isinstance(schema, list) else ()
    ):
        if key == "pattern" and isinstance(value, str):
            check_regex(value)
        elif key == "$ref" and isinstance(value, str) and not value.startswith("#"):
            raise ValueError("a $ref must point inside this schema")
        elif key == "patternProperties":
            raise ValueError('"patternProperties" is not supported; use "propertyNames" with a "pattern"')
        _check(value)


def validator_for(schema: dict[str, Any]) -> Validator:
    """Raises ValueError for a schema that is invalid."""
    _check(schema)
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema at {error.json_path}: {error.message}") from None
    validator: Validator = _Validator(schema, registry=Registry())
    return validator
