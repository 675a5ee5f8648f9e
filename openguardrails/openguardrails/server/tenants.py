"""A tenant has its own guard, namespace in the store, audit trail and rate."""

import logging
import threading
import time

from openguardrails import environment
from openguardrails.guard import Guard
from openguardrails.server.judge import Judge
from openguardrails.server.settings import TenantSettings
from openguardrails.state import open_store

log = logging.getLogger("openguardrails")

_MINUTE = 60


class Tenant:
    def __init__(self, name: str, settings: TenantSettings, requests_per_minute: int) -> None:
        self.name = name
        self.limit = settings.requests_per_minute or requests_per_minute
        self._settings = settings
        self._judge: Judge | None = None
        self._opening = threading.Lock()
        self._tokens, self._filled = float(self.limit), time.monotonic()
        self._quiet_until: dict[str, float] = {}

    def judge(self) -> Judge:
        """Raises until the policy loads. A worker that starts during a broken edit has no last good one."""
        with self._opening:
            if self._judge is None:
                trail = environment.audit_log()
                trail = trail.with_stem(f"{trail.stem}-{self.name}") if self.name else trail
                guard = Guard(self._settings.policy, store=open_store(self.name), audit=trail, local=False)
                self._judge = Judge(guard, self._settings.workspace)
            return self._judge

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
            who = f"the tenant {self.name}" if self.name else "a client"
            log.error("OpenGuardrails: %s %s, and may be acting unguarded. %s", who, problem, detail)
