"""Time a plugin's `pre_tool_call` on the commands in a JSON file, and print the seconds as JSON.

It is run as a script, and uses only `register(ctx)`, so the same file times our plugin and the
upstream one, each in its own environment.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


class _Context:
    def __init__(self) -> None:
        self.hooks: dict[str, Callable[..., Any]] = {}

    def register_hook(self, name: str, callback: Callable[..., Any]) -> None:
        self.hooks[name] = callback


def main(commands: list[str]) -> list[float]:
    from openguardrails_instrumentation_hermes import register

    register(context := _Context())
    hook, seconds = context.hooks["pre_tool_call"], []
    for number, command in enumerate(["true", *commands]):
        start = time.perf_counter()
        hook(
            tool_name="terminal",
            args={"command": command},
            session_id="s",
            task_id="s",
            tool_call_id=f"c{number}",
        )
        seconds.append(time.perf_counter() - start)
    if not hook(
        tool_name="terminal", args={"command": "rm -rf /"}, session_id="s", task_id="s", tool_call_id="last"
    ):
        raise SystemExit("the plugin is not judging")
    return seconds[1:]


if __name__ == "__main__":
    print(json.dumps(main(json.loads(Path(sys.argv[1]).read_text()))))
