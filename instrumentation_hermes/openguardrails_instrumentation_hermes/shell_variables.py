"""The variables that Hermes' shell really has."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from openguardrails._util.lazy import lazy
from openguardrails_instrumentation_hermes import host


def for_task(task_id: str) -> Mapping[str, str] | None:
    """None if the commands run on another machine, where the guard follows the variables itself."""
    terminals = host.loaded("tools.terminal_tool_lifecycle") or host.loaded("tools.terminal_tool")
    active = getattr(terminals, "get_active_env", None)
    if active is None:
        return None
    if environment := active(task_id):
        return of(environment)
    return os.environ if host.uses_local_backend() else None


def of(environment: Any) -> Mapping[str, str] | None:
    path = getattr(environment, "_snapshot_path", None)
    return _Snapshot(path) if path and host.is_local(environment) else None


class _Snapshot(Mapping[str, str]):
    """Hermes saves the exported variables after each command. They are read only if one is used."""

    def __init__(self, path: str) -> None:
        self._path = path

    @lazy
    def _variables(self) -> Mapping[str, str]:
        from openguardrails.effects.disk import script_text
        from openguardrails.effects.shell.exports import exported_in

        listing = script_text(self._path)
        return os.environ if listing is None else exported_in(listing)

    def __getitem__(self, name: str) -> str:
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)
