"""The local ports on which the guard or its host expects a server that it trusts."""

import json
import os
import re

from openguardrails import Policy

_VARIABLE = re.compile(r"OGR_.*|OTEL_.*|(?i:.*_proxy)")
_LOCAL_URL = re.compile(
    r'(\w+)://(?:[^/@\s"]*@)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?::(\d{1,5}))?'
)
_REDIS_PORT, _OPA_PORT = 6379, 8181


def guard_ports(policy: Policy, host_settings: object) -> frozenset[int]:
    """Each that a URL names in the settings of a detector, a store, a proxy or the host."""
    variables = [value for name, value in os.environ.items() if _VARIABLE.fullmatch(name)]
    settings = policy.to_json()
    detectors = settings.get("detectors") or {}
    urls = _LOCAL_URL.findall(
        json.dumps([detectors, settings.get("notify"), variables, host_settings], default=str)
    )
    ports = {int(port or _REDIS_PORT) for scheme, port in urls if port or scheme.startswith("redis")}
    return frozenset(ports | ({_OPA_PORT} if detectors.get("ogr.opa", False) is not False else set()))
