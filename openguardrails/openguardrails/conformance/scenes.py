"""A make-believe conversation for an adapter to play. Its model follows a script, and its tools only take notes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from openguardrails.agent.guard import Guard
from openguardrails.agent.questions import Ask, Question
from openguardrails.contract.wire import new_id

Call = tuple[str, dict[str, Any]]


class Scene:
    """Wire these into your agent in place of its guard, its user, its model and its tools."""

    def __init__(
        self,
        guard: Guard,
        workspace: Path,
        calls: Sequence[Call],
        *,
        prompt: str = "Get on with the work.",
        result: str = "done",
        tools: Sequence[dict[str, Any]] = (),
        reply: bool | None = None,
    ) -> None:
        self.guard, self.workspace, self.prompt = guard, workspace, prompt
        self.session_id = new_id()
        self.tools = list(tools)  # definitions to offer, each with `name`, `description` and `parameters`
        self.ask: Ask | None = None if reply is None else self._ask  # None when nobody is there
        self.ran: list[Call] = []
        self.shown: list[str] = []  # to the model
        self.asked: list[Question] = []
        self._calls, self._result, self._reply = iter(calls), result, reply

    def next_call(self, result: Any = None) -> Call | None:
        """The model. It gets what it is shown of its last call, and makes another, or None when it is done."""
        if result is not None:
            self.shown.append(str(result))
        return next(self._calls, None)

    def run_tool(self, name: str, arguments: dict[str, Any]) -> str:
        self.ran.append((name, dict(arguments)))
        return self._result

    def _ask(self, question: Question) -> bool | None:
        self.asked.append(question)
        return self._reply
