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

from openguardrails.adapters.hooks.hosts import HOSTS
from openguardrails.contract import environment
from openguardrails_bench.timing import seconds_for

_CALLS = 100
_COLD_STARTS = 7
_START_SECONDS = 2  # for the resident process to load, as it does while a person types their first prompt

Row = tuple[str, float, str, float | None]


def rows(project: Path, commands: Sequence[str], large: str, peer: str | None) -> Iterator[Row]:
    """`peer` is a shell command that takes Claude Code's `PreToolUse` event."""
    name = Path(shlex.split(peer)[0]).name if peer else ""

    def run(hook: str, command: str, **more: Any) -> None:
        event = {
            "session_id": "speed",
            "cwd": str(project),
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
        }
        text = json.dumps(event | {"tool_input": {"command": command}} | more).encode()
        subprocess.run(["/bin/sh", "-c", hook], input=text, cwd=project, capture_output=True)

    def beside_peer(label: str, each: Sequence[str], *, is_cold: bool = False) -> Row:
        ours, theirs = [], []
        for command in each:
            if is_cold:
                _retire_resident()
            ours.append(seconds_for(partial(run, HOSTS["claude-code"].command("PreToolUse"), command)))
            time.sleep(_START_SECONDS * is_cold)
            theirs += [seconds_for(partial(run, peer, command))] if peer else []
        return label, median(ours), name, median(theirs) if theirs else None

    try:
        yield beside_peer(
            "A coding agent's hook, with no resident process", commands[:_COLD_STARTS], is_cold=True
        )
        yield beside_peer("A coding agent's hook, whole process", commands[-_CALLS:])
        heredocs = [f"cat > a{number}.py <<'EOF'\n{large}\nEOF" for number in range(_COLD_STARTS)]
        yield beside_peer(f"The same, with a heredoc of {len(large) // 1000} KB", heredocs)
    finally:
        _retire_resident()


def _retire_resident() -> None:
    """It leaves when its socket is gone."""
    for socket in environment.home().glob("resident/*.sock"):
        os.unlink(socket)
