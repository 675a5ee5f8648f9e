"""The two ends of the proxy, and the requests that are open with each."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from openguardrails.adapters.mcp.messages import Message, Unreadable, failure, reply_to
from openguardrails.agent import wording
from openguardrails.contract.wire import new_id

log = logging.getLogger("openguardrails")
OnReply = Callable[[Message], None]


class Peer:
    """A reply counts only if this peer was sent the request. Ids are compared as text, as some peers do."""

    def __init__(self, send: Callable[[Any], None]) -> None:
        self.send = send
        self.awaited: dict[str, tuple[Message, OnReply]] = {}
        self._prefix, self._numbers = f"ogr-{new_id()}-", count(1)  # the other end never sees it

    def request(self, method: str, params: Message, on_reply: OnReply) -> str:
        """Send a request of the proxy's own. Returns its id."""
        id = f"{self._prefix}{next(self._numbers)}"
        self.relay({"jsonrpc": "2.0", "id": id, "method": method, "params": params}, on_reply)
        return id

    def is_own(self, id: object) -> bool:
        return str(id).startswith(self._prefix)

    def relay(self, request: Message, on_reply: OnReply) -> None:
        self.awaited[str(request["id"])] = request, on_reply
        self.send(request)

    def replied(self, reply: Message) -> None:
        if awaited := self.forget(reply["id"]):
            awaited[1](reply)

    def forget(self, id: object) -> tuple[Message, OnReply] | None:
        return self.awaited.pop(str(id), None)


@dataclass
class Batch:
    """Its replies go back together."""

    unanswered: int = 1  # one stands for the reading of the batch itself
    replies: list[Message] = field(default_factory=list)


@dataclass
class _Open:
    request: Message
    batch: Batch | None
    on_cancel: Callable[[Message], None] = lambda _: None


class Client(Peer):
    """Each of its requests is answered once, unless it is cancelled."""

    def __init__(self, send: Callable[[Any], None]) -> None:
        super().__init__(send)
        self.open: dict[str, _Open] = {}

    def opened(self, request: Message, batch: Batch | None) -> None:
        if str(request["id"]) in self.open:
            raise Unreadable(f"the id {request['id']!r} belongs to a request that is still open")
        self.open[str(request["id"])] = _Open(request, batch)
        if batch:
            batch.unanswered += 1

    def is_waiting_for(self, request: Message) -> bool:
        entry = self.open.get(str(request["id"]))
        return entry is not None and entry.request is request

    def if_cancelled(self, request: Message, act: Callable[[Message], None]) -> None:
        self.open[str(request["id"])].on_cancel = act

    def cancelled(self, id: object, notification: Message) -> None:
        if entry := self.open.pop(str(id), None):
            self.count_off(entry.batch)
            entry.on_cancel(notification)

    def answer(self, request: Message, body: Message) -> None:
        if self.is_waiting_for(request):
            batch = self.open[str(request["id"])].batch
            self.deliver(reply_to(request["id"], body), batch)
            del self.open[str(request["id"])]  # only now, in case it could not be written
            self.count_off(batch)

    def deliver(self, reply: Message, batch: Batch | None) -> None:
        if batch:
            batch.replies.append(reply)
        else:
            self.send(reply)

    def count_off(self, batch: Batch | None) -> None:
        if batch:
            batch.unanswered -= 1
            if batch.replies and not batch.unanswered:
                self.send(batch.replies)

    @contextmanager
    def failing(self, request: Message) -> Iterator[None]:
        """Whatever goes wrong in here, the request is refused."""
        try:
            yield
        except Unreadable as error:
            self.answer(request, failure(wording.unreadable(error), error.code))
        except Exception as error:
            log.error("%s was refused: %s", request["method"], wording.cause(error))
            self.answer(request, failure(wording.fault(error)))
