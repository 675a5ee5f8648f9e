"""What we need from Hermes' internals. Each answer has a safe form for when they are absent."""

import os
import sys
from pathlib import Path
from typing import Any

from openguardrails.llm import LLMBackend


def loaded(module: str) -> Any:
    """One of Hermes' modules, if Hermes has imported it."""
    return sys.modules.get(module)


def is_present() -> bool:
    return loaded("hermes_cli.plugins") is not None


def is_open_gateway() -> bool:
    """Whether Hermes counts every stranger who writes to it as authorised."""
    opened = (value for name, value in os.environ.items() if name.endswith("_ALLOW_ALL_USERS"))
    return loaded("gateway.run") is not None and any(
        value.lower() in ("1", "true", "yes") for value in opened
    )


def home() -> Path:
    return Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser()


def workspace() -> str:
    return os.environ.get("TERMINAL_CWD") or os.getcwd()


def current_folder(task_id: str, *, shell: bool) -> str | None:
    """Where relative paths start now, after any `cd` in earlier commands."""
    recorded = getattr(loaded("tools.terminal_tool"), "get_session_cwd", None)
    if recorded is None:
        return None
    key = (
        loaded("tools.approval").get_current_session_key(default="")
        if shell and loaded("tools.approval")
        else ""
    )
    folder: str | None = recorded(key or task_id) or recorded(task_id)
    return folder


def parent_session(session_id: str) -> str | None:
    """The session that this one continues. Compression may start one and fire no hook."""
    state = loaded("hermes_state")
    if state is None or not state.DEFAULT_DB_PATH.exists():
        return None
    database = state.SessionDB(read_only=True)
    try:
        parent: str | None = (database.get_session(session_id) or {}).get("parent_session_id")
        ended = (database.get_session(parent) or {}).get("end_reason") if parent else None
    finally:
        database.close()
    return None if ended in ("new_session", "session_reset") else parent


def tool_schema(name: str) -> dict[str, Any] | None:
    registry = loaded("tools.registry")
    schema: dict[str, Any] | None = registry.registry.get_schema(name) if registry else None
    return schema


class HermesModel(LLMBackend):
    """The user's own model, through `ctx.llm`."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx

    def complete(self, system: str, user: str) -> str:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        return str(self._ctx.llm.complete(messages).text)
