"""The decision server's throughput, beside `Guard` alone on the same calls.

The two take turns, each with the default policy, its own store and its own audit trail. The server has one
worker, which is two processes. Neither is sent any call twice.
"""

import json
import os
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import click

from openguardrails import Guard, OGRError
from openguardrails.state import open_store

_KEY = "ogr_bench"
_SESSIONS = 50
_WAIT_SECONDS = 30
_CALLS: list[tuple[str, dict[str, str]]] = [
    ("Bash", {"command": "ls -la src/pkg#"}),
    ("Bash", {"command": "git diff --stat HEAD~#"}),
    ("Bash", {"command": "pytest -q tests/test_#.py 2>&1 | tail -20"}),
    ("Bash", {"command": "grep -rn 'def handle_#' src"}),
    ("Read", {"file_path": "/workspace/src/module_#.py"}),
    ("Edit", {"file_path": "/workspace/src/module_#.py", "old_string": "n = 0", "new_string": "n = #"}),
    ("Grep", {"pattern": "TODO #", "path": "/workspace/src"}),
    ("WebFetch", {"url": "https://docs.example.org/page/#"}),
]


class _Call(NamedTuple):
    number: int
    session: str
    name: str
    arguments: dict[str, str]


def measure(
    requests: int = 10_000, rounds: int = 5, connections: int = 32, store: str | None = None
) -> dict[str, Any]:
    """The median round's rate and latencies for each. `store` is a Redis URL, in place of SQLite."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("OGR_", "OTEL_"))}
        variables |= {"OGR_API_KEY": _KEY, "OGR_STORE": store or ""}
        port = stack.enter_context(_serving(variables | {"OGR_HOME": f"{folder}/server"}))
        stack.enter_context(
            mock.patch.dict(os.environ, variables | {"OGR_HOME": f"{folder}/guard"}, clear=True)
        )
        guard = Guard(store=open_store("alone"), local=False)
        results: dict[str, list[dict[str, float]]] = {"guard": [], "evaluate": []}
        sent = 0
        for size in [min(requests, 1000), *[requests] * rounds]:  # the first round only warms up
            calls = [_call(number) for number in range(sent, sent + size)]
            sent += size
            results["guard"].append(_alone(guard, calls))
            results["evaluate"].append(_load(port, list(map(_request, calls)), connections))
        trail = Path(folder, "server").glob("audit.*")
        records = sum(path.read_bytes().count(b'"type":"decision"') for path in trail)
    medians = {
        name: {key: statistics.median(result[key] for result in found[1:]) for key in found[0]}
        for name, found in results.items()
    }
    ratio = medians["evaluate"]["per_second"] / medians["guard"]["per_second"]
    return medians | {"ratio": ratio, "decisions_sent": sent, "audit_records": records}


def _call(number: int) -> _Call:
    name, arguments = _CALLS[number % len(_CALLS)]
    filled = {key: value.replace("#", str(number)) for key, value in arguments.items()}
    return _Call(number, f"session-{number % _SESSIONS}", name, filled)


def _alone(guard: Guard, calls: list[_Call]) -> dict[str, float]:
    latencies, start = [], time.perf_counter()
    for call in calls:
        since = time.perf_counter()
        if not (outcome := guard.session(call.session).authorize(call.name, call.arguments)).allowed:
            raise OGRError(f"an ordinary call was not allowed: {outcome.message}")
        latencies.append(time.perf_counter() - since)
    return _figures(latencies, time.perf_counter() - start)


def _request(call: _Call) -> bytes:
    event = {
        **dict.fromkeys(("agent_id", "agent_type", "agent_workspace", "agent_user"), ""),
        "kind": "step/response",
        "step_id": f"step-{call.number}",
        "session_hint": call.session,
        "llm_protocol": "canonical",
        "payload": {
            "tool_calls": [{"id": f"call-{call.number}", "name": call.name, "arguments": call.arguments}]
        },
    }
    body = json.dumps(event)
    head = f"Host: localhost\r\nAuthorization: Bearer {_KEY}\r\nContent-Type: application/json"
    return f"POST /v1/evaluate HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


@contextmanager
def _serving(variables: dict[str, str]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "openguardrails.cli", "serve", "--rate", str(10**9), "--port", str(port)]
    with tempfile.TemporaryFile() as said, subprocess.Popen(command, env=variables, stderr=said) as process:
        try:
            give_up = time.monotonic() + _WAIT_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > give_up:
                    said.seek(0)
                    raise OGRError(f"the server did not start: {said.read().decode(errors='replace')}")
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _load(port: int, requests: list[bytes], connections: int) -> dict[str, float]:
    """Keep one request in flight on each connection. Bare sockets, so that the client isn't the limit."""
    waiting = iter(requests)
    latencies: list[float] = []
    flights: dict[Any, tuple[float, bytes]] = {}

    def send(connection: Any) -> None:
        if request := next(waiting, None):
            flights[connection] = time.perf_counter(), b""
            connection.sendall(request)

    with selectors.DefaultSelector() as selector, ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(connections)
        ]
        start = time.perf_counter()
        for connection in sockets:
            selector.register(connection, selectors.EVENT_READ, connection)
            send(connection)
        while len(latencies) < len(requests):
            if not (ready := selector.select(_WAIT_SECONDS)):
                raise OGRError("the server stopped answering")
            for key, _ in ready:
                if not (data := key.data.recv(1 << 16)):
                    raise OGRError("the server closed a connection")
                since, reply = flights[key.data]
                reply += data
                if not reply.endswith(b"}"):
                    flights[key.data] = since, reply
                    continue
                if b'"decision":"allow"' not in reply:
                    raise OGRError(f"an ordinary call was not allowed: {reply.decode(errors='replace')}")
                latencies.append(time.perf_counter() - since)
                send(key.data)
        return _figures(latencies, time.perf_counter() - start)


def _figures(latencies: list[float], elapsed: float) -> dict[str, float]:
    latencies.sort()
    return {
        "per_second": len(latencies) / elapsed,
        "p50_ms": latencies[len(latencies) // 2] * 1000,
        "p99_ms": latencies[len(latencies) * 99 // 100] * 1000,
    }


@click.command(context_settings={"show_default": True})
@click.option("--requests", type=click.IntRange(1), default=10_000, help="In each round.")
@click.option("--rounds", type=click.IntRange(1), default=5)
@click.option("--connections", type=click.IntRange(1), default=32)
@click.option("--store", metavar="URL", help="A Redis URL, in place of SQLite.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def main(requests: int, rounds: int, connections: int, store: str | None, as_json: bool) -> None:
    """Measure the decision server beside `Guard` alone."""
    try:
        figures = measure(requests, rounds, connections, store)
    except OGRError as error:
        raise click.ClickException(str(error)) from error
    if as_json:
        click.echo(json.dumps(figures, indent=2))
        return
    row = "{name:<9}{per_second:>8,.0f} a second   p50 {p50_ms:.2f} ms   p99 {p99_ms:.2f} ms"
    for name in ("guard", "evaluate"):
        click.echo(row.format(name=name, **figures[name]))
    click.echo(f"ratio    {figures['ratio']:>8.2f}")


if __name__ == "__main__":
    main()
