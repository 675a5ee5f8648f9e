"""What `ogr mcp` adds to a call. Run as a script, this is the server, which does nothing but answer."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

Timing = tuple[str, float, str, float]  # what the proxy adds, then the direct call's own seconds

_SIZES = (("100 bytes", 100, 1000), ("1 KB", 1000, 500), ("10 KB", 10_000, 100), ("1 MB", 1_000_000, 7))
_WARM_UP = 3
_STEP = 997  # each result starts at another place in the text
_TOOL = {"name": "get_note", "description": "Get a note by its number.", "inputSchema": {"type": "object"}}


def rows(project: Path, sizes: tuple[tuple[str, int, int], ...] = _SIZES) -> Iterator[Timing]:
    """The two take turns, so that both meet the same load."""
    server = [sys.executable, "-P", __file__]
    proxied = [sys.executable, "-m", "openguardrails.cli", "mcp", "--name", "notes", "--", *server]
    with ExitStack() as stack:
        both = [
            stack.enter_context(
                subprocess.Popen(command, cwd=project, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            for command in (proxied, server)
        ]
        numbers = count()
        for label, size, calls in sizes:
            rounds = [
                [_seconds_for_call(one, next(numbers), size) for one in both] for _ in range(_WARM_UP + calls)
            ]
            through, direct = map(median, zip(*rounds[_WARM_UP:], strict=True))
            yield (
                f"What `ogr mcp` adds to a call that returns {label}",
                through - direct,
                "The call alone",
                direct,
            )


def _seconds_for_call(server: "subprocess.Popen[bytes]", number: int, size: int) -> float:
    assert server.stdin and server.stdout
    params = {"name": _TOOL["name"], "arguments": {"number": number, "size": size}}
    line = json.dumps({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})
    start = perf_counter()
    server.stdin.write(f"{line}\n".encode())
    server.stdin.flush()
    reply = json.loads(server.stdout.readline())
    seconds = perf_counter() - start
    if reply.get("result", {}).get("isError") is not False:
        raise RuntimeError(f"the call was refused: {reply}")
    return seconds


def _serve() -> None:
    from pydoc_data.topics import topics

    prose = "".join(topics.values())
    text = prose * 4
    for request in map(json.loads, sys.stdin):
        result: dict[str, Any] = {"tools": [_TOOL]}
        if arguments := request["params"].get("arguments"):
            start = arguments["number"] * _STEP % len(prose)
            result = {
                "content": [{"type": "text", "text": text[start : start + arguments["size"]]}],
                "isError": False,
            }
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    _serve()
