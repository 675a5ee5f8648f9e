"""The routes. Clients go ahead on an error or a late reply, so whatever can't be judged answers `block`."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from openguardrails._util.json_text import dumps
from openguardrails.contract.errors import LimitError, OGRError
from openguardrails.contract.wire import new_id
from openguardrails.server import replies
from openguardrails.server.admission import Admission
from openguardrails.server.frames import Ask, Frame
from openguardrails.server.last_good import WorkerGuard
from openguardrails.server.link import Launch, Link, spawn
from openguardrails.server.settings import Settings, key_digest

log = logging.getLogger("openguardrails")

_GRACE_SECONDS = 0.3  # for recording a refusal after the deadline
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy's usual minute, so that the proxy closes first


def run(settings: Settings, host: str, port: int, workers: int) -> None:
    """Serve until stopped. A broken policy or store address raises before anything listens."""
    for name, tenant in settings.tenants.items():
        WorkerGuard(name, tenant.policy, is_first=True)
    settings.hand_down()
    uvicorn.run(
        f"{__name__}:worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )


def worker() -> Starlette:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    return create_app(Settings.inherited(), spawn)


def create_app(settings: Settings, launch: Launch) -> Starlette:
    api = _Api(settings, Link(launch))
    routes = [
        Route("/v1/evaluate", api.evaluate, methods=["POST"]),
        Route("/v1/heartbeat", api.heartbeat, methods=["POST"]),
        Route("/v1/health", api.health),
        Route("/v1/holds", partial(api.holds, Ask.LIST_HOLDS)),
        Route("/v1/holds/{id}", partial(api.holds, Ask.SHOW_HOLD)),
        Route("/v1/holds/{id}/release", partial(api.holds, Ask.RELEASE_HOLD), methods=["POST"]),
        Route("/v1/holds/{id}/drop", partial(api.holds, Ask.DROP_HOLD), methods=["POST"]),
    ]
    return Starlette(routes=routes, lifespan=api.lifespan)


class _Approver(NamedTuple):
    tenant: int
    name: str


class _Api:
    def __init__(self, settings: Settings, link: Link) -> None:
        self._seconds, self._body_bytes, self._link = settings.deadline_seconds, settings.body_bytes, link
        self._keys: dict[str, Admission] = {}
        self._approvers: dict[str, _Approver] = {}
        for number, (name, tenant) in enumerate(settings.tenants.items()):
            limit = tenant.requests_per_minute or settings.requests_per_minute
            self._keys |= dict.fromkeys(tenant.keys, Admission(number, name, limit))
            for person, keys in tenant.approvers.items():
                self._approvers |= dict.fromkeys(keys, _Approver(number, person))

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        await self._link.ask(Ask.HEALTH)  # so that the first request finds the policies loaded
        yield
        await self._link.close()

    async def evaluate(self, request: Request) -> Response:
        start = time.monotonic()
        caller = self._admit(request)
        if isinstance(caller, Response):
            return caller
        try:
            async with asyncio.timeout(self._seconds):
                body, workspace = await self._body(request), request.headers.get("ogr-workspace", "")
                answer = await self._link.ask(Ask.EVALUATE, caller.tenant, start, body, workspace)
        except ClientDisconnect:
            return Response(status_code=400)
        except TimeoutError:
            late = OGRError(f"no decision was reached within {self._seconds:g} s")
            return await self._refuse(caller, start, late)
        except Exception as error:
            return await self._refuse(caller, start, error)
        if answer.code == 400:
            caller.warn("sends invalid events", answer.body.decode())
        return _relay(answer)

    async def heartbeat(self, request: Request) -> Response:
        caller = self._admit(request)
        if isinstance(caller, Response):
            return caller
        try:
            async with asyncio.timeout(self._seconds):
                return _relay(
                    await self._link.ask(Ask.HEARTBEAT, caller.tenant, body=await self._body(request))
                )
        except (LimitError, ClientDisconnect) as error:
            return _json({"error": "invalid_body", "details": [{"message": str(error)}]}, 400)
        except (OGRError, OSError):
            return _json({"ok": False})

    async def health(self, _: Request) -> Response:
        try:
            async with asyncio.timeout(self._seconds):
                return _relay(await self._link.ask(Ask.HEALTH))
        except (OGRError, OSError):  # which includes a timeout
            return _json({"status": "error"}, 503)

    async def holds(self, what: Ask, request: Request) -> Response:
        key = _key_of(request)
        if (approver := self._approvers.get(key)) is None:
            return _forbidden("only an approver's key may do this") if key in self._keys else _unauthorized()
        about = f"{approver.name}\n{request.path_params.get('id', '')}"
        try:
            async with asyncio.timeout(self._seconds):
                return _relay(
                    await self._link.ask(what, approver.tenant, 0, await self._body(request), about)
                )
        except (LimitError, ClientDisconnect) as error:
            return _json({"error": "invalid_body", "details": [{"message": str(error)}]}, 400)
        except (OGRError, OSError):
            message = "no answer came in time; list the holds to see whether anything changed"
            return _json({"error": "unavailable", "message": message}, 503)

    def _admit(self, request: Request) -> Admission | Response:
        key = _key_of(request)
        if (caller := self._keys.get(key)) is None:
            if approver := self._approvers.get(key):
                log.error(
                    "OpenGuardrails: an agent uses the key of the approver %s; replace it", approver.name
                )
            return _forbidden("an approver's key is not for an agent") if approver else _unauthorized()
        if not caller.admits():
            wait = str(-(-60 // caller.limit))
            return _json({"error": "rate_limited", "limit": caller.limit}, 429, {"retry-after": wait})
        return caller

    async def _body(self, request: Request) -> bytes:
        chunks, room = [], self._body_bytes
        while True:
            message = await request.receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message.get("body", b""))
            room -= len(chunks[-1])
            if room < 0:
                raise LimitError(f"the event is larger than {self._body_bytes:,} bytes")
            if not message.get("more_body"):
                return b"".join(chunks)

    async def _refuse(self, caller: Admission, start: float, error: Exception) -> Response:
        """The guard's refusal, or a bare block if that is late too. Its record has the same id either way."""
        event_id = new_id()
        try:
            async with asyncio.timeout(start + self._seconds + _GRACE_SECONDS - time.monotonic()):
                return _relay(
                    await self._link.ask(Ask.REFUSE, caller.tenant, start, f"{event_id} {error}".encode())
                )
        except Exception:
            latency = round((time.monotonic() - start) * 1000, 3)
            return _json(replies.bare_block(error, event_id) | {"latency_ms": latency})


def _key_of(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key_digest(key.strip()) if scheme.lower() == "bearer" else ""


def _unauthorized() -> Response:
    return _json({"error": "unauthorized"}, 401, {"www-authenticate": "Bearer"})


def _forbidden(message: str) -> Response:
    return _json({"error": "forbidden", "message": message}, 403)


def _relay(answer: Frame) -> Response:
    return Response(answer.body, answer.code, media_type="application/json")


def _json(data: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(dumps(data), status, headers, "application/json")
