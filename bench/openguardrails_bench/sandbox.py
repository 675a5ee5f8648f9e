"""What srt costs a command in Hermes: `python -m openguardrails_bench.sandbox`.

Needs Hermes and srt. It runs in a process of its own, with a temporary home and workspace.
"""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from openguardrails import OGRError, load_policy
from openguardrails_sandbox.srt import installation
from openguardrails_sandbox.srt.settings import policy_to_srt_settings

_WORKLOADS = {
    "execs": "for i in {1..LOOPS}; do /bin/true $i; done",
    "writes": 'for i in {1..LOOPS}; do : > "$TMPDIR/$i"; done',
}


def measure(runs: int = 25, pause: float = 1.0, loops: int = 1000) -> dict[str, float]:
    """Median milliseconds for each way to run a command, and the speed-ups over the srt command line."""
    installation.locate(os.getcwd())
    with tempfile.TemporaryDirectory() as home:
        workspace = Path(home, "project")
        (workspace / ".git" / "hooks").mkdir(parents=True)
        code = f"from {__spec__.name} import _measure_here; _measure_here({runs}, {pause}, {loops})"
        env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "OGR_SANDBOX": "srt"}
        child = subprocess.run(
            [sys.executable, "-c", code], cwd=workspace, env=env, capture_output=True, text=True
        )
    if child.returncode:
        raise OGRError(f"the sandbox benchmark failed: {child.stderr[-2000:]}")
    figures: dict[str, float] = json.loads(child.stdout.splitlines()[-1])
    baseline = min(figures["srt_cli_ms"], figures["srt_cli_in_hermes_ms"])
    return figures | {
        f"{way}_speedup": round(baseline / figures[f"{way}_ms"], 1) for way in ("back_to_back", "paused")
    }


def _median_ms(work: Callable[[], object], runs: int, pause: float = 0) -> float:
    work()
    times = []
    for _ in range(runs):
        time.sleep(pause)
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return round(statistics.median(times) * 1000, 1)


def _measure_here(runs: int, pause: float, loops: int) -> None:
    from openguardrails_instrumentation_hermes import register

    local: Any = importlib.import_module("tools.environments.local")

    def through_hermes(command: str = "true", runs: int = runs, pause: float = 0) -> float:
        environment = local.LocalEnvironment(os.getcwd())

        def execute() -> None:
            if (result := environment.execute(command))["returncode"]:
                raise OGRError(result["output"])

        return _median_ms(execute, runs, pause)

    def workloads(label: str) -> dict[str, float]:
        return {
            f"{name}_{label}_ms": through_hermes(text.replace("LOOPS", str(loops)), min(runs, 5), pause / 10)
            for name, text in _WORKLOADS.items()
        }

    figures = {"unconfined_ms": through_hermes()} | workloads("unconfined")

    settings, programs = policy_to_srt_settings(load_policy()), installation.locate(os.getcwd()).programs
    settings["filesystem"]["allowWrite"].append(os.environ["TMPDIR"])  # for Hermes' snapshot
    settings["filesystem"]["denyWrite"] = []  # spares srt the stand-ins that this would call for
    path = Path.home() / "srt-settings.json"
    path.write_text(json.dumps(settings))
    srt = [programs["node"], programs["srt"], "--settings", str(path), "--"]
    figures["srt_cli_ms"] = _median_ms(lambda: subprocess.run([*srt, "true"], check=True), runs)
    local.subprocess = SimpleNamespace(
        **vars(subprocess) | {"Popen": lambda argv, **options: subprocess.Popen([*srt, *argv], **options)}
    )
    figures["srt_cli_in_hermes_ms"] = through_hermes()
    local.subprocess = subprocess

    register(SimpleNamespace(register_hook=lambda *_: None, register_middleware=lambda *_: None))
    if local.LocalEnvironment(os.getcwd()).execute("echo $SANDBOX_RUNTIME")["output"].strip() != "1":
        raise OGRError("the plugin did not put Hermes' commands inside srt")
    figures |= {"back_to_back_ms": through_hermes(), "paused_ms": through_hermes(pause=pause)}
    print(json.dumps(figures | workloads("confined")))


if __name__ == "__main__":
    try:
        print(json.dumps(measure(), indent=2))
    except OGRError as error:
        sys.exit(str(error))
