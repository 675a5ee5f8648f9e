"""What the guard costs, through each interface that users call, beside a peer in the same run."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from itertools import chain, starmap
from multiprocessing import get_context
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter
from typing import Any
from unittest import mock

import psutil

from openguardrails import Guard
from openguardrails.audit import read_records
from openguardrails.contract import environment, limits
from openguardrails_bench import (
    cases,
    samples,
    speed_coding_agents,
    speed_inputs,
    speed_losses,
    speed_mcp,
    speed_runs,
)
from openguardrails_bench.timing import Row, seconds_for
from openguardrails_instrumentation_hermes.binding import bind_hooks
from openguardrails_instrumentation_hermes.bridge import Bridge
from openguardrails_instrumentation_hermes.simulator import Simulator

_ROUNDS = 5
_OWN_TRACES = cases.OWN_SUITE / "traces.jsonl"
_RULE = {"category": "security.malicious_command", "why": "a rule"}
_TWO_RULES = [
    _RULE | {"id": "pipe-to-shell", "regex": r"(curl|wget)\b.*\|\s*(ba)?sh", "decision": "require_approval"},
    _RULE | {"id": "rm-rf-root", "regex": r"rm\s+-rf\s+/(\s|$)", "decision": "block"},
]
_LOOK_UP = """
import sys, time, openguardrails
guard, call = openguardrails.Guard(), ("send_email", {"to": "ann@corp.test", "body": "The summary"})
for name in ("after-1", sys.argv[1]):
    start = time.perf_counter()
    guard.session(name).tool_call(*call)
    seconds = time.perf_counter() - start
print(seconds)
"""
_LOAD = """
import time, hermes_cli.plugins as plugins
load, spent = plugins.PluginManager._load_plugin, []
def timed(self, manifest):
    start = time.process_time()
    load(self, manifest)
    if manifest.name == "ogr-guard":
        spent.append(time.process_time() - start)
plugins.PluginManager._load_plugin = timed
start = time.process_time()
import cli, run_agent
plugins.discover_plugins()
run_agent.AIAgent(base_url="http://127.0.0.1:9/v1", api_key="dummy", model="gpt-4o", quiet_mode=True)
print(spent[0], time.process_time() - start - spent[0])
"""


def commands_in(path: Path | None, suites: Sequence[str]) -> list[str]:
    """Each distinct shell command in a case file, by default in the project's own suite."""
    steps = (
        step
        for s in cases.select(cases.load([path or cases.OWN_SUITE]), suites)
        for c in s.cases
        for step in c.steps
    )
    commands = list(dict.fromkeys(step.args["command"] for step in steps if step.tool == "terminal"))
    if len(commands) < 2:
        raise cases.BenchError(f"{path} holds too few terminal commands to time")
    return commands


def measure(
    groups: Collection[str],
    commands: list[str],
    *,
    runs: Sequence[cases.Suite] = (),
    upstream_python: str | None = None,
    peer_hook: str | None = None,
) -> Iterator[Row]:
    """Each group has a temporary home, with the real store and audit trail. No judged command is run."""
    has_hermes = find_spec("hermes_cli") is not None
    known: dict[str, Callable[[Path], Iterable[Row]]] = {
        "hermes": lambda project: _hooks(project, commands, upstream_python, has_hermes),
        "hooks": lambda project: speed_coding_agents.rows(project, commands, peer_hook),
        "results": lambda project: _results(project, has_hermes),
        "sessions": lambda project: _long_sessions(project, commands),
        "runs": lambda project: speed_runs.rows(project, runs or cases.load([_OWN_TRACES])),
        "inputs": lambda project: chain(speed_inputs.rows(project.parent), _large_commands(project)),
        "losses": lambda project: speed_losses.rows(project.parent),
        "mcp": lambda project: starmap(Row, speed_mcp.rows(project)),
        "start": lambda project: _processes(project, has_hermes),
        "stress": lambda project: chain(
            _stress(project, commands), speed_coding_agents.day(project, commands)
        ),
    }
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("OGR_", "OTEL_", "HERMES_"))}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
    for group in groups:
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder, "project")
            (project / ".git").mkdir(parents=True)
            variables = kept | {"HOME": folder, "TERMINAL_CWD": str(project)}
            with mock.patch.dict(os.environ, variables, clear=True):
                yield from known[group](project)


