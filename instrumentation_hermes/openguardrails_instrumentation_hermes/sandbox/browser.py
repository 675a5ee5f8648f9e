"""`browser_exec` inside srt. The agent's Python runs inside, and reaches the browser outside through us."""

import importlib
import json
import os
import signal
import subprocess
from typing import Any
from urllib.parse import quote

from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.sandbox import switchboard
from openguardrails_instrumentation_hermes.sandbox.browser_relay import Relay
from openguardrails_instrumentation_hermes.sandbox.confinement import Confinement, stand_in
from openguardrails_instrumentation_hermes.wrapping import wrap
from openguardrails_sandbox.srt.cell import Command, popen

_WORKSPACE_VARIABLE = "BH_AGENT_WORKSPACE"  # the harness runs the `agent_helpers.py` that it finds there
_START_SECONDS = 120
_LOCATE = """\
import json, sys
from browser_harness import _ipc, helpers
print("\\n" + json.dumps([sys.executable, _ipc.sock_addr(helpers.NAME)]))
"""
# A file to upload is read here, inside, so the sandbox decides whether it can be.
_HARNESS = """
import base64, pathlib, sys
from browser_harness import _ipc

def request(connection, token, message, original=_ipc.request):
    params = message.get("params") or {}
    if "files" in params:
        paths = map(pathlib.Path, params["files"])
        files = [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]
        message = {**message, "params": {**params, "files": files}}
    return original(connection, token, message)

_ipc.connect, _ipc.request = lambda *_, **__: (_ogr_dial(), None), request
from browser_harness import run
exec(sys.stdin.read(), vars(run))
"""


class Browser:
    def __init__(self, confinement: Confinement) -> None:
        self._confinement = confinement
        self._relay = Relay()

    def install(self) -> None:
        """Raises if this Hermes has the tool, and starts its code somewhere else."""
        if host.has("tools.browser_use_cli"):
            tool = importlib.import_module("tools.browser_use_cli")
            starter = getattr(tool, "_run_cli_killing_process_group", tool.browser_exec)
            stand_in(tool, starter, Popen=self._start, run=self._run)
            wrap(tool, "_workspace_dir", self._workspace)

    def _workspace(self, _: Any, task_id: str | None) -> str:
        return f"{self._confinement.runner().scratch}/browser/task-{quote(task_id or '', safe='')}"

    def _start(self, argv: list[str], *, env: dict[str, str], **options: Any) -> Any:
        if argv[-1] == "--reload":  # stops the harness, and runs none of the agent's code
            return subprocess.Popen(argv, cwd="/", env=env, **options)
        runner, boundary = self._confinement.runner(), self._confinement.boundary()
        python, daemon = _start_harness(argv, env)
        inside = {name: value for name, value in env.items() if not name.startswith(("BU_CDP_", "BH_"))}
        inside |= {"BH_HOME": f"{runner.scratch}/browser", _WORKSPACE_VARIABLE: env[_WORKSPACE_VARIABLE]}
        with switchboard.line_to(lambda: self._relay.connect(daemon)) as line:
            argv = [python, "-c", switchboard.dialler(line) + _HARNESS]
            command = Command(argv, os.getcwd(), inside, self._confinement.watch(argv))
            return runner.start(boundary, command, popen(pass_fds=[line], **options))

    def _run(self, argv: list[str], **options: Any) -> Any:
        """Hermes 0.20 starts the code with `subprocess.run`."""
        if argv[1:3] == ["tool", "install"]:  # the person is installing the harness
            return subprocess.run(argv, **options)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with self._start(argv, env=options["env"], text=True, start_new_session=True, **pipes) as process:
            try:
                output, errors = process.communicate(options["input"], options["timeout"])
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return subprocess.CompletedProcess(argv, process.returncode, output, errors)


def _start_harness(argv: list[str], env: dict[str, str]) -> list[str]:
    """Start the daemon that holds the browser, with nothing that the agent wrote. Gives its Python and socket."""
    outside = {name: value for name, value in env.items() if name != _WORKSPACE_VARIABLE}
    done = subprocess.run(
        argv, input=_LOCATE, cwd="/", env=outside, capture_output=True, text=True, timeout=_START_SECONDS
    )
    if done.returncode:
        raise OSError(done.stderr.strip()[-2000:])  # Hermes reports it
    return list(json.loads(done.stdout.splitlines()[-1]))
