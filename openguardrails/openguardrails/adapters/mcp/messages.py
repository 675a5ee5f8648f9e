"""Read JSON-RPC. What goes on is written anew from what was read, so nobody can read it another way."""

import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NoReturn

from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError

Message = dict[str, Any]

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CONTENT_KEYS = ("content", "contents", "messages", "structuredContent")
# The members of a body that decide how it is judged
_DECISIVE = frozenset(
    {*CONTENT_KEYS, *"name arguments uri tools prompts resourceTemplates instructions".split()}
)


class Unreadable(OGRError):
    """A message that can't be judged. `id` is its own, if that much was clear."""

    def __init__(self, why: str, code: int = INVALID_REQUEST, id: str | int | None = None) -> None:
        super().__init__(why)
        self.code, self.id = code, id


class Lines:
    """Cuts a stream into lines. Of one that is too long, only enough is kept to tell that it is."""

    def __init__(self, longest: int = limits.MCP_MESSAGE_BYTES) -> None:
        self._longest, self._begun = longest, bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._add(end)
            yield self.rest()
        self._add(rest)

    def rest(self) -> bytes:
        line, self._begun = bytes(self._begun), bytearray()
        return line

    def _add(self, piece: bytes) -> None:
        self._begun += piece[: self._longest + 1 - len(self._begun)]


def _not_a_number(text: str) -> NoReturn:
    raise ValueError(f"{text[:20]} is not a number that JSON can hold")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _not_a_number(text)


_DECODER = json.JSONDecoder(parse_constant=_not_a_number, parse_float=_finite)  # orjson rounds large integers


def parse(line: bytes) -> Any:
    if len(line) > limits.MCP_MESSAGE_BYTES:
        raise Unreadable(f"the message is larger than {limits.MCP_MESSAGE_BYTES // limits.MB} MB")
    try:
        return _DECODER.decode(line.decode(errors="replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"the message is not JSON: {error}", PARSE_ERROR) from None


def checked(data: Any) -> Message:
    """A request, a notification or a reply, with no member that JSON-RPC doesn't define."""
    if not isinstance(data, dict):
        raise Unreadable("a message must be an object")
    id = data["id"] if is_id(data.get("id")) else None
    kinds = [key for key in ("method", "result", "error") if data.get(key) is not None]
    if data.get("jsonrpc") != "2.0" or len(kinds) != 1:
        raise Unreadable('a message needs "jsonrpc": "2.0", and one of method, result and error', id=id)
    kind = kinds[0]
    if id is None and kind != "error" and ("id" in data or kind == "result"):
        raise Unreadable("an id must be a string or an integer")
    message: Message = {"jsonrpc": "2.0"} if id is None else {"jsonrpc": "2.0", "id": id}
    message[kind], key = data[kind], "params" if kind == "method" else kind
    if kind == "method" and not isinstance(data["method"], str):
        raise Unreadable("the method must be a string", id=id)
    if data.get(key) is not None:
        if not isinstance(data[key], dict):
            raise Unreadable(f'"{key}" must be an object', id=id)
        refuse_lookalikes(data[key], _DECISIVE, id)
        message[key] = data[key]
    return message


def is_id(value: Any) -> bool:
    return type(value) in (str, int)


def refuse_lookalikes(given: Iterable[str], known: Collection[str], id: str | int | None = None) -> None:
    """Some JSON readers, such as Go's, take `pAth` for `path`."""
    if others := [name for name in given if name not in known]:
        folded = {name.casefold(): name for name in known}
        for name in others:
            if meant := folded.get(name.casefold()):
                raise Unreadable(f"{name!r} could be taken for {meant!r}; write that", INVALID_PARAMS, id)


def member(data: Any, *keys: str) -> Mapping[str, Any]:
    """The object under these keys, or an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def stated_version(request: Message) -> str:
    """From 2026-07-28 on there is no handshake, and each request states its version."""
    version = member(request, "params", "_meta").get(_VERSION_KEY)
    return version if isinstance(version, str) else ""


def said_of_client(request: Message, what: str, in_handshake: str) -> Mapping[str, Any]:
    if request["method"] == "initialize":
        return member(request, "params", in_handshake)
    return member(request, "params", "_meta", f"io.modelcontextprotocol/{what}")


def notification(method: str, **params: Any) -> Message:
    return {"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {})


def failure(text: str, code: int = INTERNAL_ERROR) -> Message:
    """The body of a reply."""
    return {"error": {"code": code, "message": text}}


def reply_to(id: str | int | None, body: Message) -> Message:
    return {"jsonrpc": "2.0", **body, "id": id}
