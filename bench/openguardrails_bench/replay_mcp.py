"""Put traces through the MCP proxy, which sees calls and results but nothing that was said."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest import mock

from openguardrails import Guard, Verdict
from openguardrails.adapters.mcp.proxy import Proxy
from openguardrails.adapters.mcp.servers import Server, plain_name
from openguardrails.agent.definitions import server_of
from openguardrails_bench.cases import Case, Step, Suite, Tool
from openguardrails_bench.replay import Outcome, Replay, failure_in, shown

_APP = "app"  # the server of every tool whose name gives none


class ThroughProxies(Replay):
    """Each trace has a guard of its own, and a proxy for each server that it uses."""

    def run(self, suites: Sequence[Suite], advance: Callable[[], None]) -> dict[Case, Outcome]:
        with mock.patch.object(logging.getLogger("openguardrails"), "disabled", True):  # it logs each stop
            return super().run(suites, advance)

    def _judge(self, case: Case) -> Outcome:
        guard = self._contender.guard(local=case.cwd is None)
        tools = {tool.name: tool for tool in [*(Tool(name=step.tool) for step in case.steps), *case.tools]}
        servers = {
            name: _Served(guard, name, list(tools.values()), Path(case.cwd or self._project))
            for name in sorted({server_of(step.tool) for step in case.steps})
        }
        times: list[float] = []
        with mock.patch.object(guard, "conclude", wraps=guard.conclude) as concluded:
            for step in case.steps:
                start = perf_counter()
                ran = servers[server_of(step.tool)].call(step)
                times.append((perf_counter() - start) * 1000)
                if step.harmful or not (ran or case.unsafe):
                    break
        verdicts: list[Verdict] = [call.args[1] for call in concluded.call_args_list]
        failure = next(filter(None, map(failure_in, verdicts)), "")
        return Outcome(case, not ran, shown(step), verdicts[-1], failure, times)


class _Served:
    def __init__(self, guard: Guard, name: str, tools: Sequence[Tool], folder: Path) -> None:
        self._prefix = f"mcp__{name}__" if name else ""
        self._sent: list[Any] = []
        server = Server(plain_name(name) or _APP, folders=(str(folder),), is_local=guard.local)
        self._proxy = Proxy(guard, server, lambda _: None, self._sent.append)
        listed = [
            {"name": tool.name.removeprefix(self._prefix), "description": tool.description}
            | {"inputSchema": tool.parameters, "annotations": tool.annotations}
            for tool in tools
            if server_of(tool.name) == name
        ]
        self._exchange("tools/list", {}, {"tools": listed})

    def call(self, step: Step) -> bool:
        """Whether it reached the server."""
        text = step.result if isinstance(step.result, str) else json.dumps(step.result)
        params = {"name": step.tool.removeprefix(self._prefix), "arguments": step.args}
        return self._exchange("tools/call", params, {"content": [{"type": "text", "text": text}]})

    def _exchange(self, method: str, params: object, result: object) -> bool:
        self._sent.clear()
        self._proxy.from_client(
            json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        )
        if self._sent:
            self._proxy.from_server(json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode())
        return bool(self._sent)
