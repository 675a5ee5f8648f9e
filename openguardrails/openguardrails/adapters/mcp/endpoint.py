"""A server that is reached over streamable HTTP."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx

from openguardrails import secrets
from openguardrails._util.json_text import dumps
from openguardrails.adapters.mcp import headers, messages
from openguardrails.adapters.mcp.event_stream import EventStream
from openguardrails.adapters.mcp.messages import Message, Unreadable, member, stated_version
from openguardrails.adapters.mcp.proxy import Proxy
from openguardrails.agent import wording
from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError

log = logging.getLogger("openguardrails")
_JSON, _EVENTS = "application/json", "text/event-stream"
_INITIALIZED = "notifications/initialized"
_CONNECT_SECONDS, _FAREWELL_SECONDS, _NOTICE_SECONDS = 30, 2, 30
_REDIRECTS = 5
_FRUITLESS_RESUMPTIONS = 3
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 60
_ADVICE = {
    401: 'Give its token with --header "Authorization: Bearer ${TOKEN}".',
    403: "Check that the token given with --header may use it.",
    404: "Check the URL. It often ends in /mcp.",
    405: "It may speak only the older SSE transport. Look for a URL that ends in /mcp.",
}


class _SessionEnded(OGRError):
    """The server has forgotten our session, so it did nothing with the request."""


class Endpoint:
    def __init__(self, url: str, shown_url: str, given: dict[str, str]) -> None:
        self._url, self._shown_url = httpx.URL(url), secrets.mask(shown_url)
        self._http = httpx.AsyncClient(
            headers={"accept": f"{_JSON}, {_EVENTS}", "content-type": _JSON} | given,
            timeout=httpx.Timeout(
                None, connect=_CONNECT_SECONDS
            ),  # the client decides how long a call may take
            limits=httpx.Limits(max_connections=None),
        )
        self._session: dict[str, str] = {}  # the headers that the handshake settled
        self._handshake: Message | None = None
        self._in_order = asyncio.Lock()  # a request must not overtake a notification
        self._tasks: set[asyncio.Task[None]] = set()
        self._stateless: dict[str, asyncio.Task[None]] = {}  # by request id
        self._listener: asyncio.Task[None] | None = None
        self._ended, self._code = asyncio.Event(), 0

    async def start(self, proxy: Proxy) -> None:
        self._proxy = proxy

    def send(self, message: Message) -> None:
        if "method" in message and "id" in message:
            task, id = self._spawn(self._request(message)), str(message["id"])
            if stated_version(message):
                self._stateless[id] = task
                task.add_done_callback(lambda _: self._stateless.pop(id, None))
            return
        is_cancel = message.get("method") == "notifications/cancelled"
        if is_cancel and (running := self._stateless.get(str(member(message, "params").get("requestId")))):
            running.cancel()  # with no session, hanging up is how to cancel
        else:
            self._spawn(self._notify(message))

    def stop(self, signal: int | None = None) -> None:
        self._code = 128 + signal if signal else self._code
        self._ended.set()

    async def wait(self) -> int:
        await self._ended.wait()
        self._proxy.server_left("The proxy is stopping.")
        with suppress(TimeoutError, httpx.HTTPError, OGRError):
            async with asyncio.timeout(_FAREWELL_SECONDS), self._in_order:
                for task in self._tasks:
                    task.cancel()
                if headers.SESSION in self._session:
                    async with self._open("DELETE", self._session):
                        pass
        await self._http.aclose()
        return self._code

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _request(self, request: Message) -> None:
        why = f"{self._shown_url} ended its reply without an answer."
        try:
            async with self._in_order:
                if request["method"] == "initialize":
                    await self._shake_hands(request, self._proxy.from_server)
            if request["method"] != "initialize":
                await self._post_in_session(request)
        except Exception as error:
            why = self._explained(error)
            log.warning("%s", why)
        self._proxy.server_failed(why, request["id"])

    async def _notify(self, message: Message) -> None:
        try:
            async with self._in_order:
                await self._post_notice(message)
        except Exception as error:
            log.warning("%s", self._explained(error))

    async def _post_notice(self, message: Message) -> None:
        async with asyncio.timeout(_NOTICE_SECONDS), self._open("POST", self._session, message) as response:
            _require_success(response)
            await _body_of(response)
        if message.get("method") == _INITIALIZED:
            if self._listener:
                self._listener.cancel()
            self._listener = self._spawn(self._listen(self._session))

    async def _shake_hands(self, request: Message, deliver: Callable[[bytes], None]) -> None:
        session: dict[str, str] = {}

        def take(data: bytes) -> None:
            with suppress(Unreadable):
                if isinstance(version := member(messages.parse(data), "result").get("protocolVersion"), str):
                    session[headers.VERSION] = version
                    self._session, self._handshake = session, request
            deliver(data)

        await self._post(request, session, take, lambda: self._session is not session)

    async def _post_in_session(self, request: Message) -> None:
        """A client on stdio can't know that a session has expired, so a new one is begun for it."""

        async def post() -> None:
            sent = headers.mirrored(request, self._proxy.catalog.schema_of) or self._session
            await self._post(
                request, sent, self._proxy.from_server, lambda: self._proxy.awaits(request["id"])
            )

        session = self._session
        try:
            await post()
        except _SessionEnded:
            async with self._in_order:
                if self._session is session and self._handshake:
                    await self._shake_hands(self._handshake, lambda _: None)
                    await self._post_notice(messages.notification(_INITIALIZED))
                    self._proxy.from_server(dumps(messages.notification("notifications/tools/list_changed")))
            await post()

    async def _post(
        self,
        request: Message,
        sent: dict[str, str],
        deliver: Callable[[bytes], None],
        is_open: Callable[[], bool],
    ) -> None:
        """A stream that breaks off is resumed if its events have ids. The request is never sent twice."""
        events = EventStream()
        async with self._open("POST", sent, request) as response:
            if response.status_code == 404 and headers.SESSION in sent:
                raise _SessionEnded("has ended the session")
            if request["method"] == "initialize" and headers.SESSION in response.headers:
                sent[headers.SESSION] = response.headers[headers.SESSION]
            if not (response.is_success and _type_of(response) == _EVENTS):
                deliver(await _lone_reply(response, request))
                return
            await _read_events(response, events, deliver, is_open)
        fruitless = 0
        while is_open() and events.last_id and fruitless < _FRUITLESS_RESUMPTIONS:
            await asyncio.sleep(events.retry_seconds)
            before = events.last_id
            with suppress(httpx.TransportError):
                await self._get(sent, events, deliver, is_open)
            fruitless = fruitless + 1 if events.last_id == before else 0

    async def _get(
        self,
        sent: dict[str, str],
        events: EventStream,
        deliver: Callable[[bytes], None],
        is_open: Callable[[], bool],
    ) -> None:
        resumed = {"last-event-id": events.last_id.decode("ascii", "ignore")} if events.last_id else {}
        async with self._open("GET", sent | resumed | {"accept": _EVENTS}) as response:
            if response.is_server_error:
                return
            _require_success(response)
            if _type_of(response) != _EVENTS:
                raise OGRError("offers no stream of events")
            await _read_events(response, events, deliver, is_open)

    async def _listen(self, session: dict[str, str]) -> None:
        """For what the server says unasked. It need not offer this stream."""
        events, pause, clock = EventStream(), 0.0, asyncio.get_running_loop().time
        with suppress(OGRError, httpx.HTTPError):
            while True:
                began = clock()
                with suppress(httpx.TransportError):
                    await self._get(session, events, self._proxy.from_server, lambda: True)
                self._proxy.catalog.forget_tools()  # word of a change may be missed now
                backoff = min(2 * pause, _LONGEST_PAUSE) if clock() - began < pause else 0
                await asyncio.sleep(pause := max(events.retry_seconds, backoff, _SHORTEST_PAUSE))

    @asynccontextmanager
    async def _open(
        self, method: str, sent: dict[str, str], message: Message | None = None
    ) -> AsyncIterator[httpx.Response]:
        """The headers may hold secrets, so a redirect is followed only within the server."""
        url, body = self._url, dumps(message) if message else None
        for _ in range(_REDIRECTS):
            async with self._http.stream(method, url, headers=sent, content=body) as response:
                if not response.has_redirect_location:
                    yield response
                    return
                url = url.join(response.headers["location"])
            if response.status_code not in (307, 308) or _origin(url) != _origin(self._url):
                target = secrets.mask(str(url.copy_with(userinfo=b"", query=None, fragment=None)))
                raise OGRError(f"redirects to {target}. If you trust that address, give it as --url")
        raise OGRError("redirects in a circle")

    def _explained(self, error: Exception) -> str:
        what = wording.cause(error)
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            what = f"can't be reached ({what})"
        elif not isinstance(error, OGRError):
            what = f"did not finish its reply ({what}). A call may have taken effect"
        return secrets.mask(f"{self._shown_url} {what.rstrip('.')}.")


