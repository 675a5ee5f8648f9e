"""Ways in which Hermes runs code or calls a model with no hook on the way."""

import importlib
import os
import shlex
from collections.abc import Callable
from typing import Any

from openguardrails import Action, Session
from openguardrails._util.globs import within
from openguardrails.agent import payload_edits, wording
from openguardrails.contract import limits
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.bridge import Bridge, log
from openguardrails_instrumentation_hermes.wrapping import expect, wrap


class SideDoors:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def install(self) -> list[str]:
        """Returns a warning for each door that stays open."""
        jobs = "cron.scheduler_script" if host.has("cron.scheduler_script") else "cron.scheduler"
        doors = (  # the jobs' first: `hermes cron run` doesn't wait for plugins to load
            (jobs, "_run_job_script", "script_path", self._job_script),
            ("agent.auxiliary_client", "_build_call_kwargs", "provider", self._auxiliary_call),
            ("agent.skill_preprocessing", "run_inline_shell", "command", self._inline_shell),
        )
        warnings = []
        for name, function, first_parameter, wrapper in doors:
            try:
                module = importlib.import_module(name)
                expect(module, function, first_parameter)
                wrap(module, function, wrapper)
            except Exception as error:
                warnings.append(
                    f"guarding is OFF for {name}.{function}, which differs in this Hermes ({error})"
                )
        if host.setting("model", "openai_runtime") == "codex_app_server":
            warnings.append(
                "guarding is OFF for OpenAI models: with model.openai_runtime set, Codex runs the tools"
            )
        return warnings

    def _auxiliary_call(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Titles and summaries are made from messages as Hermes stored them, before our edits."""
        request = original(*args, **kwargs)
        try:
            masks = "ogr.secrets" in self._bridge.guard.policy.active_detectors()
        except Exception as error:
            log.error(wording.fault(error))
            masks = True
        if masks:
            payload_edits.mask_request(request)
        return request

    def _inline_shell(
        self, original: Callable[..., Any], command: str, cwd: Any, *args: Any, **kwargs: Any
    ) -> Any:
        try:
            refusal = _refusal(self._bridge.session(None), command, str(cwd or os.getcwd()))
        except Exception as error:
            refusal = wording.fault(error)
        return f"[{refusal}]" if refusal else original(command, cwd, *args, **kwargs)

    def _job_script(self, original: Callable[..., Any], script_path: str, *args: Any, **kwargs: Any) -> Any:
        """A script that the agent has changed since it was judged is judged again. The user's own never are."""
        try:
            path = os.path.realpath(os.path.join(_scripts_folder(), os.path.expanduser(script_path)))
            session, refusal = self._bridge.session("scheduled-jobs"), ""
            if session.guard.store.get(_key(path)):
                command = shlex.join(["bash" if path.endswith((".sh", ".bash")) else "python", path])
                if not (refusal := _refusal(session, command, os.path.dirname(path))):
                    session.guard.store.update(_key(path), lambda _: None, 0)
        except Exception as error:
            refusal = wording.fault(error)
        return (False, refusal) if refusal else original(script_path, *args, **kwargs)


def note_job_scripts(action: Action) -> None:
    """Remember which of the jobs' scripts an allowed action changes, and which it has just had judged."""
    store = action.session.guard.store
    for effect in action.effects:
        if effect.kind in ("write", "script") and within(effect.target, _scripts_folder()):
            mark = b"1" if effect.kind == "write" else None
            store.update(_key(effect.target), lambda _, mark=mark: mark, limits.SESSION_SECONDS)  # type: ignore[misc]


def _refusal(session: Session, command: str, cwd: str) -> str:
    return Action.of_command(session, command, cwd).command_starts(command, environment=os.environ).message


def _scripts_folder() -> str:
    return os.path.realpath(host.home() / "scripts")


def _key(path: str) -> str:
    return f"changed-job-script:{path}"
