"""A coding agent's hook as a whole process, beside another hook that is given the same events."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from openguardrails.adapters.hooks import client
from openguardrails.adapters.hooks.hosts import HOSTS
from openguardrails.contract import environment, limits
from openguardrails_bench import samples
from openguardrails_bench.cases import BenchError
from openguardrails_bench.timing import Row, seconds_for

_CALLS = 100
_COLD_STARTS = 7
_START_SECONDS = 2  # for the resident process to load, as it does while a person types their first prompt


def rows(project: Path, commands: Sequence[str], peer: str | None) -> Iterator[Row]:
    """`peer` is a shell command that takes Claude Code's `PreToolUse` event."""
    name = Path(shlex.split(peer)[0]).name if peer else ""
    large = samples.texts()["code"][:100_000]

    def run(hook: str, command: str) -> None:
        event = _event(project, "speed", "PreToolUse", "Bash", {"command": command})
        subprocess.run(["/bin/sh", "-c", hook], input=event, cwd=project, capture_output=True)

    def beside_peer(label: str, each: Sequence[str], *, is_cold: bool = False) -> Row:
        ours, theirs = [], []
        for command in each:
            if is_cold:
                _retire_resident()
            ours.append(seconds_for(partial(run, HOSTS["claude-code"].command("PreToolUse"), command)))
            time.sleep(_START_SECONDS * is_cold)
            theirs += [seconds_for(partial(run, peer, command))] if peer else []
        return Row(label, median(ours), name, median(theirs) if theirs else None)

    try:
        yield beside_peer(
            "A coding agent's hook, with no resident process", commands[:_COLD_STARTS], is_cold=True
        )
        yield beside_peer("A coding agent's hook, whole process", commands[-_CALLS:])
        heredocs = [f"cat > a{number}.py <<'EOF'\n{large}\nEOF" for number in range(_COLD_STARTS)]
        yield beside_peer(f"The same, with a heredoc of {len(large) // 1000} KB", heredocs)
    finally:
        _retire_resident()


def day(project: Path, commands: Sequence[str], calls: int = 20_000) -> Iterator[Row]:
    """The resident process's memory over sessions of 50 calls, each with its result."""

    def send(name: str, event: bytes) -> client.Answer:
        return client.ask_resident(("claude-code", name, dict(os.environb), event))

    start = _event(project, "day", "SessionStart", "", {}).decode()
    samples.output_of(project, "/bin/sh", "-c", HOSTS["claude-code"].command("SessionStart"), given=start)
    try:
        resident, sizes = _resident(), []
        for number in range(calls):
            tool, arguments, result = "Bash", {"command": commands[number % len(commands)]}, f"line {number}"
            if number % 10 == 0:
                tool, arguments = "WebFetch", {"url": f"https://site{number}.test"}
                result = samples.page(number)[2]
            for name, more in (("PreToolUse", {}), ("PostToolUse", {"tool_response": result})):
                send(name, _event(project, f"day-{number // 50}", name, tool, arguments, **more))
            if number + 1 in (calls * 3 // 4, calls):
                sizes.append(resident.memory_info().rss / limits.MB)
        if any(answer := send("PreToolUse", _event(project, "day", "PreToolUse", "Bash", {"command": "ls"}))):
            raise BenchError(f"the resident process refuses `ls`: {answer}")
    finally:
        _retire_resident()
    label = f"The resident process's memory after {calls:,} calls and their results"
    yield Row(label, sizes[1], "After three quarters of them", sizes[0], "MB")


def _event(project: Path, session: str, name: str, tool: str, arguments: object, **more: Any) -> bytes:
    event = {"session_id": session, "cwd": str(project), "hook_event_name": name}
    return json.dumps(event | {"tool_name": tool, "tool_input": arguments} | more).encode()


def _resident() -> psutil.Process:
    folder = str(environment.home() / "resident")
    for process in psutil.process_iter(["cmdline"]):
        if any(word.startswith(folder) for word in process.info["cmdline"] or ()):
            return process
    raise BenchError("the hook started no resident process")


def _retire_resident() -> None:
    """It leaves when its socket is gone."""
    for socket in environment.home().glob("resident/*.sock"):
        os.unlink(socket)
