"""`ogr gate` from inside a sandbox, where the guard's state is read-only: the guard outside decides."""

import json
import socket
from collections.abc import Callable
from typing import Any

from openguardrails.agent import wording
from openguardrails.agent.deployment import Deployment
from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError
from openguardrails.oversight.gate import Outcome, decide
from openguardrails.policy import Policy

_SECONDS = 120
_LONGEST_NAME = 4096
_LONGEST_REQUEST = 6 * limits.TEXT_CHARS + limits.MB  # JSON can take six bytes for one


def ask(line: str, name: str, text: str, destination: str, policy: Policy | None) -> Outcome:
    """`line` is the value of OGR_GATE. A `policy` is only checked to be the one in force."""
    port, _, key = line.partition(":")
    request = {"name": name, "text": text, "to": destination}
    if policy:
        request["gate"] = _gate_of(policy)
    try:
        with socket.create_connection(("127.0.0.1", int(port)), _SECONDS) as connection:
            connection.sendall(f"{key}\n{json.dumps(request)}\n".encode())
            with connection.makefile("rb") as replies:
                reply = json.loads(replies.readline())
    except (OSError, ValueError, OverflowError) as error:
        raise OGRError(f"the guard outside the sandbox doesn't answer ({error}); run this again") from None
    if "error" in reply:
        raise OGRError(reply["error"])
    return Outcome(**reply)


def answer(connection: socket.socket, guard_of: Callable[[str], Deployment | None]) -> None:
    """Serve one request. `guard_of` knows the key of each running command."""
    connection.settimeout(_SECONDS)
    with connection.makefile("rb") as requests:
        if guard := guard_of(requests.readline(100).strip().decode(errors="replace")):
            try:
                reply = _decide(guard, json.loads(requests.readline(_LONGEST_REQUEST)))._asdict()
            except Exception as error:
                reply = {"error": wording.cause(error)}
            connection.sendall(f"{json.dumps(reply)}\n".encode())


def _decide(guard: Deployment, request: dict[str, Any]) -> Outcome:
    name, text, destination = (str(request[field]) for field in ("name", "text", "to"))
    if len(text) > limits.TEXT_CHARS or max(len(name), len(destination)) > _LONGEST_NAME:
        raise OGRError("the file, its name or the destination is too long")
    if request.get("gate", _gate_of(guard.policy)) != _gate_of(guard.policy):
        raise OGRError("in the sandbox the gate follows the agent's own policy, so leave out --policy")
    return decide(guard, name, text, destination)


def _gate_of(policy: Policy) -> str:
    return policy.gate.model_dump_json() if policy.gate else ""
