"""A running Open Policy Agent, through opa-python-client. Every fault is an OpaError."""

import inspect
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from openguardrails import OGRError, Policy, PolicyError
from openguardrails._util import addresses
from openguardrails.contract.errors import missing_extra
from openguardrails_sandbox import rego


class OpaError(OGRError):
    """OPA couldn't be reached, refused a request, or had no answer."""


class Opa:
    def __init__(self, url: str, *, token_env: str | None = None, timeout: float = 5) -> None:
        """`token_env` names the variable that holds a bearer token."""
        try:
            from opa_client.opa import OpaClient
        except ImportError:
            raise PolicyError(f"OPA needs {missing_extra('opa')}") from None
        parts, (host, port) = urlsplit(url), addresses.split(url)
        extra = parts.path.strip("/") or parts.query or parts.username
        if parts.scheme not in ("http", "https") or not host or extra:
            raise PolicyError("OPA's url must be a scheme, a host and a port, as in http://localhost:8181")
        if token_env and not os.environ.get(token_env):
            raise PolicyError(f"{token_env}, which should hold OPA's token, is not set")
        headers = {"Authorization": f"Bearer {os.environ[token_env]}"} if token_env else None
        self.url = url
        self._client = OpaClient(
            host, port, ssl=parts.scheme == "https", headers=headers, retries=0, timeout=timeout
        )
        if addresses.is_loopback(host):  # the client would send even this through HTTP_PROXY
            self._client._session.trust_env = False

    def publish(self, policy: Policy) -> None:
        """Make `data.ogr.egress.allow` answer for the policy's allow-list."""
        upload = self._client.update_policy_from_string
        as_written = {"rego_compat": False} if "rego_compat" in inspect.signature(upload).parameters else {}
        with self._faults():
            self._client.update_or_create_data(rego.data(policy), rego.DATA_PATH)
            upload(rego.MODULE, rego.MODULE_PATH, **as_written)

    def query(self, rule: str, document: Mapping[str, Any]) -> Any:
        """The value of a rule such as `ogr.egress.allow` for this input."""
        rule = rule.removeprefix("data.")
        with self._faults():
            answer = self._client.query_rule(document, rule)
        if not isinstance(answer, dict) or "result" not in answer:
            raise OpaError(f"OPA at {self.url} has no answer for data.{rule}; load that rule, with a default")
        return answer["result"]

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the client has no base class for its errors
            status = getattr(getattr(error, "response", None), "status_code", None)
            why = getattr(error, "message", None) or (f"HTTP {status}" if status else type(error).__name__)
            raise OpaError(
                f"OPA at {self.url} failed ({why}); check that it is running and takes this request"
            ) from error
