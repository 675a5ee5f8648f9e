"""What we need from Hermes' internals. Each answer has a safe form for when they are absent."""

import importlib.util
import logging
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from openguardrails.contract.llm import LLMBackend

NAME = "hermes"


def loaded(module: str) -> Any:
    """One of Hermes' modules, if Hermes has imported it."""
    return sys.modules.get(module)


def has(module: str) -> bool:
    """Whether this version of Hermes has a module."""
    return importlib.util.find_spec(module) is not None


def is_present() -> bool:
    return loaded("hermes_cli.plugins") is not None


def is_open_gateway() -> bool:
    """Whether Hermes counts every stranger who writes to it as authorised."""
    opened = (value for name, value in os.environ.items() if name.endswith("_ALLOW_ALL_USERS"))
    return loaded("gateway.run") is not None and any(
        value.lower() in ("1", "true", "yes") for value in opened
    )


def chat_user(platform: str, user_id: str | None, name: str | None) -> str:
    """The id comes first, since people choose their own names."""
    return f"{platform}:{user_id or 'unknown'}" + (f" ({name})" if name else "")


def is_local(environment: Any) -> bool:
    """Whether a terminal backend runs its commands on this machine."""
    return isinstance(environment, getattr(loaded("tools.environments.local"), "LocalEnvironment", ()))


def uses_local_backend() -> bool:
    """Whether the terminal and the file tools work on this machine's disk."""
    backend = os.environ.get("TERMINAL_ENV") or (setting("terminal", "backend") if is_present() else "")
    return backend.strip().lower() in ("", "local")


def home() -> Path:
    return Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser()


def settings() -> Any:
    """Hermes' `config.yaml`."""
    return importlib.import_module("hermes_cli.config").load_config()


def setting(section: str, name: str) -> str:
    """One value of Hermes' `config.yaml`, in lower case."""
    values = settings().get(section)
    return str(values.get(name) or "").strip().lower() if isinstance(values, dict) else ""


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


def query_sessions(query: str, *values: object) -> list[Any]:
    """Rows from Hermes' own database. There are none before its first session."""
    database = home() / "state.db"
    if not database.exists():
        return []
    with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as db:
        has_sessions = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'sessions'").fetchall()
        return db.execute(query, values).fetchall() if has_sessions else []


def parent_session(session_id: str) -> str | None:
    """The session that this one continues. Compression may start one and fire no hook."""
    query = """SELECT parent.id FROM sessions child JOIN sessions parent ON parent.id = child.parent_session_id
               WHERE child.id = ? AND coalesce(parent.end_reason, '') NOT IN ('new_session', 'session_reset')"""
    try:
        rows = query_sessions(query, session_id) if is_present() else []
    except sqlite3.OperationalError as error:
        if "no such" not in str(error):
            raise
        logging.getLogger("openguardrails").error(
            "Hermes' sessions can't be traced through compression: %s", error
        )
        return None
    return rows[0][0] if rows else None


def is_version_0_19() -> bool:
    return str(getattr(loaded("hermes_cli"), "__version__", "")).startswith("0.19.")


def obeys_our_directive() -> bool:
    """Whether a request for approval from `pre_tool_call` is sure to be the one that the person sees.

    In 0.19 another plugin's directive can win. Later, the hook runs on a thread that can't tell who is there.
    """
    return (
        is_version_0_19()
        and len(loaded("hermes_cli.plugins").get_plugin_manager()._hooks.get("pre_tool_call", ())) <= 1
    )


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