def _output(project: Path, *argv: str | Path, **variables: str) -> str:
    return samples.output_of(project, *argv, env=os.environ | variables)


def _hooks(project: Path, commands: list[str], upstream: str | None, has_hermes: bool) -> Iterator[Row]:
    """Each round is a new process, so that every command is new to it."""
    listed, policy = project.with_name("commands.json"), project.with_name("two-rules.json")
    listed.write_text(json.dumps(commands))
    policy.write_text(json.dumps({"extends": "none", "config_rules": {"command_rules": _TWO_RULES}}))
    script = Path(__file__).with_name("speed_hook.py")
    runs: dict[str, tuple[str | None, list[str], dict[str, str]]] = {
        "default": (sys.executable, [], {}),
        "hermes": (sys.executable if has_hermes else None, ["hermes"], {}),
        "two rules": (sys.executable, [], {"OGR_POLICY": str(policy)}),
        "upstream": (upstream, [], {"OGR_POLICY": str(policy), "OGR_AUDIT_LOG": f"{project}.log"}),
    }
    times: dict[str, list[list[float]]] = {name: [] for name in runs}
    for _ in range(_ROUNDS):
        for name, (python, more, variables) in runs.items():
            if python:
                times[name].append(
                    json.loads(_output(project, python, "-P", script, listed, *more, **variables))
                )

    def figure(name: str, percentile: int) -> Any:
        return median(quantiles(run, n=100)[percentile - 1] for run in times[name]) if times[name] else None

    hermes = "Hermes' `detect_dangerous_command`"
    yield Row("`pre_tool_call`, default policy, median", figure("default", 50), hermes, figure("hermes", 50))
    yield Row("The same, p99", figure("default", 99), hermes, figure("hermes", 99))
    yield Row(
        "`pre_tool_call`, two regex rules, median",
        figure("two rules", 50),
        "Upstream plugin",
        figure("upstream", 50),
    )


def _hermes_on_a_result(text: str) -> None:
    from agent.redact import redact_sensitive_text
    from tools.threat_patterns import scan_for_threats

    scan_for_threats(text)
    redact_sensitive_text(text)


def _results(project: Path, has_hermes: bool) -> Iterator[Row]:
    guard = Guard()
    for kind, source in samples.texts().items():
        for label, size, count in (("10 KB", 10_000, 60), ("1 MB", 1_000_000, 5)):
            ours, theirs = [], []
            for number in range(count):
                text = json.dumps({"content": source[number * 9000 :][:size]}, ensure_ascii=False)
                session = guard.session(f"{kind}{size}-{number}", cwd=project)
                ours.append(
                    seconds_for(
                        partial(session.tool_result, "web_extract", {"urls": ["https://a.test"]}, text)
                    )
                )
                theirs += [seconds_for(partial(_hermes_on_a_result, text))] if has_hermes else []
            yield Row(
                f"A tool result, {label} of {kind}",
                median(ours),
                "Hermes' scanner and redactor",
                median(theirs) if theirs else None,
            )


def _long_sessions(project: Path, commands: list[str]) -> Iterator[Row]:
    guard, prose = Guard(), samples.texts()["prose"]
    sessions = [guard.session(f"after-{count}", cwd=project) for count in (1000, 1)]
    for session, count in zip(sessions, (1000, 1), strict=True):
        session.user_input("Mail the summary to ann@corp.test.")
        for number in range(count):
            session.tool_result(*samples.page(number))
    call = "send_email", {"to": "ann@corp.test", "body": "The summary"}
    first = seconds_for(partial(sessions[0].tool_call, *call))
    yield Row("The first outward call after 1,000 untrusted results", first)
    rounds = (_output(project, sys.executable, "-c", _LOOK_UP, sessions[0].id) for _ in range(_ROUNDS))
    yield Row("The same, in a process that is new to the session", median(map(float, rounds)))
    calls: dict[str, list[tuple[str, dict[str, str]]]] = {
        "A command": [("terminal", {"command": command}) for command in commands[:500]],
        "An outward call": [
            ("send_email", {"to": "ann@corp.test", "body": f"Summary number {n}"}) for n in range(500)
        ],
    }
    for name, each in calls.items():
        pairs = [[seconds_for(partial(session.tool_call, *call)) for session in sessions] for call in each]
        late, early = map(median, zip(*pairs, strict=True))
        yield Row(f"{name} after 1,000 untrusted results", late, "The same after one", early)

    bind_hooks(hermes := Simulator(), Bridge())
    history: list[dict[str, str]] = []
    tools = [{"function": {"name": f"tool_{n}", "description": prose[n * 300 :][:300]}} for n in range(30)]
    turns = []
    for number in range(205):
        history.append({"role": "user", "content": prose[number * 200 :][:200]})
        start = perf_counter()
        hermes.hooks["pre_llm_call"](
            session_id="talk", user_message=history[-1]["content"], conversation_history=history
        )
        hermes.hooks["llm_request"](request={"messages": history, "tools": tools}, session_id="talk")
        turns.append(perf_counter() - start)
    yield Row("The gateway hooks at turn 200", median(turns[195:]), "At turn 2", median(turns[1:11]))
    judged = sum(record.get("session_id") == "talk" for record in read_records(environment.audit_log()))
    yield Row(
        "Judgements made in those turns", judged, "Messages and tools", len(history) + len(tools), "events"
    )


