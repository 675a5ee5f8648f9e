"""Time a plugin's `pre_tool_call` on the commands in a JSON file, and print the seconds as JSON.

It is run as a script, and uses only `register(ctx)`, so the same file times our plugin and the
upstream one, each in its own environment. A second argument times Hermes' own check instead.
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

    register_middleware = register_hook  # as in Hermes, where no copy is kept until the tool runs


def _plugin() -> Callable[[int, str], object]:
    from openguardrails_instrumentation_hermes import register

    register(context := _Context())
    hook = context.hooks["pre_tool_call"]
    return lambda number, command: hook(
        tool_name="terminal",
        args={"command": command},
        session_id="s",
        task_id="s",
        tool_call_id=f"c{number}",
    )


def _hermes() -> Callable[[int, str], object]:
    from tools.approval import detect_dangerous_command

    return lambda _, command: detect_dangerous_command(command)[0]


def main(commands: list[str], judge: Callable[[int, str], object]) -> list[float]:
    if not judge(-1, "rm -rf /"):
        raise SystemExit("it is not judging")
    seconds = []
    for number, command in enumerate(commands):
        start = time.perf_counter()
        judge(number, command)
        seconds.append(time.perf_counter() - start)
    return seconds


if __name__ == "__main__":
    print(
        json.dumps(main(json.loads(Path(sys.argv[1]).read_text()), _hermes() if sys.argv[2:] else _plugin()))
    )
