"""A stand-in for Hermes' side of the plugin contract, for the self-test and the benchmarks."""

import json
from collections.abc import Callable
from typing import Any

from openguardrails.contract.wire import new_id


class Simulator:
    """Pass it to `register()`, then make tool calls in the order that Hermes does."""

    def __init__(self) -> None:
        self.hooks: dict[str, Callable[..., Any]] = {}
        self.commands: dict[str, Callable[[str], str]] = {}

    def register_hook(self, name: str, callback: Callable[..., Any]) -> None:
        self.hooks[name] = callback

    register_middleware = register_hook

    def register_command(self, name: str, handler: Callable[[str], str], description: str = "") -> None:
        self.commands[name] = handler

    def say(self, session: str, text: str) -> None:
        self.hooks["pre_llm_call"](
            session_id=session, task_id=session, user_message=text, conversation_history=[]
        )

    def call(self, session: str, tool: str, args: dict[str, Any], run: Callable[[Any], str]) -> str:
        """The result as the model would get it. `run` is the tool itself."""
        ids = {
            "tool_name": tool,
            "args": args,
            "session_id": session,
            "task_id": session,
            "tool_call_id": new_id(),
        }
        directive = self.hooks["pre_tool_call"](**ids)
        result = (
            json.dumps({"error": directive["message"]})
            if directive
            else self.hooks["tool_execution"](next_call=run, **ids)
        )
        self.hooks["post_tool_call"](result=result, status="blocked" if directive else "ok", **ids)
        return str(result)
