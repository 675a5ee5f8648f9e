"""Post to a model's HTTP API. A busy service is tried again, and any other error is reported in its own words."""

import random
import time
from email.utils import parsedate_to_datetime
from itertools import count
from typing import TYPE_CHECKING, Any

from openguardrails import OGRError
from openguardrails.detectors import addresses, secrets, time_left

if TYPE_CHECKING:
    from httpx import Response

_BUSY = (429, 529)
_NO_CREDIT = "insufficient_quota"  # a 429 that no wait cures
_FIRST_PAUSE_SECONDS = 0.25
_QUOTED_CHARS = 180


class ModelService:
    def __init__(self, base_url: str, timeout: float) -> None:
        import httpx

        is_local = addresses.is_loopback(addresses.split(base_url)[0])
        direct = httpx.HTTPTransport() if is_local else None  # else it would go through HTTP_PROXY
        self._client = httpx.Client(base_url=base_url, transport=direct)
        self._timeout = timeout

    def post(self, path: str, headers: dict[str, str], body: dict[str, Any], key: str) -> dict[str, Any]:
        """The reply's JSON. All the tries share one timeout. `key` is kept out of error messages."""
        ends, tries = time.monotonic() + min(self._timeout, time_left()), count()
        while True:
            left = max(ends - time.monotonic(), 0.001)
            response = self._client.post(path, headers=headers, json=body, timeout=left)
            data = _object_in(response)
            error = data.get("error")
            if response.is_success and data and not error:
                return data
            details = error if isinstance(error, dict) else {"message": error}
            kinds = [str(details[name]) for name in ("type", "code") if details.get(name)]
            said = ": ".join([*kinds[:1], str(details.get("message") or response.text)])
            problem = f"HTTP {response.status_code}, {quoted(said.replace(key, '…') if key else said)}"
            if response.status_code not in _BUSY or _NO_CREDIT in kinds:
                raise OGRError(f"the model's service answered {problem}")
            backoff = _FIRST_PAUSE_SECONDS * 2 ** next(tries) * random.uniform(0.75, 1)
            pause = max(_retry_after(response), backoff)
            if time.monotonic() + pause >= ends:
                raise OGRError(f"the model's service is busy past the deadline: {problem}")
            time.sleep(pause)


def quoted(text: object) -> str:
    """A service's or a model's words, for an error message."""
    return repr(secrets.mask(str(text)[: 64 * _QUOTED_CHARS])[:_QUOTED_CHARS])


def _object_in(response: "Response") -> dict[str, Any]:
    try:
        data = response.json()
    except ValueError:
        return {}
    return data if isinstance(data, dict) else {}


def _retry_after(response: "Response") -> float:
    """The header holds seconds or a date. One that can't be read asks for no wait."""
    value = response.headers.get("retry-after", "").strip()
    try:
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        return float(parsedate_to_datetime(value).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0
