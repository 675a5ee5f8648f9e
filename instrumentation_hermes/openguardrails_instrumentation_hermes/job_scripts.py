"""Hermes runs a scheduled job's script outside every hook, so one that the agent changes is judged again."""

import json
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from openguardrails import Action, Session
from openguardrails._util.globs import within
from openguardrails.agent import wording
from openguardrails.agent.questions import Ask
from openguardrails.contract import limits
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.bridge import Bridge

_NEWER_RUNNER = "cron.scheduler_script"


def runner() -> str:
    """The module that starts them."""
    return _NEWER_RUNNER if host.has(_NEWER_RUNNER) else "cron.scheduler"


def run_if_allowed(
    bridge: Bridge, original: Callable[..., Any], script_path: str, *args: Any, **kwargs: Any
) -> Any:
    """A script that the agent has changed since it was judged is judged again. The user's own never are."""
    try:
        path = os.path.realpath(os.path.join(_scripts_folder(), os.path.expanduser(script_path)))
        session, refusal = bridge.session("scheduled-jobs"), ""
        if session.guard.store.get(_key(path)):
            command = _command_for(path)
            if not (refusal := unattended_refusal(session, command, os.path.dirname(path))):
                session.guard.store.update(_key(path), lambda _: None, 0)
    except Exception as error:
        refusal = wording.fault(error)
    return (False, refusal) if refusal else original(script_path, *args, **kwargs)


def note_changes(action: Action) -> None:
    """Remember which of the jobs' scripts an allowed action changes, and which it has just had judged."""
    store = action.session.guard.store
    for effect in action.effects:
        if effect.kind in ("write", "script") and within(effect.target, _scripts_folder()):
            mark = b"1" if effect.kind == "write" else None
            store.update(_key(effect.target), lambda _, mark=mark: mark, limits.SESSION_SECONDS)  # type: ignore[misc]


def contents_before(action: Action) -> dict[str, bytes | None]:
    """The content of each existing job's script that the action writes, where Hermes may run it unguarded.

    From 0.21, `hermes cron run` and `hermes cron tick` start a script without waiting for plugins to load.
    """
    written = {e.target for e in action.effects if e.kind == "write" and within(e.target, _scripts_folder())}
    jobs = host.home() / "cron/jobs.json"
    if not (written and host.has(_NEWER_RUNNER) and jobs.exists()):
        return {}
    listed = jobs.read_text("utf-8", "replace")
    used = (path for path in map(Path, written) if any(name in listed for name in _as_json(path.name)))
    return {str(path): path.read_bytes() if path.is_file() else None for path in used}


def put_back_refused(action: Action, before: dict[str, bytes | None], ask: Ask) -> None:
    """Judge those scripts as they are now. If the action is refused for that, they get their content back."""
    for path in before:
        action.command_starts(_command_for(path), ask=ask, cwd=os.path.dirname(path), environment=os.environ)
    for path, content in before.items() if action.refusal else ():
        Path(path).unlink(missing_ok=True) if content is None else Path(path).write_bytes(content)
    if before and not action.refusal:
        note_changes(action)


def _as_json(text: str) -> set[str]:
    return {json.dumps(text, ensure_ascii=escapes)[1:] for escapes in (True, False)}


def _command_for(path: str) -> str:
    return shlex.join(["bash" if path.endswith((".sh", ".bash")) else "python", path])


def unattended_refusal(session: Session, command: str, cwd: str) -> str:
    return Action.of_command(session, command, cwd).command_starts(command, environment=os.environ).message


def _scripts_folder() -> str:
    return os.path.realpath(host.home() / "scripts")


def _key(path: str) -> str:
    return f"changed-job-script:{path}"
