"""What tools and their servers have said of themselves, and what the guard made of it."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Any, Literal

from openguardrails.contract import limits
from openguardrails.contract.calls import ADDRESS, Hints
from openguardrails.contract.verdicts import Verdict
from openguardrails.engine.composition import tighten
from openguardrails.state import Store, entries

FORMAT_VERSION = 1
Pin = Literal["first", "this", "none"]

_MCP_SERVER = re.compile(r"mcp__(.+?)__")
_HINT_CHARS = 200
_ADDRESSES = 100  # for each tool, and tools that have any
_NO_RECIPIENT = re.compile(r"^(?:https?://|www\.)|@example\.(?:com|org|net)\.?$")


def server_of(tool: str) -> str:
    """The MCP server that a tool's name shows, if any."""
    match = _MCP_SERVER.match(tool)
    return match[1] if match else ""


def usual_pin(tool: str) -> Pin:
    """A host's own tools are reworded with each release and setting, so only a server's are pinned."""
    return "first" if tool.startswith("mcp_") else "none"


def digest_of(definition: Mapping[str, Any]) -> bytes:
    return sha256(json.dumps(definition, sort_keys=True, default=str).encode()).digest()


class Definitions:
    def __init__(self, store: Store) -> None:
        self._store = store

    def pin(self, tool: str, digest: bytes, *, replace_earlier: bool = False) -> bool:
        """Pin a definition, unless an earlier one stays. Returns whether it differs from the pinned one."""

        def choose(earlier: bytes | None) -> bytes:
            return digest if replace_earlier else earlier or digest

        return self._store.update(f"definition:{tool}", choose, limits.SESSION_SECONDS) != digest

    def note_tool(self, tool: str, hints: Hints, digest: bytes, verdict: Verdict) -> None:
        hints = hints._replace(description=hints.description[:_HINT_CHARS])
        self._write(f"tool:{tool}", {"hints": hints, "digest": digest.hex(), "stop": _stop(verdict)})

    def note_server(self, server: str, verdict: Verdict) -> None:
        self._write(f"server:{server}", {"stop": _stop(verdict)})

    def note_addresses(self, tool: str, definition: str) -> None:
        """A definition is outside text too, and every session on this store may be shown it."""
        found = [address for address in ADDRESS.findall(definition) if not _NO_RECIPIENT.search(address)]

        def add(stored: bytes | None) -> bytes:
            tools = entries.decode(stored, FORMAT_VERSION).get("tools", {}) | {tool: found[:_ADDRESSES]}
            return entries.encode({"tools": dict(list(tools.items())[-_ADDRESSES:])}, FORMAT_VERSION)

        if found:
            self._store.update("described", add, limits.SESSION_SECONDS)

    def addresses(self) -> dict[str, list[str]]:
        """The mail addresses, accounts and phone numbers that each tool's definition holds."""
        return dict(self._read("described").get("tools", {}))

    def hints(self, tool: str) -> Hints | None:
        stored = self._read(f"tool:{tool}").get("hints")
        return Hints(*stored) if stored else None

    def objection(self, tool: str) -> Verdict | None:
        """The stop that a tool's definition or its server has earned. Each call to the tool inherits it."""
        stops = [Verdict.from_wire(stop) for key in _keys(tool) if (stop := self._read(key).get("stop"))]
        return tighten(stops[0], stops[-1]) if stops else None

    def accept(self, tool: str) -> None:
        """A person approved a call, so a definition that needed approval is now the known one."""
        for key in _keys(tool):
            entry = self._read(key)
            if (entry.get("stop") or {}).get("decision") == "require_approval":
                self._write(key, entry | {"stop": None})
                if "digest" in entry:
                    self.pin(tool, bytes.fromhex(entry["digest"]), replace_earlier=True)

    def _read(self, key: str) -> dict[str, Any]:
        return entries.decode(self._store.get(key), FORMAT_VERSION)

    def _write(self, key: str, entry: Mapping[str, Any]) -> None:
        self._store.update(key, lambda _: entries.encode(entry, FORMAT_VERSION), limits.SESSION_SECONDS)


def _keys(tool: str) -> list[str]:
    return [f"tool:{tool}", f"server:{server}"] if (server := server_of(tool)) else [f"tool:{tool}"]


def _stop(verdict: Verdict) -> dict[str, Any] | None:
    return replace(verdict, modifications=None).to_wire() if verdict.stops else None
