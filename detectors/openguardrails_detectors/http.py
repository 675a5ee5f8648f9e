"""A hosted detector: post a v0.1 event, and read a v0.1 verdict. Any error is a detector failure."""

import json
from collections.abc import Sequence
from dataclasses import replace
from ipaddress import ip_address
from time import monotonic
from typing import Any

import httpx
from pydantic import ValidationError

from openguardrails import Detector, GuardEvent, Modifications, OGRError, Span, Verdict
from openguardrails.detectors import ACTIONS, KINDS, limits, secrets, strings
from openguardrails_detectors.api_keys import key_in, variable_name

_LARGEST_REPLY = 16 * limits.MB


class HttpDetector(Detector):
    """Asks a service over HTTP. Secrets are masked before the event leaves."""

    provider = "ogr.http"

    def __init__(
        self,
        url: str,
        api_key_env: str | None = None,
        handles: Sequence[str] = KINDS,
        timeout_ms: float = limits.DETECTOR_TIMEOUT_MS,
        allow_unencrypted: bool = False,
    ) -> None:
        self._url = httpx.URL(url)
        local = _is_loopback(self._url.host)
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise ValueError('"url" must start with https:// and name a host')
        if self._url.userinfo:
            raise ValueError('keep credentials out of "url"; name their variable in "api_key_env"')
        if self._url.scheme == "http" and not local and allow_unencrypted is not True:
            raise ValueError('"url" is not encrypted; use https://, or set "allow_unencrypted": true')
        if type(timeout_ms) not in (int, float) or not timeout_ms > 0:
            raise ValueError('"timeout_ms" must be a number above 0')
        if not handles:
            raise ValueError('"handles" is empty, so the service would never be asked')
        self.handles, self.timeout_ms = handles, timeout_ms
        self._key_name = variable_name("api_key_env", api_key_env)
        self._client = httpx.Client(timeout=timeout_ms / 1000, trust_env=not local)

    def evaluate(self, ev: GuardEvent) -> Verdict:
        sent = secrets.mask_data(ev.to_wire()) | {"event_id": ev.event_id, "guard_id": ev.guard_id}
        verdict = _parse(self._post(sent))
        if (verdict.event_id, verdict.guard_id) != (ev.event_id, ev.guard_id):
            raise OGRError("the reply is about another event; repeat its event_id and guard_id")
        changes = verdict.modifications and _for_original(verdict.modifications, ev, sent["payload"])
        return replace(verdict, provider=self.provider, modifications=changes)

    def _post(self, event: dict[str, Any]) -> bytes:
        headers = {"Content-Type": "application/json", **self._authorization()}
        deadline = monotonic() + self.timeout_ms / 1000
        with self._client.stream("POST", self._url, content=json.dumps(event), headers=headers) as response:
            if response.status_code != httpx.codes.OK:  # a redirect too, since the key must not follow it
                raise OGRError(f"{self._url.host} answered {response.status_code}")
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _LARGEST_REPLY or monotonic() > deadline:
                    raise OGRError(f"the reply of {self._url.host} is too large or too slow")
        return bytes(body)

    def _authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if (key := key_in(self._key_name)) else {}


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse(body: bytes) -> Verdict:
    try:
        return Verdict.from_wire(json.loads(body))
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, AttributeError):
        problem = "it is not a JSON object"
    raise OGRError(f"the reply is not a verdict: {problem}")


def _for_original(changes: Modifications, ev: GuardEvent, sent: dict[str, Any]) -> Modifications:
    """The service saw masked text, and its changes are applied to the real text."""
    if sent == ev.payload:
        return changes
    if ev.kind in ACTIONS and any("[REDACTED:" in text for _, text in strings(changes.payload)):
        raise OGRError("the rewrite would put a mask in place of a real value")
    real, masked = dict(strings(ev.payload)), dict(strings(sent))
    spans = []
    for span in changes.spans:
        path = f"payload.{span.path.removeprefix('payload.')}"
        spans.append(span if real.get(path) == masked.get(path) else _moved(span, real[path], masked[path]))
    return replace(changes, spans=spans)


def _moved(span: Span, real: str, masked: str) -> Span:
    """A span that touches a mask grows to cover the whole secret."""
    if masked != secrets.mask(real):  # all of it was masked, because of its key
        return replace(span, start=0, end=None)
    start, end = span.start, span.end
    for secret in secrets.find(real, eager=True):
        mask_end = secret.start + len(secret.mask)
        growth = secret.end - mask_end
        if start > secret.start:
            start = start + growth if start >= mask_end else secret.start
        if end is not None and end > secret.start:
            end = max(end, mask_end) + growth
    return replace(span, start=start, end=end)
