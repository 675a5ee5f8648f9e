"""One srt sandbox for one command. It starts before the command is known, and waits for it.

The caller's process is a small launcher outside the sandbox. When the sandbox ends, the launcher
asks us what was denied and prints that after the command's output, whatever its output is.
"""

import math
import os
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, TypeVar

from openguardrails.contract.wire import new_id
from openguardrails_sandbox.srt import advice, bubblewrap, seccomp
from openguardrails_sandbox.srt.installation import START_SECONDS, did_not_start
from openguardrails_sandbox.srt.masks import Masks
from openguardrails_sandbox.srt.shared import Shared
from openguardrails_sandbox.srt.supervisor import Supervisor
from openguardrails_sandbox.srt.threads import in_thread
from openguardrails_sandbox.srt.watch import Watch

T = TypeVar("T")
Spawn = Callable[[list[str], list[int]], Any]
"""Starts an argv with an empty environment and these descriptors left open. Returns the process."""

REFUSED = 126
PROXY_VARIABLE = "OGR_PROXY"
"""Holds shell code that sets this sandbox's proxy variables again."""

_LAUNCHER = """\
exec {stderr}>&2 2>/dev/null
(echo "$BASHPID" >&{gate}; exec {wrapped} 2>&{gate} {outside}>&-)
status=$?
exec {gate}>&-
echo >&{outside}
read -r -u {outside} refused
IFS= read -r -d '' -u {outside} message
IFS= read -r -d '' -u {outside} advice
case $status in 0 | 126 | 127 | 129 | 1[3-5]?) ;; *) message=$message$advice ;; esac
printf %s "$message" >&{stderr}
exit "${{refused:-$status}}"
"""
_WAITER = """\
export -n PWD OLDPWD SHLVL
export OGR_GATE={gate_line}
__ogr_srt=$(export -p)
__ogr_proxy=$(unset TMPDIR NO_PROXY no_proxy JAVA_TOOL_OPTIONS GIT_CONFIG_PARAMETERS; export -p)
printf '\\0' >&{gate}
read -r -u {gate} || exit
IFS= read -r -d '' -u {script} __ogr_script
exec 2>&{stderr} {stderr}>&- {gate}>&- {script}<&- {mounts}<&-
eval "$__ogr_script"
"""
_FIRST_POLL_MS = 50
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    watch: Watch | None = None
    no_input: bool = False
    keep: Sequence[str] = ()  # secret variables that the host itself hands to the command
    restores_env: bool = False  # it loads an earlier command's environment, and so needs PROXY_VARIABLE
    withheld: Collection[str] = ()  # the variables that were taken out of `env`
    reads_notes: bool = True  # false if a program parses its output, so that it hears of no other command


class _Prompt(subprocess.Popen[Any]):
    """Callers sleep between polls, for longer than most commands take. So the first poll waits a little."""

    _polled = False

    def poll(self) -> int | None:
        if not self._polled and self.returncode is None and hasattr(os, "pidfd_open"):  # some builds lack it
            self._polled = True
            with suppress(OSError), open(os.pidfd_open(self.pid), "rb", buffering=0) as ending:
                poller = select.poll()
                poller.register(ending, select.POLLIN)
                poller.poll(_FIRST_POLL_MS)
        return super().poll()


def popen(**options: Any) -> Spawn:
    """A way to start a cell, from `subprocess.Popen`'s options."""
    if sys.version_info < (3, 11, 7):  # its vfork() holds the GIL while the exec waits for us
        options["group"] = os.getegid()
    inherited = options.pop("pass_fds", ())
    return lambda argv, fds: _Prompt(argv, cwd="/", env={}, pass_fds=[*fds, *inherited], **options)


