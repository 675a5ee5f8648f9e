"""The local ports on which the guard or its host expects a server that it trusts."""

import json
import os
import re

from openguardrails import Policy
from openguardrails._util import addresses

_VARIABLE = re.compile(r"OGR_.*|OTEL_.*|(?i:.*_proxy)")
_SERVER = re.compile(r'\w+://[^/\s",]*')
_REDIS_PORT, _OPA_PORT = 6379, 8181


def guard_ports(policy: Policy, host_settings: object) -> frozenset[int]:
    """Each that a URL names in the settings of a detector, a store, a proxy or the host, or in `notify`."""
    layers = filter(None, [policy.machine, policy.user])
    detectors = [
        {"use": name} | settings
        for layer in layers
        for name, (_, settings) in layer.active_detectors().items()
    ]
    receivers = [address.get_secret_value() for address in policy.notify]
    variables = [value for name, value in os.environ.items() if _VARIABLE.fullmatch(name)]
    text = json.dumps([detectors, receivers, variables, host_settings], default=str)
    ports = set(filter(None, map(_local_port, _SERVER.findall(text))))
    return frozenset(ports | {_OPA_PORT for settings in detectors if settings["use"] == "ogr.opa"})


def _local_port(url: str) -> int | None:
    host, port = addresses.split(url)
    if not addresses.is_loopback(host):
        return None
    return port or (_REDIS_PORT if url.startswith("redis") else None)
