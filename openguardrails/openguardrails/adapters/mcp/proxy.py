"""Route each message between the client and the server. This does no I/O, and never waits or raises."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from openguardrails import secrets
from openguardrails.adapters.mcp import calls, messages, results
from openguardrails.adapters.mcp.catalog import LISTS, Catalog
from openguardrails.adapters.mcp.messages import Message, Unreadable, failure, member, reply_to
from openguardrails.adapters.mcp.peers import Batch, Client, Peer
from openguardrails.adapters.mcp.servers import Server
from openguardrails.adapters.mcp.sessions import Sessions
from openguardrails.adapters.mcp.views import masked, masked_request
from openguardrails.agent import wording
from openguardrails.agent.guard import Guard
from openguardrails.contract import limits

log = logging.getLogger("openguardrails")
Send = Callable[[Any], None]

_CANCELLED, _LISTEN = "notifications/cancelled", "subscriptions/listen"
_GREETINGS = ("initialize", "server/discover")
_TASK_STATES = ("tasks/get", "notifications/tasks", "notifications/tasks/status")
# The agent doesn't read the replies to these.
_HOUSEKEEPING = frozenset(
    "ping logging/setLevel completion/complete resources/subscribe resources/unsubscribe subscriptions/listen "
    "tasks/list tasks/cancel tasks/update".split()
)
_JUDGED = (*calls.METHODS, *LISTS, *_GREETINGS)
_NOISE_CHARS = 200


class Proxy:
    def __init__(
        self, guard: Guard, server: Server, to_client: Send, to_server: Send, client: str | None = None
    ) -> None:
        self._client, self._server = Client(to_client), Peer(to_server)
        self._sessions = Sessions(guard, server, client)
        self.catalog = Catalog(server, self._sessions, self._server)
        self._calls = calls.Calls(server, self._sessions, self.catalog, self._client, self._forward)

    @property
    def is_busy(self) -> bool:
        """Whether the client still waits for a reply. A subscription has none."""
        return any(entry.request["method"] != _LISTEN for entry in self._client.open.values())

    def from_client(self, line: bytes) -> None:
        batch = None
        try:
            data = messages.parse(line)
        except Unreadable as error:
            self._reject(error, None)
            return
        if isinstance(data, list) and data:
            batch = Batch()
        for item in data if batch else [data]:
            try:
                self._take_from_client(messages.checked(item), batch)
            except Unreadable as error:
                if _is_reply(item) and error.id is not None:
                    self._client.replied(reply_to(error.id, failure(str(error))))
                else:
                    self._reject(error, batch)
            except Exception as error:
                log.error("a message from the client was dropped: %s", wording.cause(error))
        self._client.count_off(batch)

    def from_server(self, line: bytes) -> None:
        try:
            data = messages.parse(line)
        except Unreadable as error:
            if b'"jsonrpc"' in line or len(line) > limits.MCP_MESSAGE_BYTES:  # it may have been any reply
                self.server_failed(f"OpenGuardrails can't read what the server sent: {error}.")
            text = secrets.mask(line[: 64 * limits.KB].decode(errors="replace"))
            log.warning(
                "the server printed something other than MCP: %s", wording.one_line(text, _NOISE_CHARS)
            )
            return
        for item in data if isinstance(data, list) else [data]:
            try:
                self._take_from_server(messages.checked(item))
            except Exception as error:
                log.warning("a message from the server was dropped: %s", wording.cause(error))
                if messages.is_id(id := member(item).get("id")):
                    reply = reply_to(id, failure(wording.unreadable(error)))
                    (self._server.replied if _is_reply(item) else self._server.send)(reply)

    def client_left(self) -> None:
        """Nobody can answer any more, so what was being asked is held."""
        for request, _ in list(self._client.awaited.values()):
            self._client.replied(reply_to(request["id"], failure("The client has closed the connection.")))

    def server_failed(self, why: str, id: object = None) -> None:
        """No reply will come to this request, or to any. One that was answered already is left alone."""
        for request, _ in list(self._server.awaited.values()):
            if request["id"] == id or (id is None and request["method"] != _LISTEN):
                self._server.replied(reply_to(request["id"], failure(why)) | {"is_ours": True})

    def server_left(self, why: str) -> None:
        self.client_left()
        for entry in list(self._client.open.values()):
            self._client.answer(entry.request, failure(why))

    def awaits(self, id: object) -> bool:
        return str(id) in self._server.awaited

    def _reject(self, error: Unreadable, batch: Batch | None) -> None:
        id = None if str(error.id) in self._client.open else error.id
        self._client.deliver(reply_to(id, failure(wording.unreadable(error), error.code)), batch)

    def _take_from_client(self, message: Message, batch: Batch | None) -> None:
        method = message.get("method")
        if method is None:
            if "id" in message:
                self._client.replied(message)
        elif "id" in message:
            self._client.opened(message, batch)
            with self._client.failing(message):
                self._start(message)
        elif method == _CANCELLED:
            self._client.cancelled(member(message, "params").get("requestId"), message)
        elif method.strip().casefold() in _JUDGED:
            log.warning("%s was dropped, since it has no id", method.strip())
        else:
            self._server.send(message)

    def _start(self, request: Message) -> None:
        method, params = request["method"], member(request, "params")
        if method.strip().casefold() in _JUDGED and method not in _JUDGED:
            raise Unreadable(f"write {method!r} as {method.strip().casefold()!r}")
        self._sessions.client_is(messages.said_of_client(request, "clientInfo", "clientInfo").get("name"))
        if method == "initialize":
            self._calls.capabilities = member(params, "capabilities")
        if method in calls.METHODS:
            self._calls.start(request)
        else:
            self._forward(request, params, partial(self._shown, request))

    def _forward(
        self, request: Message, params: Mapping[str, Any], shown: Callable[[Message], Message]
    ) -> None:
        def take(reply: Message) -> None:
            with self._client.failing(request):
                self._client.answer(
                    request, {"error": reply["error"]} if "is_ours" in reply else shown(reply)
                )

        def cancel(notification: Message) -> None:
            self._server.forget(request["id"])
            self._server.send(notification)

        if answers := member(params, "inputResponses"):
            params = {**params, "inputResponses": {key: self._answer(one) for key, one in answers.items()}}
        self._client.if_cancelled(request, cancel)
        self._server.relay(request | {"params": params} if params else request, take)

    def _shown(self, request: Message, reply: Message) -> Message:
        method = request["method"]
        if method not in (*_JUDGED, *_TASK_STATES) and method not in _HOUSEKEEPING:
            return self._calls.reply(request, reply)
        if "error" in reply:
            return {"error": masked(reply["error"])}
        if method in _GREETINGS:
            return {"result": self.catalog.greeting(reply["result"])}
        if method in LISTS:
            return {"result": self.catalog.listing(method, reply["result"])}
        if method in _TASK_STATES:
            return {"result": self._calls.task_state(reply["result"])}
        return {"result": results.in_progress(reply["result"])}

    def _answer(self, result: Any) -> Any:
        """What the client gives the server. A model's words are masked, and the person's are their own."""
        if isinstance(roots := member(result).get("roots"), list):
            self._sessions.roots_are(member(root).get("uri") for root in roots)
        return masked(result) if "role" in member(result) else result

    def _take_from_server(self, message: Message) -> None:
        method, params = message.get("method"), dict(member(message, "params"))
        if method is None:
            if "id" not in message:
                raise Unreadable(
                    f"it is an error for no request: {masked(message['error']).get('message')!r}"
                )
            self._server.replied(message)
        elif "id" in message:
            self._relay_to_client(message)
        elif method in _TASK_STATES:
            self._client.send(message | {"params": self._calls.task_state(params)})
        elif not (method == _CANCELLED and self._client.is_own(params.get("requestId"))):
            if method == "notifications/tools/list_changed":
                self.catalog.forget_tools()
            elif method == _CANCELLED:
                self._client.forget(params.get("requestId"))
            self._client.send(masked_request(message))

    def _relay_to_client(self, request: Message) -> None:
        def take(reply: Message) -> None:
            try:
                body = (
                    {"result": self._answer(reply["result"])}
                    if "result" in reply
                    else {"error": reply["error"]}
                )
            except Exception as error:
                body = failure(wording.unreadable(error))
            self._server.send(reply_to(request["id"], body))

        if self._client.is_own(request["id"]) or str(request["id"]) in self._client.awaited:
            raise Unreadable(f"the id {request['id']!r} is in use")
        self._client.relay(masked_request(request), take)


def _is_reply(data: Any) -> bool:
    return isinstance(data, dict) and data.get("method") is None and ("result" in data or "error" in data)