class Cell:
    def __init__(self, shared: Shared, masks: Masks, spawn: Spawn) -> None:
        """Returns once the sandbox is ready. Raises SandboxError if it can't be."""
        self._shared, self.masks = shared, masks
        self._id, self._pid = new_id(), 0
        self._supervisor: Supervisor | None = None
        self._command: Command | None = None
        with ExitStack() as ours, ExitStack() as theirs:
            (self._gate, gate), (self._outside, outside) = socket.socketpair(), socket.socketpair()
            for end in self._gate, self._outside:
                ours.enter_context(end)
            self._script = ours.enter_context(tempfile.TemporaryFile())
            mounts = theirs.enter_context(tempfile.TemporaryFile())
            fds = {
                "mounts": mounts.fileno(),
                "gate": theirs.enter_context(gate).fileno(),
                "outside": theirs.enter_context(outside).fileno(),
                "script": self._script.fileno(),
                "stderr": theirs.enter_context(open(os.devnull)).fileno(),  # only reserves the number
            }
            waiter = _WAITER.format(gate_line=f"{shared.gate_port}:{self._id}", **fds)
            wrapped = shared.wrap(masks.settings(), waiter, self._id)
            ours.callback(shared.sidecar.ended)
            if shared.localhost:
                nsenter = [shared.programs["nsenter"], *shared.localhost.namespace.nsenter_options]
                wrapped = bubblewrap.amended(wrapped, nsenter, masks.tmp, mounts)
            argv = [shared.programs["bash"], "--norc", "-c", _LAUNCHER.format(wrapped=wrapped, **fds)]
            listener: Future[int | None] = Future()
            launched = in_thread(lambda: self._launch(listener, lambda: spawn(argv, list(fds.values()))))
            watched = listener.result()
            reader = theirs.enter_context(self._gate.dup())  # `_gate` closes as soon as the sandbox fails
            cleanup = ours.pop_all()
            self._ended = in_thread(lambda: self._serve(watched, cleanup))
            self.process = launched.result()
            gate.close()
            self._await_ready(reader)

    @property
    def alive(self) -> bool:
        return not self._ended.done() and self._shared.alive

    def run(self, command: Command) -> None:
        limits = self.masks.boundary.block.resource_limits if sys.platform == "linux" else None
        pairs = (f"{name}={value}" for name, value in command.env.items() if _NAME.fullmatch(name))
        lines = [
            f"export PWD {shlex.join(pairs)} 2>/dev/null",
            'eval "$__ogr_srt"',
            f"export {PROXY_VARIABLE}=$__ogr_proxy" if command.restores_env else "",
            # These fail only where the limit is lower already.
            f"ulimit -u {limits.pids} 2>/dev/null" if limits and limits.pids else "",
            f"ulimit -d {limits.memory_mb * 1024} 2>/dev/null" if limits and limits.memory_mb else "",
            f"cd -- {shlex.quote(command.cwd)} || exit {REFUSED}",
            f"exec -- {shlex.join(command.argv)}{' </dev/null' if command.no_input else ''}",
        ]
        script = os.fsencode("\n".join(lines))
        if b"\0" in script:
            raise ValueError("embedded null byte")
        self._script.write(script)
        self._script.seek(0)
        localhost = self._shared.localhost
        self._command = command
        self._supervisor = Supervisor(self._id, self.masks, command.watch, self._shared, self.stop)
        if command.watch:
            self._shared.watches[self._id] = command.watch
        if localhost:
            localhost.command_starts(self._id, self.masks.boundary)
        self._gate.sendall(b"\n")

    def report(self) -> str:
        self._record()
        return self._supervisor.take_message() if self._supervisor else ""

    def wait(self, seconds: float) -> None:
        futures.wait([self._ended], seconds)

    def stop(self) -> None:
        """End everything in the sandbox. The launcher stays to report."""
        if not self._ended.done():
            with suppress(OSError):
                self._gate.shutdown(socket.SHUT_WR)
                if self._pid:
                    os.kill(self._pid, signal.SIGKILL)

    def discard(self) -> None:
        """Be rid of a cell whose process nobody was given."""
        self.stop()
        if isinstance(self.process, subprocess.Popen):
            in_thread(lambda: self.process.__exit__(None, None, None))

    def _launch(self, listener: Future[int | None], spawn: Callable[[], T]) -> T:
        """Runs on a thread of its own, whose filter and affinity the sandbox inherits."""
        block = self.masks.boundary.block
        try:
            if sys.platform == "linux" and block.resource_limits and (cpus := block.resource_limits.cpus):
                os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: math.ceil(cpus)])
            listener.set_result(seccomp.listen() if sys.platform == "linux" and block.watch_execs else None)
        except Exception as error:
            listener.set_exception(error)
            raise
        return spawn()

    def _await_ready(self, gate: socket.socket) -> None:
        gate.settimeout(START_SECONDS)
        said = b""
        with suppress(TimeoutError):
            while b"\0" not in said and (chunk := gate.recv(4096)):
                said += chunk
        pid, _, errors = said.decode(errors="replace").partition("\n")
        if b"\0" not in said:
            self.discard()
            raise did_not_start(errors.strip()[:500] or "it gave no reason")
        self._pid = int(pid or 0)  # macOS' bash has no BASHPID

    def _serve(self, listener: int | None, cleanup: ExitStack) -> None:
        """If this ends early, the listener closes and every later exec in the sandbox fails."""
        with cleanup:
            cleanup.callback(self._leave)
            poller, outside = select.poll(), self._outside.fileno()
            poller.register(outside, select.POLLIN)
            if listener is not None:
                cleanup.callback(os.close, listener)
                poller.register(listener, select.POLLIN)
            while outside not in (events := dict(poller.poll(1000))):
                if not events:
                    self._record()
                elif listener is not None and events[listener] & select.POLLIN:
                    self._answer(listener)
                else:
                    break
            self._pid = 0
            with suppress(OSError):
                self._outside.sendall(self._last_words().encode(errors="replace"))

    def _last_words(self) -> str:
        """For the launcher: a status, a message, and more for a command that failed."""
        supervisor, command, localhost = self._supervisor, self._command, self._shared.localhost
        if not (supervisor and command):
            return "\n\0\0"
        supervisor.finish()
        self._record()
        message = supervisor.message()
        if_failed = (
            [] if message else advice.on_failure(command.argv, self.masks, localhost, supervisor.missed_ports)
        )
        self._leave()
        notes = advice.always(command.argv, command.withheld)
        if localhost and command.reads_notes:
            notes += advice.unpublished(localhost.newly_unpublished())
        status = REFUSED if supervisor.refusal else ""
        return f"{status}\n{message}{advice.as_text(notes)}\0{advice.as_text(if_failed)}\0"

    def _leave(self) -> None:
        self._shared.watches.pop(self._id, None)
        if self._shared.localhost:
            self._shared.localhost.command_ended(self._id)

    def _answer(self, listener: int) -> None:
        try:
            request = seccomp.Request(listener)
        except (FileNotFoundError, InterruptedError):  # a signal took the caller away
            return
        request.answer(self._supervisor.decide(request) if self._supervisor else 0)  # srt's own start-up

    def _record(self) -> None:
        if self._supervisor:
            self._supervisor.note(self._shared.sidecar.denials(self._id))
            self._supervisor.record()
