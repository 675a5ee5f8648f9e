"""The sandbox altitude: judge each command at the moment that Hermes starts it."""

import functools
import importlib
import os
import shlex
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from openguardrails import Action, OGRError
from openguardrails.agent import wording
from openguardrails.contract import limits
from openguardrails.contract.context import ReadFile
from openguardrails_instrumentation_hermes import approvals, host, shell_variables
from openguardrails_instrumentation_hermes.bridge import Bridge, current
from openguardrails_instrumentation_hermes.wrapping import expect, wrap

REFUSED = 126  # the shell's status for a command that can't be run
_ABSENT = 3
_judged: ContextVar[bool] = ContextVar("ogr_exec_judged", default=False)


class ExecWrapper:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def install(self) -> None:
        """Raises, with nothing changed, if Hermes' internals aren't as expected."""
        environment = importlib.import_module("tools.environments.base").BaseEnvironment
        registry = importlib.import_module("tools.process_registry").ProcessRegistry
        approval = importlib.import_module("tools.approval")
        expect(environment, "execute", "self", "command", "cwd")
        expect(registry, "spawn_local", "self", "command", "cwd")
        wrap(environment, "execute", self._execute)
        wrap(registry, "spawn_local", self._spawn)
        if hasattr(approval, "_command_matches_permanent_allowlist"):
            wrap(approval, "_command_matches_permanent_allowlist", _already_approved)

    def refusal(
        self,
        command: str,
        cwd: str | None,
        variables: Mapping[str, str] | None,
        read_file: ReadFile | None = None,
    ) -> str:
        """Why the command must not start, or an empty string."""
        try:
            call = current.get()
            if _judged.get() or (call and call.action.tool != "terminal"):
                return ""  # the plumbing of a tool that was judged whole
            action = call.action if call else Action.of_command(self._bridge.session(None), command, cwd)
            ask = functools.partial(approvals.ask, "terminal")
            return action.command_starts(
                command, ask=ask, cwd=cwd, environment=variables, read_file=read_file
            ).message
        except Exception as error:
            return wording.fault(error)

    def _execute(
        self, original: Callable[..., Any], env: Any, command: str, cwd: str = "", *args: Any, **kwargs: Any
    ) -> Any:
        reader = None if host.is_local(env) else functools.cache(functools.partial(_fetch, original, env))
        folder = cwd or getattr(env, "cwd", None)
        if refusal := self.refusal(command, folder, shell_variables.of(env), reader):
            return {"output": refusal, "returncode": REFUSED}
        token = _judged.set(True)
        try:
            return original(env, command, cwd, *args, **kwargs)
        finally:
            _judged.reset(token)

    def _spawn(
        self,
        original: Callable[..., Any],
        registry: Any,
        command: str,
        cwd: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if refusal := self.refusal(command, cwd, os.environ):  # a background shell gets no snapshot
            raise OGRError(refusal)  # the terminal tool reports it
        return original(registry, command, cwd, *args, **kwargs)


def _fetch(execute: Callable[..., Any], env: Any, path: str) -> str | None:
    """A script's text from a remote backend. A backend that doesn't answer raises, which blocks the command."""
    name = shlex.quote(path)
    show = f"head -c {limits.SCRIPT_BYTES + 1} {name}"
    result = execute(env, f"if [ -f {name} ] && [ -r {name} ]; then {show}; else (exit {_ABSENT}); fi")
    if result["returncode"] not in (0, _ABSENT):
        raise OGRError(f"{path} could not be read from the terminal's backend")
    return None if result["returncode"] else str(result["output"])


def _already_approved(original: Callable[[str], bool], command: str) -> bool:
    """Spare the person Hermes' own prompt for a command they just approved. Its hard blocks come earlier."""
    call = current.get()
    is_approved = call and call.action.approved and call.action.arguments.get("command") == command
    return bool(is_approved) or original(command)
