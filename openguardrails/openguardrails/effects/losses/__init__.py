"""Work out what an action would lose."""

import time
from typing import NamedTuple

from openguardrails._util.recent import Recent
from openguardrails.contract import limits
from openguardrails.contract.effects import Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.losses import Concern, Losses, LostFile

__all__ = ["Concern", "Losses", "LostFile", "losses_of"]

_NOTHING = Losses()


class _Answer(NamedTuple):
    effects: list[Effect]
    losses: Losses
    expires: float


_ANSWERS: Recent[str, _Answer] = Recent(limits.ACTIONS_WITH_LOSSES)


def losses_of(event: GuardEvent) -> Losses:
    """Worked out once for an event. An action that deletes and replaces nothing never looks at the disk."""
    if "losses" not in vars(event):
        vars(event)["losses"] = _shared(event) if any(map(_may_lose, event.effects)) else _NOTHING
    losses: Losses = vars(event)["losses"]
    return losses


def _may_lose(effect: Effect) -> bool:
    overwrites = effect.kind == "write" and effect.how in ("replace", "unpack", "")
    return overwrites or effect.kind in ("delete", "discard")


def _shared(event: GuardEvent) -> Losses:
    """An action's altitudes share an answer, but for no longer than it took to get it."""
    from openguardrails.effects.losses.assessment import Assessment  # most actions never need it

    effects, started = [effect for effect in event.effects if effect.kind != "exec"], time.monotonic()
    answer = _ANSWERS.get(event.guard_id)
    if answer and started < answer.expires and answer.effects == effects:
        return answer.losses
    losses = Assessment(event, list(filter(_may_lose, effects))).losses()
    now = time.monotonic()
    _ANSWERS.put(event.guard_id, _Answer(effects, losses, now + (now - started)))
    return losses
