"""A tenant's rate."""

import logging
import time

log = logging.getLogger("openguardrails")

_MINUTE = 60


class Admission:
    def __init__(self, tenant: int, name: str, requests_per_minute: int) -> None:
        self.tenant, self.limit = tenant, requests_per_minute
        self._who = f"the tenant {name}" if name else "a client"
        self._tokens, self._filled = float(self.limit), time.monotonic()
        self._quiet_until: dict[str, float] = {}

    def admits(self) -> bool:
        """Take a token from a bucket that holds a minute's worth."""
        now = time.monotonic()
        self._tokens = min(self.limit, self._tokens + (now - self._filled) * self.limit / _MINUTE)
        self._filled = now
        if self._tokens < 1:
            self.warn("is over its rate")
            return False
        self._tokens -= 1
        return True

    def warn(self, problem: str, detail: str = "") -> None:
        """Say, once a minute for each problem, that requests are going unjudged."""
        now = time.monotonic()
        if now >= self._quiet_until.get(problem, 0):
            self._quiet_until[problem] = now + _MINUTE
            log.error("OpenGuardrails: %s %s, and may be acting unguarded. %s", self._who, problem, detail)
