"""Which session a step belongs to. What ties two steps together is in the store, so any worker can tell.

With no hint, a request continues a session only if it repeats all that the session has been told. So two
conversations that open alike part ways at their first difference. They go on sharing taint, and never trust.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from openguardrails.agent import shells
from openguardrails.agent.approvals import digest
from openguardrails.agent.guard import Guard
from openguardrails.agent.payloads import Part
from openguardrails.contract import limits
from openguardrails.contract.wire import new_id
from openguardrails.server.wire import Step
from openguardrails.state import Store

_HINT_CHARS = 128


class Conversation(NamedTuple):
    session: str
    history: str = ""  # a digest of all that the session has been told, if that is how it was found
    is_guessed: bool = False


def of_request(guard: Guard, step: Step, parts: Sequence[Part]) -> Conversation:
    """By the client's hint, else by the conversation that it names, else by its history."""
    store, previous = guard.store, step.payload.get("previous_response_id")
    continued = _recall(store, f"response:{digest(previous)}") if previous else None
    if step.session_hint:
        found = Conversation(_hinted(step))
    elif continued and not continued.history:
        found = continued
    elif not continued and (named := step.payload.get("conversation")):
        found = Conversation(_derived(step, named))
    else:
        found = _by_history(guard, step, parts, continued)
    _keep(store, f"step:{digest(step.step_id)}", found, limits.DAY)
    return found


def of_response(guard: Guard, step: Step) -> Conversation:
    """By the client's hint, else by its request. Without either, one agent is one session."""
    if step.session_hint:
        return Conversation(_hinted(step))
    store = guard.store
    found = _recall(store, f"step:{digest(step.step_id)}") or Conversation(_derived(step, None), "", True)
    if "output" in step.payload and (name := step.payload.get("id")):
        _keep(store, f"response:{digest(name)}", found, limits.CONTENT_SECONDS)
    if found.history and store.get(f"history:{found.history}") != found.session.encode():
        # A twin has gone on in this session since our request, so nothing that it was told can vouch for us.
        return Conversation(_branch(guard, found.session, doubts_all=True), "", True)
    return found


def _by_history(
    guard: Guard, step: Step, parts: Sequence[Part], continued: Conversation | None
) -> Conversation:
    store = guard.store
    family = _derived(step, next((part.value for part in parts if part.role == "user"), None))
    histories = [continued.history if continued else family]
    for part in parts:
        if part.role != "definition":
            histories.append(digest(histories[-1], part.role, part.name, part.call_id, part.value))
    *earlier, whole = keys = [f"history:{history}" for history in histories]
    *stored, session = store.get_many(keys)
    if session is None:
        known = [key for key, found in zip(earlier, stored, strict=True) if found]
        session = _claim(store, known[-1]) if known else None
    if session is None:
        relative = continued.session if continued else (store.get(f"family:{family}") or b"").decode()
        session = _branch(guard, relative or family, has_history=not continued).encode()
    session = store.update(whole, lambda first: first or session, limits.CONTENT_SECONDS) or session
    store.update(f"family:{family}", lambda _: session, limits.CONTENT_SECONDS)
    return Conversation(session.decode(), histories[-1], True)


def _claim(store: Store, key: str) -> bytes | None:
    """The session at this point of a history. Only one request ever gets to continue it."""
    session = None

    def take(stored: bytes | None) -> None:
        nonlocal session
        session = stored

    store.update(key, take, 0)
    return session


def _branch(guard: Guard, relative: str, *, doubts_all: bool = False, has_history: bool = False) -> str:
    """A new session, with another's taint and none of its trust. With a history, its own calls give its shell."""
    session, labels = f"{relative.partition('~')[0]}~{new_id()[:12]}", guard.ledger.labels(relative)
    doubted = ("untrusted", "unverified") if doubts_all else ("untrusted",)
    sources = [replace(entry, trust="untrusted") for entry in labels.provenance if entry.trust in doubted]
    if sources or labels.downloads:
        guard.ledger.taint(session, sources, labels.downloads)
    if not has_history:
        shells.hand_down(guard.store, relative, session)
    return session


def _hinted(step: Step) -> str:
    """A subagent has an id of its own and its parent's hint, so the agent's id is left out."""
    hint = step.session_hint if len(step.session_hint) <= _HINT_CHARS else digest(step.session_hint)
    if step.agent_workspace or step.agent_user:
        return f"{hint}@{digest(step.agent_workspace, step.agent_user)[:12]}"
    return hint


def _derived(step: Step, opening: Any) -> str:
    name = digest(step.agent_workspace, step.agent_user, step.agent_id, opening)[:24]
    return f"{step.agent_id[:64] or 'agent'}@{name}"


def _keep(store: Store, key: str, found: Conversation, seconds: float) -> None:
    value = f"{found.session}\0{found.history}" if found.history else found.session
    store.update(key, lambda _: value.encode(), seconds)  # `put` may drop it, and the taint with it


def _recall(store: Store, key: str) -> Conversation | None:
    session, _, history = (store.get(key) or b"").decode().partition("\0")
    return Conversation(session, history, bool(history)) if session else None
