"""Stand in wherever Hermes starts a local process for the agent: foreground, background and pty."""

import functools
import importlib
import inspect
import os
import subprocess
import weakref
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from openguardrails import Action, OGRError, Policy
from openguardrails._util.lock import Lock
from openguardrails.agent import wording
from openguardrails.agent.questions import Ask
from openguardrails.effects import disk
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.bridge import Bridge, current, log
from openguardrails_instrumentation_hermes.sandbox import host_questions
from openguardrails_instrumentation_hermes.wrapping import wrap
from openguardrails_sandbox.srt.boundary import Boundary
from openguardrails_sandbox.srt.cell import PROXY_VARIABLE, REFUSED, Command, popen
from openguardrails_sandbox.srt.runner import Runner
from openguardrails_sandbox.srt.seccomp import Execution
from openguardrails_sandbox.srt.watch import Watch

Ignore = Callable[[Execution], bool]
_FILE_TOOLS = frozenset({"read_file", "write_file", "patch", "search_files"})
_AFTER_STARTUP = ("/bin/sh", "-c", ":", "ogr-start")
_taking_snapshot: ContextVar[bool] = ContextVar("ogr_taking_snapshot", default=False)


class _Seen:
    """A standard module as one of Hermes' modules sees it."""

    def __init__(self, module: Any, **ours: Any) -> None:
        vars(self).update(ours, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def stand_in(module: Any, function: Any, **starters: Callable[..., Any]) -> None:
    """Give a module our `Popen` or `run`. Raises if its `function` doesn't start its process that way."""
    module.subprocess = _Seen(subprocess, **starters)
    names = inspect.unwrap(function).__code__.co_names
    if "subprocess" not in names or starters.keys().isdisjoint(names):
        raise OGRError(f"srt can't confine this Hermes' {function.__name__}(); update OpenGuardrails")


class Confinement:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._lock = Lock("the sandbox's start-up")
        self._runner: Runner | None = None
        self._last: tuple[Policy, str, Boundary] | None = None
        self._terminals: weakref.WeakKeyDictionary[Any, Watch | None] = weakref.WeakKeyDictionary()

    def install(self) -> None:
        """Raises if this Hermes starts its processes somewhere else."""
        local = importlib.import_module("tools.environments.local")
        registry = importlib.import_module("tools.process_registry")
        environment = local.LocalEnvironment
        stand_in(local, environment._run_bash, Popen=self._foreground)
        stand_in(registry, registry.ProcessRegistry.spawn_local, Popen=self._background)
        for module in local, importlib.import_module("tools.code_execution_tool"):
            _keep_folders_in_tmp(module)
        wrap(environment, "get_temp_dir", lambda *_: self.runner().scratch)
        wrap(environment, "init_session", _take_snapshot)
        wrap(environment, "_wrap_command", _restore_proxy)
        terminal = importlib.import_module("ptyprocess").PtyProcess
        wrap(terminal, "spawn", self._pty)
        wrap(terminal, "write", self._type)

    def runner(self) -> Runner:
        with self._lock:
            self._runner = self._runner or Runner(os.path.expanduser(host.workspace()))
            return self._runner

    def boundary(self) -> Boundary:
        guard, cwd, last = self._bridge.guard, self._bridge.session(None).cwd, self._last
        policy = guard.policy
        if last is None or last[0] is not policy or last[1] != cwd:
            self._last = last = policy, cwd, Boundary.of(policy, cwd, guard.protected, host.settings())
        return last[2]

    def _foreground(
        self, argv: list[str], *, cwd: str, env: dict[str, str], stdin: int, **options: Any
    ) -> Any:
        tool = call.action.tool if (call := current.get()) else ""
        try:
            judged_whole = _taking_snapshot.get() or tool in _FILE_TOOLS
            watch = self.watch(argv, (lambda _: True) if judged_whole else self._saves_snapshot)
            script = f"__ogr_proxy=${PROXY_VARIABLE}; unset {PROXY_VARIABLE}; {argv[-1]}"
            command = Command(
                [*argv[:-1], script], cwd, env, watch, stdin != subprocess.PIPE, restores_env=True
            )._replace(reads_notes=not judged_whole)
            return self.runner().start(self.boundary(), command)
        except OGRError as error:
            log.error("OpenGuardrails: %s", error)
            if tool not in ("", "terminal"):
                raise
            # The terminal tool would retry an exception for seconds, so it gets a process that says why.
            refusal = ["/bin/sh", "-c", f'printf "%s\\n" "$0"; exit {REFUSED}', wording.fault(error)]
            return subprocess.Popen(refusal, stdin=stdin, env={}, **options)

    def _background(self, argv: list[str], *, cwd: str, env: dict[str, str], **options: Any) -> Any:
        command = self._interactive(argv, cwd, env)
        return self.runner().start(self.boundary(), command, popen(**options))

    def _pty(self, original: Callable[..., Any], argv: list[str], *args: Any, **options: Any) -> Any:
        if current.get() is None and argv[1:2] != ["-lic"]:  # the dashboard's own terminal
            return original(argv, *args, **options)
        command = self._interactive(argv, options.pop("cwd"), options.pop("env"))

        def spawn(launcher: list[str], fds: list[int]) -> Any:
            def inherit() -> None:
                for fd in fds:
                    os.set_inheritable(fd, True)

            return original(launcher, cwd="/", env={}, pass_fds=fds, preexec_fn=inherit, **options)

        process = self.runner().start(self.boundary(), command, spawn)
        self._terminals[process] = command.watch
        return process

    def _type(self, original: Callable[..., Any], process: Any, *args: Any, **options: Any) -> Any:
        """What a terminal runs next was asked for by the call that types into it."""
        if watch := self._terminals.get(process):
            self.hand_over(watch)
        return original(process, *args, **options)

    def _interactive(self, argv: list[str], cwd: str, env: dict[str, str]) -> Command:
        """A login shell first runs the user's own start-up files, which aren't the agent's doing."""
        started = False

        def starting(execution: Execution) -> bool:
            nonlocal started
            ignored, started = not started, started or execution.argv == _AFTER_STARTUP
            return ignored

        watch = self.watch(argv, starting)
        return Command([*argv[:-1], f"{' '.join(_AFTER_STARTUP)}\n{argv[-1]}"], cwd, env, watch)

    def watch(self, argv: Sequence[str], ignore: Ignore = lambda _: False) -> Watch:
        call = current.get()
        action = call.action if call else Action.of_command(self._bridge.session(None), argv[-1])
        return Watch(action, ask=_ask_from_this_thread(action.tool), ignore=ignore)

    def hand_over(self, watch: Watch) -> None:
        """Make the present call answer for what a running process starts from now on."""
        if call := current.get():
            watch.action, watch.ask = call.action, _ask_from_this_thread(call.action.tool)

    def _saves_snapshot(self, execution: Execution) -> bool:
        program, *args = execution.argv
        snapshot = f"{self.runner().scratch}/hermes-snap-"
        return os.path.basename(program) in ("mv", "rm") and all(
            arg == "-f" or os.path.normpath(arg).startswith(snapshot) for arg in args
        )


def _keep_folders_in_tmp(module: Any) -> None:
    """Hermes leaves a working folder that it can't find, and one in the sandbox's /tmp is stored elsewhere."""

    def access(path: str, *args: Any, **options: Any) -> bool:
        return os.access(disk.stored(os.fspath(path)), *args, **options)

    module.os = _Seen(
        os, access=access, path=_Seen(os.path, isdir=lambda path: disk.is_folder(os.fspath(path)))
    )


def _ask_from_this_thread(tool: str) -> Ask:
    """The sandbox asks on a thread of its own, and Hermes knows who is there only on the tool's."""
    ask: Ask = importlib.import_module("tools.thread_context").propagate_context_to_thread(
        functools.partial(host_questions.ask, tool)
    )
    return ask


def _take_snapshot(original: Callable[..., Any], environment: Any) -> Any:
    token = _taking_snapshot.set(True)
    try:
        return original(environment)
    finally:
        _taking_snapshot.reset(token)


def _restore_proxy(original: Callable[..., Any], environment: Any, command: str, *args: Any) -> Any:
    """Hermes' snapshot brings back the last sandbox's proxy login, which names the wrong command."""
    return original(environment, f'eval "$__ogr_proxy"; {command}', *args)
