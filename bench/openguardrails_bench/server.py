"""The decision server's throughput, beside an empty route on the same stack.

Both get the same requests from the same client, in alternating rounds, with one worker each, which
for `ogr serve` is two processes. It has the default policy and its audit trail, and no call is sent twice.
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
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from openguardrails import OGRError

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


def empty_app() -> Any:
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    async def empty(_: object) -> Response:
        return Response(b'{"decision":"allow"}', media_type="application/json")

    return Starlette(routes=[Route("/v1/evaluate", empty, methods=["POST"])])


def measure(
    requests: int = 10_000, rounds: int = 5, connections: int = 32, store: str | None = None
) -> dict[str, Any]:
    """The median round's rate and latencies for each route. `store` is a Redis URL, in place of SQLite."""
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        variables = {k: v for k, v in os.environ.items() if not k.startswith(("OGR_", "OTEL_"))}
        variables |= {"OGR_HOME": home, "OGR_API_KEY": _KEY, "OGR_STORE": store or ""}
        same_stack = ["--no-access-log", "--no-server-header", "--no-proxy-headers"]
        commands = {
            "empty": ["uvicorn", "--factory", f"{__spec__.name}:empty_app", *same_stack],
            "evaluate": ["openguardrails.cli", "serve", "--rate", str(10**9)],
        }
        ports = {name: stack.enter_context(_serving(words, variables)) for name, words in commands.items()}
        results: dict[str, list[dict[str, float]]] = {name: [] for name in ports}
        sent = 0
        for size in [min(requests, 1000), *[requests] * rounds]:  # the first round only warms up
            batch = [_request(number) for number in range(sent, sent + size)]
            sent += size
            for name, port in ports.items():
                results[name].append(_load(port, batch, connections))
        records = sum(path.read_bytes().count(b'"type":"decision"') for path in Path(home).glob("audit.*"))
    medians = {
        name: {key: statistics.median(result[key] for result in found[1:]) for key in found[0]}
        for name, found in results.items()
    }
    ratio = medians["evaluate"]["per_second"] / medians["empty"]["per_second"]
    return medians | {"ratio": ratio, "decisions_sent": sent, "audit_records": records}


def _request(number: int) -> bytes:
    name, arguments = _CALLS[number % len(_CALLS)]
    filled = {key: value.replace("#", str(number)) for key, value in arguments.items()}
    event = {
        **dict.fromkeys(("agent_id", "agent_type", "agent_workspace", "agent_user"), ""),
        "kind": "step/response",
        "step_id": f"step-{number}",
        "session_hint": f"session-{number % _SESSIONS}",
        "llm_protocol": "canonical",
        "payload": {"tool_calls": [{"id": f"call-{number}", "name": name, "arguments": filled}]},
    }
    body = json.dumps(event)
    head = f"Host: localhost\r\nAuthorization: Bearer {_KEY}\r\nContent-Type: application/json"
    return f"POST /v1/evaluate HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


@contextmanager
def _serving(module: Sequence[str], variables: dict[str, str]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *module, "--port", str(port)]
    with tempfile.TemporaryFile() as said, subprocess.Popen(command, env=variables, stderr=said) as process:
        try:
            give_up = time.monotonic() + _WAIT_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > give_up:
                    said.seek(0)
                    raise OGRError(f"{module[0]} did not start: {said.read().decode(errors='replace')}")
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
        elapsed = time.perf_counter() - start
    latencies.sort()
    return {
        "per_second": len(requests) / elapsed,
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
    """Measure the decision server beside an empty route."""
    try:
        figures = measure(requests, rounds, connections, store)
    except OGRError as error:
        raise click.ClickException(str(error)) from error
    if as_json:
        click.echo(json.dumps(figures, indent=2))
        return
    row = "{name:<9}{per_second:>8,.0f} a second   p50 {p50_ms:.2f} ms   p99 {p99_ms:.2f} ms"
    for name in ("empty", "evaluate"):
        click.echo(row.format(name=name, **figures[name]))
    click.echo(f"ratio    {figures['ratio']:>8.2f}")


if __name__ == "__main__":
    main()
