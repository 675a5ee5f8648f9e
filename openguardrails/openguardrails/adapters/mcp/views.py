"""What of a message is judged: its text, without binary data and without the protocol's own handles."""

import base64
from collections.abc import Mapping
from typing import Any

from openguardrails import secrets
from openguardrails.adapters.mcp.messages import Message, member
from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError

# They may look like secrets, and must come back as they were.
_HANDLES = frozenset(
    "nextCursor requestState taskId progressToken requestId elicitationId resultType".split()
) | {"io.modelcontextprotocol/subscriptionId"}
_FREE_FORM = ("structuredContent", "data")  # in these, any key is the server's own
_LONG_CHARS = 256  # a shorter text is also judged by the key that it stands under
_SHORTEST_SECRET = 12


class View:
    """`data` has the body's shape. A text that the structured result only repeats is left out of it."""

    def __init__(self, body: Message) -> None:
        self._body = {"content": body["content"], **body} if "content" in body else body
        self._seen: set[str] = set()
        self._free_keys: set[str] = set()
        self.data: Message = self._of(self._body, 0, is_free=False)

    @property
    def has_secret_key(self) -> bool:
        return any(len(key) >= _SHORTEST_SECRET and secrets.mask(key) != key for key in self._free_keys)

    def restored(self, edited: Message) -> Message:
        """The body, with the changes that were made to `data`."""
        restored: Message = _restore(self._body, self.data, edited, {}) if edited != self.data else self._body
        return restored

    def _of(self, value: Any, depth: int, *, is_free: bool) -> Any:
        if isinstance(value, str):
            if len(value) < _LONG_CHARS:
                return value
            if is_free and value in self._seen:
                return ""
            self._seen.add(value)
        elif depth > limits.ARGUMENT_DEPTH:
            raise LimitError(f"the data is nested more than {limits.ARGUMENT_DEPTH} levels deep")
        elif isinstance(value, list):
            return [self._of(item, depth + 1, is_free=is_free) for item in value]
        elif isinstance(value, dict):
            return self._of_object(value, depth + 1, is_free=is_free)
        return value

    def _of_object(self, value: Message, depth: int, *, is_free: bool) -> Message:
        view, encoded = {}, _encoded_key(value)
        if is_free:
            self._free_keys.update(value)
        for key, item in value.items():
            if key == encoded:
                view[key] = _text_in(item)
            elif key in _HANDLES and not is_free and isinstance(item, str):
                view[key] = None
            else:
                view[key] = self._of(item, depth, is_free=is_free or key in _FREE_FORM)
        return view


def masked(body: Message) -> Message:
    """For what is meant for a person or a log, and so is not labelled."""
    view = View(body)
    return view.restored(secrets.mask_data(view.data))


def masked_request(request: Message) -> Message:
    """One of the server's own. A page that the person must open keeps its address."""
    params = member(request, "params")
    if not params:
        return request
    shown = masked(dict(params))
    if request.get("method") == "elicitation/create" and "url" in params:
        shown = shown | {"url": params["url"]}
    if params.get("includeContext") == "allServers":  # it would get what other servers returned
        shown = shown | {"includeContext": "thisServer"}
    return request | {"params": shown}


def _encoded_key(block: Mapping[str, Any]) -> str | None:
    key = "data" if block.get("type") in ("image", "audio") else "blob"
    return key if isinstance(block.get(key), str) else None


def _decoded(text: str) -> bytes | None:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return None


def _text_in(encoded: str) -> str | None:
    """Any file may be sent as base64. Pictures, sound and archives hold NUL bytes, and text doesn't."""
    data = _decoded(encoded)
    if data is None:
        return encoded
    return None if b"\0" in data else data.decode(errors="surrogateescape")


def _restore(original: Any, seen: Any, edited: Any, texts: dict[str, str]) -> Any:
    """`texts` gathers what became of each long text, for the repeats that were left out."""
    if isinstance(original, dict) and isinstance(edited, dict):
        encoded = _encoded_key(original)
        restored = {}
        for key, item in edited.items():
            if key not in original:
                restored[key] = item
            elif key == encoded and isinstance(item, str) and _decoded(original[key]) is not None:
                restored[key] = base64.b64encode(item.encode(errors="surrogateescape")).decode()
            else:
                restored[key] = _restore(original[key], seen[key], item, texts)
        return restored
    if isinstance(original, list) and isinstance(edited, list) and len(original) == len(edited):
        return [_restore(*items, texts) for items in zip(original, seen, edited, strict=True)]
    if isinstance(original, str) and seen != original and edited == seen:
        return original if seen is None else texts.get(original, "")
    if isinstance(original, str) and isinstance(edited, str):
        texts.setdefault(original, edited)
    return edited
