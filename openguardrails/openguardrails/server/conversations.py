"""Which session a step belongs to. What ties two steps together is in the store, so any worker can tell."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from openguardrails import limits
from openguardrails.server.payloads import Part
from openguardrails.server.wire import Step, dumps
from openguardrails.state import Store


def digest(*values: Any) -> str:
    return sha256(dumps(values)).hexdigest()


def of_request(store: Store, step: Step, parts: Sequence[Part]) -> str:
    """By the client's hint, else by the response that it continues, else by how it opens."""
    session = _hinted(step)
    if not session and (previous := step.payload.get("previous_response_id")):
        session = _recall(store, f"response:{digest(previous)}")
    if not session:
        opening = next((part.value for part in parts if part.role == "user"), None)
        session = _derived(step, step.payload.get("conversation") or opening)
    _keep(store, f"step:{digest(step.step_id)}", session, limits.DAY)
    return session


def of_response(store: Store, step: Step) -> str:
    """By the client's hint, else by its request. Without either, one agent is one session."""
    session = _hinted(step) or _recall(store, f"step:{digest(step.step_id)}") or _derived(step, None)
    if "output" in step.payload and not step.session_hint and (name := step.payload.get("id")):
        _keep(store, f"response:{digest(name)}", session, limits.CONTENT_SECONDS)
    return session


def _hinted(step: Step) -> str:
    """A subagent has an id of its own and its parent's hint, so the agent's id is left out."""
    if step.session_hint and (step.agent_workspace or step.agent_user):
        return f"{step.session_hint}@{digest(step.agent_workspace, step.agent_user)[:12]}"
    return step.session_hint


def _derived(step: Step, opening: Any) -> str:
    name = digest(step.agent_workspace, step.agent_user, step.agent_id, opening)[:24]
    return f"{step.agent_id[:64] or 'agent'}@{name}"


def _keep(store: Store, key: str, session: str, seconds: float) -> None:
    store.update(key, lambda _: session.encode(), seconds)  # `put` may drop it, and the taint with it


def _recall(store: Store, key: str) -> str:
    return (store.get(key) or b"").decode()
