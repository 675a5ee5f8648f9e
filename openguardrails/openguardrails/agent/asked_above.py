"""A guarded agent's call may also pass an MCP proxy. It gets there only after a yes, so one question is enough."""

import json
from collections.abc import Sequence
from typing import Any

from openguardrails.agent.approvals import digest
from openguardrails.contract import environment, limits
from openguardrails.contract.verbs import words_of
from openguardrails.state import Store, entries

FORMAT_VERSION = 1


def note(store: Store, tool: str, arguments: Any, rules: Sequence[str]) -> None:
    """The agent's own guard lets the call go on only if the person approves it under these rules."""
    fields = {"tool": tool, "rules": list(rules)}
    store.put(_key(arguments), entries.encode(fields, FORMAT_VERSION), limits.CORRELATION_SECONDS)


def take(store: Store, tool: str, arguments: Any, rules: Sequence[str]) -> bool:
    """For a proxy: whether that covers this call. `tool` is the server's own name for it."""
    if not environment.was_started_by_an_agent():
        return False
    asked, name = entries.decode(store.get(_key(arguments)), FORMAT_VERSION), words_of(tool)
    is_covered = (
        bool(asked and rules)
        and words_of(asked["tool"])[-len(name) :] == name
        and {*rules} <= {*asked["rules"]}
    )
    if is_covered:
        store.update(_key(arguments), lambda _: None, 0)
    return is_covered


def _key(arguments: Any) -> str:
    return f"asked-above:{digest(json.dumps(arguments, sort_keys=True, default=str))}"
