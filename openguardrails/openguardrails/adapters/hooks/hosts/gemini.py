"""Gemini CLI."""

import shlex
from collections.abc import Mapping
from typing import Any

import psutil

from openguardrails.adapters.hooks import callers, results
from openguardrails.adapters.hooks.events import Answer, Event, Kind, in_json
from openguardrails.adapters.hooks.hosts.base import BROKEN, Host
from openguardrails.agent.questions import Question

_LONGEST_OUTPUT = 40_000  # its own default


class Gemini(Host):
    name = "gemini"
    events: Mapping[str, Kind] = {
        "SessionStart": "start",
        "BeforeAgent": "prompt",
        "BeforeTool": "call",
        "AfterTool": "result",
        "AfterAgent": "end",
    }
    takes_project_variables = True

    def if_broken(self, kind: Kind) -> str:
        """It heeds exit status 2 only with a message."""
        refusal = f"{{ echo {shlex.quote(BROKEN)} >&2; exit 2; }}"
        return super().if_broken(kind) if kind in ("start", "end") else refusal

    def read(self, name: str, data: Mapping[str, Any], variables: Mapping[str, str]) -> Event:
        event = Event(name, self.events[name], data, variables, data["session_id"], workspace=data["cwd"])
        if event.kind not in ("call", "result"):
            return event._replace(
                content=data.get("prompt_response" if event.kind == "end" else "prompt", "")
            )
        mcp = data.get("mcp_context")
        tool = f"mcp__{mcp['server_name']}__{mcp['tool_name']}" if mcp else data["tool_name"]
        result = _result_in(data["tool_response"]) if event.kind == "result" else ""
        return event._replace(tool=tool, arguments=data["tool_input"], content=result)

    def can_ask(self, event: Event, process: psutil.Process | None) -> bool:
        """With nobody to ask, it would wait for ever."""
        is_a_job = "true" in (event.variables.get("CI"), event.variables.get("GITHUB_ACTIONS"))
        return not is_a_job and callers.is_interactive(process)

    def ask(self, event: Event, question: Question, edited: Any) -> Answer:
        changes = {} if edited is None else _with_input(edited)
        return in_json(
            {"decision": "ask", "reason": str(question), "systemMessage": str(question), **changes}
        )

    def refuse_call(self, reason: str) -> Answer:
        return in_json({"decision": "deny", "reason": reason})

    def edit_call(self, event: Event, arguments: Any) -> Answer:
        return in_json(_with_input(arguments))

    def replace_result(self, event: Event, shown: Any) -> Answer:
        """It shortens a command's or a server's long result after this hook, but never an error."""
        text, half = results.as_text(shown), _LONGEST_OUTPUT // 2
        if len(text) > _LONGEST_OUTPUT and event.tool.startswith(("run_shell_command", "mcp_")):
            text = f"{text[:half]}\n[{len(text) - _LONGEST_OUTPUT:,} characters left out]\n{text[-half:]}"
        return self.refuse_call(text)

    def refuse_prompt(self, reason: str) -> Answer:
        return self.refuse_call(reason)


def _result_in(response: Mapping[str, Any]) -> Any:
    content = response.get("llmContent")
    match content:
        case [{"text": str(text)} as part] if len(part) == 1:
            content = text
    error = (response.get("error") or {}).get("message")  # the model gets this in place of the content
    return error or results.readable(content)


def _with_input(arguments: Any) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": "BeforeTool", "tool_input": arguments}}
