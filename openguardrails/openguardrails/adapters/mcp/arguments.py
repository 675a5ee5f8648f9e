"""Make a call's arguments mean the same to the guard as to the server."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from openguardrails.adapters.mcp.messages import (
    INVALID_PARAMS,
    Message,
    Unreadable,
    member,
    parse,
    refuse_lookalikes,
)

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_SCHEMA_DEPTH = 8


def unambiguous(arguments: Any, schema: Any) -> Message:
    """Models often send a list as JSON text, and servers then decode it. So it is judged and sent decoded."""
    if arguments is None:
        return {}
    if not isinstance(arguments, dict):
        raise Unreadable("the arguments must be an object", INVALID_PARAMS)
    decoded = {
        key: _decoded(value, member(schema, "properties", key), schema) for key, value in arguments.items()
    }
    _check_names(decoded, schema, schema, _SCHEMA_DEPTH)
    return decoded


def _decoded(value: Any, schema: Any, root: Any) -> Any:
    if isinstance(value, str) and (kind := {"[": "array", "{": "object"}.get(value.lstrip()[:1])):
        types = (form.get("type") for form in _forms(schema, root, _SCHEMA_DEPTH))
        if any(kind == allowed or (isinstance(allowed, list) and kind in allowed) for allowed in types):
            with suppress(Unreadable):
                return parse(value.encode(errors="replace"))
    return value


def _check_names(value: Any, schema: Any, root: Any, depth: int) -> None:
    for form in _forms(schema, root, _SCHEMA_DEPTH) if depth and isinstance(value, dict | list) else ():
        if isinstance(value, list):
            children = [(item, form.get("items")) for item in value]
        else:
            properties = member(form, "properties")
            refuse_lookalikes(value, properties)
            children = [(item, properties.get(key)) for key, item in value.items()]
        for item, its_schema in children:
            _check_names(item, its_schema, root, depth - 1)


def _forms(schema: Any, root: Any, depth: int) -> Iterator[Message]:
    """A schema, with those that it refers to or offers."""
    if not (depth and isinstance(schema, dict)):
        return
    yield schema
    if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#/"):
        yield from _forms(member(root, *reference.split("/")[1:]), root, depth - 1)
    for key in _ALTERNATIVES:
        for offered in schema[key] if isinstance(schema.get(key), list) else ():
            yield from _forms(offered, root, depth - 1)
