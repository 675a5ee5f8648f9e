"""The headers of a request to an HTTP server: the user's own, and those that mirror its body."""

import base64
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from openguardrails.adapters.mcp.messages import Message, member, stated_version
from openguardrails.contract.errors import OGRError
from openguardrails.secrets import known
from openguardrails.secrets.variables import secret_values

VERSION, SESSION = "mcp-protocol-version", "mcp-session-id"
_NAME = re.compile(r"[!#$%&'*+.^_`|~\w-]+", re.ASCII)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PLAIN = re.compile(r"(?!=\?base64\?)(?:[!-~](?:[ -~]*[!-~])?)?")
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


class Given(NamedTuple):
    headers: dict[str, str]
    secrets: known.Values


def given(lines: Iterable[str]) -> Given:
    """From `Name: value`, where `${VARIABLE}` stands for its value. No error shows a value."""
    headers, variables = {}, []
    for number, line in enumerate(lines, 1):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (colon and _NAME.fullmatch(name)):
            raise OGRError(f'write header {number} as "Name: value"')
        value = _VARIABLE.sub(lambda match: _variable(match[1]), value).strip()
        if not (value.isascii() and value.isprintable()):
            raise OGRError(f"the header {name} holds a character that HTTP can't carry")
        headers[name.lower()] = value
        is_login = name.lower().endswith(("authorization", "cookie"))
        variables.append(("TOKEN" if is_login else name.upper().replace("-", "_"), value.rpartition(" ")[2]))
    return Given(headers, secret_values(variables))


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise OGRError(
            f"the variable {name} is not set; add it to the server's \"env\" in the client's settings"
        )
    return value


def mirrored(request: Message, schema_of: Callable[[str], Any]) -> dict[str, str]:
    """From 2026-07-28 on, a server refuses a request whose headers don't repeat these parts of it."""
    if not (version := stated_version(request)):
        return {}
    method, params = request["method"], member(request, "params")
    values = {VERSION: version, "mcp-method": method}
    if isinstance(
        name := params.get("taskId" if method.startswith("tasks/") else _NAMED_BY.get(method, "")), str
    ):
        values["mcp-name"] = name
        if method == "tools/call":
            values |= _marked_arguments(schema_of(name), params.get("arguments"))
    return {header: _encoded(value) for header, value in values.items()}


def _marked_arguments(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    header = member(schema).get("x-mcp-header")
    if isinstance(header, str) and _NAME.fullmatch(header) and isinstance(value, str | int | float):
        yield f"mcp-param-{header.lower()}", str(value).lower() if isinstance(value, bool) else str(value)
    for key, item in member(value).items():
        if its_schema := member(schema, "properties", key):
            yield from _marked_arguments(its_schema, item)


def _encoded(value: str) -> str:
    if _PLAIN.fullmatch(value):
        return value
    return f"=?base64?{base64.b64encode(value.encode(errors='replace')).decode()}?="
