"""The routes. Clients go ahead on an error or a late reply, so whatever can't be judged answers `block`."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from openguardrails import telemetry
from openguardrails.composition import refusal
from openguardrails.errors import LimitError, OGRError
from openguardrails.models import new_id
from openguardrails.server import replies, wire
from openguardrails.server.settings import Settings, key_digest
from openguardrails.server.tenants import Tenant
from openguardrails.server.threads import Threads

log = logging.getLogger("openguardrails")

_SETTINGS = "OGR_SERVER_SETTINGS"  # how the settings reach the workers
_GRACE_SECONDS = 0.3  # for recording a refusal after the deadline
_KEEP_ALIVE_SECONDS = 75  # longer than a proxy's usual minute, so that the proxy closes first


def run(settings: Settings, host: str, port: int, workers: int) -> None:
    """Serve until stopped. A broken policy or store address raises before anything listens."""
    for name, tenant in settings.tenants.items():
        Tenant(name, tenant, settings.requests_per_minute).judge()
    os.environ[_SETTINGS] = settings.model_dump_json()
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
    return create_app(Settings.model_validate_json(os.environ[_SETTINGS]))


def create_app(settings: Settings) -> Starlette:
    api = _Api(settings)
    routes = [
        Route("/v1/evaluate", api.evaluate, methods=["POST"]),
        Route("/v1/heartbeat", api.heartbeat, methods=["POST"]),
        Route("/v1/health", api.health),
    ]
    return Starlette(routes=routes, lifespan=api.lifespan)


class _Api:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tenants = [Tenant(*item, settings.requests_per_minute) for item in settings.tenants.items()]
        self._keys = {key: tenant for tenant in self._tenants for key in settings.tenants[tenant.name].keys}
        self._threads = Threads()
        self._version = version("openguardrails")

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        for tenant in self._tenants:
            try:
                tenant.judge()
            except OGRError as error:
                log.error("OpenGuardrails blocks a tenant's steps until this is fixed: %s", error)
        yield
        telemetry.shutdown()  # uvicorn ends by a signal, which skips exit handlers

    async def evaluate(self, request: Request) -> Response:
        start, seconds = time.monotonic(), self._settings.deadline_seconds
        tenant = self._admit(request)
        if isinstance(tenant, Response):
            return tenant
        try:
            async with asyncio.timeout(seconds):
                body = await self._body(request)
                verdict = await self._threads.run(lambda: _decide(tenant, body, start + seconds))
        except wire.Invalid as error:
            tenant.warn("sends invalid events", str(error))
            return _json({"error": "invalid_event", "details": error.details}, 400)
        except ClientDisconnect:
            return Response(status_code=400)
        except TimeoutError:
            verdict = await _refuse(tenant, OGRError(f"no decision was reached within {seconds:g} s"))
        except Exception as error:
            verdict = await _refuse(tenant, error)
        verdict["latency_ms"] = round((time.monotonic() - start) * 1000, 3)
        return _json(verdict)

    async def heartbeat(self, request: Request) -> Response:
        tenant = self._admit(request)
        if isinstance(tenant, Response):
            return tenant
        try:
            beat = wire.parse(wire.Heartbeat, await self._body(request)).model_dump(exclude_unset=True)
        except (OGRError, ValueError, ClientDisconnect) as error:
            return _json({"error": "invalid_body", "details": [{"message": str(error)}]}, 400)
        try:
            await self._threads.run(lambda: tenant.judge().guard.note("heartbeat", "alive", **beat))
        except OGRError:
            return _json({"ok": False})
        return _json({"ok": True})

    async def health(self, _: Request) -> Response:
        def check() -> None:
            guards = [tenant.judge().guard for tenant in self._tenants]
            guards[0].store.get("health")

        try:
            await asyncio.wait_for(self._threads.run(check), self._settings.deadline_seconds)
        except (OGRError, TimeoutError):  # the reason is not for strangers
            return _json({"status": "error"}, 503)
        return _json({"status": "ok", "version": self._version})

    def _admit(self, request: Request) -> Tenant | Response:
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        tenant = self._keys.get(key_digest(key.strip())) if scheme.lower() == "bearer" else None
        if tenant is None:
            return _json({"error": "unauthorized"}, 401, {"www-authenticate": "Bearer"})
        if not tenant.admits():
            wait = str(-(-60 // tenant.limit))
            return _json({"error": "rate_limited", "limit": tenant.limit}, 429, {"retry-after": wait})
        return tenant

    async def _body(self, request: Request) -> bytes:
        chunks, room = [], self._settings.body_bytes
        while True:
            message = await request.receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message.get("body", b""))
            room -= len(chunks[-1])
            if room < 0:
                raise LimitError(f"the event is larger than {self._settings.body_bytes:,} bytes")
            if not message.get("more_body"):
                return b"".join(chunks)


def _decide(tenant: Tenant, body: bytes, deadline: float) -> dict[str, Any]:
    judge = tenant.judge()
    try:
        return judge.step(wire.parse(wire.Step, body), deadline)
    except wire.Invalid:
        raise
    except Exception as error:
        return judge.fault(error)


async def _refuse(tenant: Tenant, error: Exception) -> dict[str, Any]:
    """The guard's recorded refusal, or a bare block if even that is not to be had in time."""
    try:
        return await asyncio.wait_for(asyncio.to_thread(lambda: tenant.judge().fault(error)), _GRACE_SECONDS)
    except Exception:
        why = str(error) if isinstance(error, OGRError) else f"{type(error).__name__}: {error}"
        log.error("OpenGuardrails could not judge a step: %s", why)
        return replies.reply([("payload", replies.outcome(refusal(new_id(), new_id(), "guard-fault", why)))])


def _json(data: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(wire.dumps(data), status, headers, "application/json")
