"""`execute_code` inside srt: a process for each call up to Hermes 0.20, and then a kernel that lasts."""

import functools
import importlib
import json
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from openguardrails.contract.wire import new_id
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.sandbox import switchboard
from openguardrails_instrumentation_hermes.sandbox.confinement import Confinement, stand_in
from openguardrails_instrumentation_hermes.wrapping import wrap
from openguardrails_sandbox.srt.boundary import Boundary
from openguardrails_sandbox.srt.cell import Command, popen
from openguardrails_sandbox.srt.watch import Watch

_CONNECT = """
def _connect():
    global _sock
    _sock = _sock or _ogr_dial()
    _sock.settimeout(300)
    return _sock
"""
_SPILL_VARIABLE = "HERMES_KERNEL_SPILL_DIR"  # where a kernel saves output that is too long to show


class _Started(NamedTuple):
    watch: Watch
    boundary: Boundary


class Code:
    def __init__(self, confinement: Confinement) -> None:
        self._confinement = confinement
        self._started: weakref.WeakKeyDictionary[Any, _Started] = weakref.WeakKeyDictionary()

    def install(self) -> None:
        """Raises if this Hermes starts the agent's code somewhere else."""
        if not host.has("tools.code_kernel"):
            tool = importlib.import_module("tools.code_execution_tool")
            stand_in(tool, tool.execute_code, Popen=self._start)
            return
        kernels = importlib.import_module("tools.code_kernel")
        stand_in(kernels, kernels._spawn, Popen=self._start)
        wrap(kernels, "_run_cell", self._run_cell)
        wrap(kernels.SessionKernel, "dead", self._is_dead_or_outdated)

    def _start(self, argv: list[str], *, cwd: str, env: dict[str, str], **options: Any) -> Any:
        runner, boundary = self._confinement.runner(), self._confinement.boundary()
        if _SPILL_VARIABLE in env:
            env = env | {_SPILL_VARIABLE: f"{runner.scratch}/kernel-{new_id()}"}
            os.mkdir(env[_SPILL_VARIABLE])
        watch = self._confinement.watch(argv)
        with switchboard.line_to(functools.partial(switchboard.connect_to, env["HERMES_RPC_SOCKET"])) as line:
            with Path(argv[-1]).with_name("hermes_tools.py").open("a") as stubs:
                stubs.write(switchboard.dialler(line) + _CONNECT)
            options["pass_fds"] = [*options.get("pass_fds", ()), line]
            command = Command(argv, cwd, env, watch, keep=["HERMES_RPC_TOKEN", "HERMES_KERNEL_*"])
            process = runner.start(boundary, command, popen(**options))
        self._started[process] = _Started(watch, boundary)
        return process

    def _run_cell(self, original: Callable[..., str], kernel: Any, *args: Any, **options: Any) -> str:
        """What a kernel starts is the doing of the present call, which also hears what was denied."""
        if kernel.proc:
            self._confinement.hand_over(self._started[kernel.proc].watch)
        result = original(kernel, *args, **options)
        if kernel.alive() and (denied := self._confinement.runner().report(kernel.proc)):
            fields = json.loads(result)
            return json.dumps(fields | {"output": fields.get("output", "") + denied}, ensure_ascii=False)
        return result

    def _is_dead_or_outdated(self, original: Callable[[Any], bool], kernel: Any) -> bool:
        """A sandbox keeps the boundary that it began with. Hermes replaces a dead kernel, and says so."""
        if kernel.proc is None:
            return False
        started = self._started.get(kernel.proc)
        return original(kernel) or started is None or started.boundary != self._confinement.boundary()