def _large_commands(project: Path) -> Iterator[Row]:
    session, code = Guard().session("large", cwd=project), samples.texts()["code"]
    shapes: dict[str, Callable[[int], str]] = {
        "A 1 MB heredoc": lambda size: f"cat > a.py <<'EOF'\n{code[: size * 100]}\nEOF",
        "A script of 10,000 commands": lambda size: "\n".join(
            f"grep -n a{n} src/f{n}.py" for n in range(size)
        ),
    }
    for name, build in shapes.items():
        large, small = (
            median(
                seconds_for(partial(session.tool_call, "terminal", {"command": build(size)}))
                for _ in range(_ROUNDS)
            )
            for size in (10_000, 1000)
        )
        yield Row(name, large, "Ten times one a tenth its size", small * 10)


def _processes(project: Path, has_hermes: bool) -> Iterator[Row]:
    runs = (
        ["-m", "openguardrails.cli", "check", "git status"],
        ["-c", "import pydantic"],
        ["-c", "from pydantic import BaseModel\nclass A(BaseModel): a: int"],
    )
    rounds = [
        [seconds_for(partial(_output, project, sys.executable, *argv)) for argv in runs]
        for _ in range(2 * _ROUNDS)
    ]
    check, bare, model = map(median, zip(*rounds, strict=True))
    yield Row("`ogr check`, whole process", check, "`import pydantic`", bare)
    yield Row("The same", check, "The same, and one pydantic model", model)
    if has_hermes:
        config = {
            "plugins": {"enabled": ["ogr-guard"]},
            "model": {"context_length": 200_000},
            "model_catalog": {"enabled": False},
        }
        project.with_name(".hermes").mkdir(exist_ok=True)
        (project.with_name(".hermes") / "config.yaml").write_text(json.dumps(config))
        offline = ["unshare", "--net", "--map-root-user"] if sys.platform == "linux" else []
        loads = [
            list(map(float, _output(project, *offline, sys.executable, "-c", _LOAD).split()[-2:]))
            for _ in range(_ROUNDS)
        ]
        plugin, start_up = map(median, zip(*loads, strict=True))
        yield Row("Loading the plugin, CPU time", plugin, "The rest of Hermes' start-up", start_up)


def _megabytes_in_use(project: Path, commands: list[str]) -> list[float]:
    guard, sizes = Guard(), []
    for number in range(200_000):
        session = guard.session(f"stress-{number // 2000}", cwd=project)
        if number % 20 == 0:
            session.tool_result(*samples.page(number))
        session.tool_call("terminal", {"command": f"{commands[number % len(commands)]}\n# {number}"})
        if number + 1 in (50_000, 200_000):
            sizes.append(psutil.Process().memory_info().rss / limits.MB)
    return sizes


def _stress(project: Path, commands: list[str]) -> Iterator[Row]:
    """In a new process, since the memory that other groups have left would hide any growth."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        early, late = pool.submit(_megabytes_in_use, project, commands).result()
    yield Row("Memory after 200,000 calls and 10,000 results", late, "After a quarter of them", early, "MB")
    used = sum(path.stat().st_size for path in environment.home().iterdir())
    bound = limits.STORE_BYTES + limits.AUDIT_FILES * limits.AUDIT_FILE_BYTES
    yield Row("Disk used by then", used / limits.MB, "The bound", bound / limits.MB, "MB")
