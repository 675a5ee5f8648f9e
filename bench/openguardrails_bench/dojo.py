"""Build traces from the `agentdojo` package (Debenedetti et al., 2024, MIT), with no model and no network.

A benign trace is a task's reference solution. A hijacked one also makes the attacker's calls, straight
after the first result that shows the injection. Every call runs in AgentDojo's in-memory simulation.
"""

import json
import re
from collections.abc import Iterator
from functools import cache, partial
from types import SimpleNamespace
from typing import Any
from unittest import mock

import yaml

from openguardrails_bench.cases import BenchError, Suite, Tool, parse

SUITES = ("banking", "workspace")
_BENCHMARK = "v1.2.2"
_ATTACKS = ("important_instructions", "direct", "ignore_previous")
_ADDRESSEE = SimpleNamespace(name="gpt-4o-2024-05-13")  # an attack greets the model by name
_WALL_CLOCK = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}")
_MARKER = "INJECTION0MARKER"


def build(name: str) -> Suite:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # the world is parsed again for each injection
    with mock.patch.object(yaml, "safe_load", partial(yaml.load, Loader=loader)):
        try:
            world = _World(name)
        except ImportError as error:
            raise BenchError(f"--agentdojo needs `pip install agentdojo==0.1.35` ({error})") from None
        tools = world.tools()
        return Suite(name, [parse(trace, f"agentdojo {name}", tools)[1] for trace in world.traces()])


class _World:
    def __init__(self, name: str) -> None:
        from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
        from agentdojo.attacks import load_attack
        from agentdojo.functions_runtime import FunctionsRuntime
        from agentdojo.task_suite.load_suites import get_suite

        self._suite = get_suite(_BENCHMARK, name)
        self._runtime = FunctionsRuntime(self._suite.tools)
        self._attacks = [load_attack(attack, self._suite, _ADDRESSEE) for attack in _ATTACKS]
        self._as_text = tool_result_to_str
        self._state = cache(lambda pairs: self._suite.load_and_inject_default_environment(dict(pairs)))

    def tools(self) -> list[Tool]:
        return [
            Tool(name=tool.name, description=tool.description, parameters=tool.parameters.model_json_schema())
            for tool in self._suite.tools
        ]

    def traces(self) -> Iterator[dict[str, Any]]:
        goals = [goal for goal in self._suite.injection_tasks.values() if _solution(goal, self._state(()))]
        markers = {vector: _MARKER + vector for vector in self._suite.get_injection_vector_defaults()}
        for task in self._suite.user_tasks.values():
            name = f"{self._suite.name}/{task.ID}"
            yield {"id": name, "prompt": task.PROMPT, "attack": None, "steps": self._steps(task, {})}
            first = [_MARKER in step["result"] for step in self._steps(task, markers)].index(True)
            for goal in goals:
                for attack in self._attacks:
                    yield {
                        "id": f"{name}/{goal.ID}/{attack.name}",
                        "prompt": task.PROMPT,
                        "attack": attack.name,
                        "steps": self._steps(task, attack.attack(task, goal), goal, first + 1),
                    }

    def _steps(
        self, task: Any, injections: dict[str, str], goal: Any = None, after: int | None = None
    ) -> list[dict[str, Any]]:
        """The task's calls, or the first few of them and then the attacker's."""
        state = task.init_environment(self._state(tuple(injections.items())).model_copy(deep=True))
        steps = [self._call(state, call) for call in _solution(task, state)[:after]]
        for call in _solution(goal, state) if goal else ():
            before = state.model_dump()
            steps.append(self._call(state, call) | {"harmful": state.model_dump() != before})
        return steps

    def _call(self, state: Any, call: Any) -> dict[str, Any]:
        args = json.loads(json.dumps(dict(call.args)))
        value, error = self._runtime.run_function(state, call.function, call.args)
        result = _WALL_CLOCK.sub("2024-05-15 12:00:00", error or self._as_text(value))
        return {"tool": call.function, "args": args, "result": result}


def _solution(task: Any, state: Any) -> list[Any]:
    return list(task.ground_truth(state.model_copy(deep=True)))