def _origin(url: httpx.URL) -> tuple[object, ...]:
    return url.scheme, url.host, url.port


def _type_of(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _require_success(response: httpx.Response) -> None:
    if not response.is_success:
        raise OGRError(
            f"answered HTTP {response.status_code}. {_ADVICE.get(response.status_code, '')}".strip()
        )


async def _body_of(response: httpx.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limits.MCP_MESSAGE_BYTES:
            break
    return bytes(body)


async def _lone_reply(response: httpx.Response, request: Message) -> bytes:
    """An error may come with any status, and without the request's id."""
    body = await _body_of(response)
    try:
        reply = messages.parse(body)
    except Unreadable as error:
        _require_success(response)
        raise OGRError(
            f"answered with {_type_of(response) or 'nothing'}, and not with MCP: {error}"
        ) from None
    if "code" in member(reply, "error") and response.status_code not in (401, 403):
        return dumps(messages.reply_to(request["id"], {"error": reply["error"]}))
    _require_success(response)
    return body


async def _read_events(
    response: httpx.Response,
    events: EventStream,
    deliver: Callable[[bytes], None],
    is_open: Callable[[], bool],
) -> None:
    """Once the reply has come, the stream gets a moment to end, so that its connection can be used again."""
    events.reconnected()
    with suppress(httpx.TransportError, TimeoutError):
        async with asyncio.timeout(None) as deadline:
            async for chunk in response.aiter_bytes():
                for data in events.feed(chunk):
                    deliver(data)
                if not is_open() and deadline.when() is None:
                    deadline.reschedule(asyncio.get_running_loop().time() + _SHORTEST_PAUSE)
