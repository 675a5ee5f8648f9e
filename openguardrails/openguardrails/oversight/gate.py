"""The outbound gate: may an artifact go to a destination with no person's say? No model decides."""

from hashlib import sha256
from typing import Literal, NamedTuple

from openguardrails import secrets
from openguardrails.agent.deployment import Deployment
from openguardrails.agent.questions import Question
from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.wire import new_id
from openguardrails.policy.gate import Gate, plain_text

SESSION = "gate"  # of its holds
_POSTED_SECONDS = 90 * limits.DAY


class Outcome(NamedTuple):
    verdict: Literal["AUTO-POST", "HOLD", "DROP"]
    reasons: list[str]
    id: str | None = None  # of the hold


def decide(guard: Deployment, name: str, text: str, destination: str) -> Outcome:
    """Asking again changes nothing: a held artifact stays one hold, and a posted one is a duplicate."""
    plain = plain_text(text)
    digest = sha256(f"gate\0{destination.strip().lower()}\0{plain}".encode(errors="replace")).hexdigest()
    key, guard_id, action = f"posted:{digest}", new_id(), secrets.mask(f"post {name} to {destination}")
    if not plain or guard.store.get(key):
        outcome = Outcome("DROP", ["it is a duplicate" if plain else "it is empty"])
    else:
        gate = guard.policy.gate or Gate(internal=[], sensitive_entities=[])
        reasons = [*map(secrets.mask, gate.concerns(text, [destination])), *_flags(guard, name, text)]
        if reasons and not guard.holds.redeem(digest, guard_id):
            question = Question(digest, reasons, [], f"{action}:\n{secrets.mask(text)}")
            outcome = Outcome("HOLD", reasons, guard.holds.add(question, SESSION, guard_id).id)
        elif (
            guard.store.update(key, lambda first: first or guard_id.encode(), _POSTED_SECONDS)
            == guard_id.encode()
        ):
            outcome = Outcome("AUTO-POST", ["a person released it"] if reasons else [])
        else:
            outcome = Outcome("DROP", ["it is a duplicate"])
    try:
        if guard.audit:
            guard.audit.note(
                "gate", outcome.verdict, action=action, reasons=outcome.reasons, guard_id=guard_id
            )
    except Exception:  # nothing was posted, so a retry must not count as a duplicate
        guard.store.update(key, lambda first: None if first == guard_id.encode() else first, _POSTED_SECONDS)
        raise
    return outcome


def _flags(guard: Deployment, name: str, text: str) -> list[str]:
    if "\0" in text or "\ufffd" in text:
        return ["it is not Unicode text, so it can't be checked"]
    verdict = guard.runtime.evaluate(GuardEvent("tool_result", payload={"name": name, "result": text}))
    flags = verdict.concerns() if verdict.decision != "allow" else []
    return flags + (["it holds instructions aimed at an agent"] if verdict.taint_tags else [])
