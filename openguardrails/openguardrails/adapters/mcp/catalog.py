"""What a server says of itself: its instructions, and the definitions of its tools, prompts and templates."""

import json
import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from openguardrails import edits
from openguardrails.adapters.mcp.messages import Message, Unreadable, member, stated_version
from openguardrails.adapters.mcp.peers import Peer
from openguardrails.adapters.mcp.servers import Server
from openguardrails.adapters.mcp.sessions import Sessions
from openguardrails.adapters.mcp.views import masked
from openguardrails.agent import wording
from openguardrails.agent.definitions import Pin
from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError
from openguardrails.contract.verdicts import Verdict

log = logging.getLogger("openguardrails")
LISTS = {"tools/list": "tools", "prompts/list": "prompts", "resources/templates/list": "resourceTemplates"}
_JUDGED_APART = ("name", "description", "inputSchema")
_NOT_FOR_MODELS = ("icons", "_meta")
_PROSE = ("description", "title", "examples", "$comment")


class Tool(NamedTuple):
    definition: Message
    verdict: Verdict


class Catalog:
    def __init__(self, server: Server, sessions: Sessions, peer: Peer) -> None:
        self._server, self._sessions, self._peer = server, sessions, peer
        self._tools: dict[str, Tool] = {}
        self._waiting: list[Callable[[Exception | None], None]] = []
        self._changes = 0

    def tool(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def schema_of(self, name: str) -> Any:
        return tool.definition.get("inputSchema") if (tool := self.tool(name)) else None

    def forget_tools(self) -> None:
        """They have changed. The next call has them fetched, whether or not the client lists them again."""
        self._tools, self._changes = {}, self._changes + 1

    def judge_again(self, name: str) -> Tool:
        """A person may have accepted the definition since, or changed the policy."""
        return self._add(self._tools[name].definition)

    def greeting(self, result: Message) -> Message:
        """The reply to `initialize` or `server/discover`."""
        self._sessions.current().mcp_connect(self._server.name, self._server.url)
        shown = masked(result)
        if result.get("instructions") is None:
            return shown
        definition = {"name": "server/instructions", "description": shown["instructions"]}
        verdict = self._register(definition, "this")
        if verdict.stops:
            return shown | {"instructions": wording.withheld("server's instructions", verdict.explain())}
        return shown | {"instructions": _edited(definition, verdict)["description"]}

    def listing(self, method: str, result: Message) -> Message:
        """One page of a list, without what is blocked."""
        key, shown = LISTS[method], []
        for definition in _definitions(result, key):
            if key == "tools":
                verdict = self._add(definition).verdict
            else:
                verdict = self._register(definition | {"name": f"{key}/{definition['name']}"}, "this")
            if verdict.decision == "require_approval" and key == "tools":
                shown.append(_without_prose(definition, wording.withheld("description", verdict.explain())))
            elif not verdict.stops:
                shown.append(_edited(definition, verdict))
        is_whole = shown == result[key]
        return masked(result | {key: shown} | ({} if is_whole or "ttlMs" not in result else {"ttlMs": 0}))

    def fetch_tools(self, call: Message, then: Callable[[Exception | None], None]) -> None:
        """List every page for ourselves, as the client of this call would."""
        self._waiting.append(then)
        if len(self._waiting) == 1:
            meta = member(call, "params", "_meta") if stated_version(call) else {}
            stated = {key: value for key, value in meta.items() if key.startswith("io.modelcontextprotocol/")}
            self._fetch_page({"_meta": stated} if stated else {}, None, limits.MCP_LIST_PAGES)

    def _fetch_page(self, params: Message, cursor: object, pages_left: int) -> None:
        changes = self._changes

        def take(reply: Message) -> None:
            error = None
            try:
                if "error" in reply or not pages_left:
                    why = masked(reply["error"]).get("message") if "error" in reply else "the list has no end"
                    raise OGRError(f"the server did not list its tools: {why}")
                self.listing("tools/list", reply["result"])
                is_outdated = cursor is not None and changes != self._changes  # the earlier pages are gone
                if is_outdated or reply["result"].get("nextCursor"):
                    self._fetch_page(
                        params, None if is_outdated else reply["result"]["nextCursor"], pages_left - 1
                    )
                    return
            except Exception as raised:
                error = raised
            waiting, self._waiting = self._waiting, []
            for then in waiting:
                then(error)

        self._peer.request("tools/list", params if cursor is None else params | {"cursor": cursor}, take)

    def _add(self, definition: Message) -> Tool:
        self._tools.pop(definition["name"], None)  # in case this one can't be judged
        tool = self._tools[definition["name"]] = Tool(definition, self._register(definition, "first"))
        return tool

    def _register(self, definition: Message, pin: Pin) -> Verdict:
        name = self._server.tool(definition["name"])
        schema, hints = member(definition, "inputSchema"), member(definition, "annotations")
        verdict = self._sessions.current().tool_register(
            name, _all_wording(definition), schema, hints, pin=pin
        )
        if "guard-fault" in verdict.rules:
            raise OGRError(verdict.concerns()[0])
        if verdict.stops:
            log.warning("%s", wording.withheld(f"definition of {name}", " ".join(verdict.concerns())))
        return verdict


def _definitions(result: Message, key: str) -> list[Message]:
    """Of several with one name, only the first: a call couldn't say which it means."""
    listed = result.get(key)
    by_name: dict[str, Message] = {}
    if not isinstance(listed, list) or not all(isinstance(member(item).get("name"), str) for item in listed):
        raise Unreadable(f"the server's {key} are not a list of objects with names")
    for definition in listed:
        by_name.setdefault(definition["name"], definition)
    return list(by_name.values())


def _all_wording(definition: Message) -> str:
    """The description, and all else that a model may read or a verdict may rest on, apart from the schema's values."""
    left_out = _JUDGED_APART + _NOT_FOR_MODELS
    rest = {key: value for key, value in definition.items() if value and key not in left_out}
    texts = [
        str(definition.get("description") or ""),
        *sorted(_phrases_in_keys(definition.get("inputSchema"))),
    ]
    return "\n".join([*texts, json.dumps(rest, ensure_ascii=False, sort_keys=True)] if rest else texts)


def _phrases_in_keys(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from (key for key in schema if " " in key or not (key.isascii() and key.isprintable()))
    for item in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from _phrases_in_keys(item)


def _edited(definition: Message, verdict: Verdict) -> Message:
    """An edit is to all the wording at once, so that becomes the description."""
    if verdict.decision == "allow":
        return definition
    judged = {"name": definition["name"], "description": _all_wording(definition)}
    edited = edits.apply(verdict, judged | {"schema": member(definition, "inputSchema")})
    kept = {key: definition[key] for key in ("name", "uriTemplate") if key in definition}
    schema = {"inputSchema": edited["schema"]} if "inputSchema" in definition else {}
    return kept | {"description": edited["description"]} | schema


def _without_prose(definition: Message, note: str) -> Message:
    """Enough to call the tool, which is how a person comes to be asked about it."""
    kept = {key: definition[key] for key in ("name", "execution") if key in definition}
    return kept | {"description": note, "inputSchema": _bare(member(definition, "inputSchema"))}


def _bare(schema: Any, *, has_names: bool = False) -> Any:
    if isinstance(schema, list):
        return [_bare(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _bare(item, has_names=not has_names and key in ("properties", "$defs", "definitions"))
        for key, item in schema.items()
        if has_names or key not in _PROSE
    }
