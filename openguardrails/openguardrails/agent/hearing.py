"""Keep what a second opinion is shown: the user's words, and the calls so far."""

from openguardrails import edits
from openguardrails.agent.deployment import Deployment
from openguardrails.contract.errors import OGRError
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.engine.second_opinion.calls import earlier_call
from openguardrails.engine.second_opinion.dialogue import Dialogue


def dialogue_of(guard: Deployment, session_id: str, *, is_guessed: bool) -> Dialogue | None:
    """None unless a second opinion is switched on and has a model."""
    opinion = guard.last_runtime.second_opinion
    if not (opinion and opinion.is_on):
        return None
    return Dialogue(guard.store, guard.ledger.labels(session_id).session, is_guessed=is_guessed)


def forget(guard: Deployment, session_id: str) -> None:
    Dialogue(guard.store, guard.ledger.labels(session_id).session).forget()


def from_message(guard: Deployment, event: GuardEvent, verdict: Verdict, *, is_guessed: bool) -> None:
    """A `user_input` event, as the agent's own model gets to read it."""
    if event.subject.get("agent_type") == "subagent" or verdict.stops:  # a subagent's goal is a model's text
        return
    try:
        text = edits.apply(verdict, event.payload)["text"] if verdict.modifications else event.payload["text"]
    except OGRError:
        return
    _keep(guard, event, str(text), is_guessed)


def from_answer(guard: Deployment, call: GuardEvent, result: object, *, is_guessed: bool) -> None:
    """What the user typed or chose, if the tool's job is to ask them."""
    if answer := call.call.answer_in(result):
        _keep(guard, call, answer, is_guessed)


def from_call(dialogue: Dialogue, event: GuardEvent, verdict: Verdict) -> None:
    if event.kind == "tool_call" and event.labels and verdict.decision != "block":
        dialogue.add_call(event.guard_id, earlier_call(event, event.labels))


def _keep(guard: Deployment, event: GuardEvent, text: str, is_guessed: bool) -> None:
    session_id = event.session_id or ""
    if dialogue := dialogue_of(guard, session_id, is_guessed=is_guessed):
        dialogue.add_message(text, event.subject["agent_id"])
    else:  # a record that lacks a message would mislead
        forget(guard, session_id)
