"""Work out what an action would lose."""

import os

from openguardrails.contract.events import GuardEvent
from openguardrails.contract.losses import Losses, LostFile
from openguardrails.effects import disk

__all__ = ["Losses", "LostFile", "losses_of"]


def losses_of(event: GuardEvent) -> Losses:
    """Worked out once for an event. An action that deletes and replaces nothing never looks at the disk."""
    if "losses" not in vars(event):
        vars(event)["losses"] = _assess(event)
    losses: Losses = vars(event)["losses"]
    return losses


def _assess(event: GuardEvent) -> Losses:
    files: dict[str, bool] = {}
    for effect in event.effects if event.places.local else ():
        deletes = effect.kind == "delete" and effect.how != "move"
        if effect.host or not (deletes or effect.how in ("replace", "revert")):
            continue
        below = disk.files_under(effect.target, 1 << 30) if deletes and effect.recursive else ()
        for path in (effect.target, *below):
            if os.path.islink(path) or os.path.isfile(path):
                files[path] = files.get(path, False) or not deletes
    return Losses(tuple(LostFile(*file) for file in files.items()), relies_on_copy=bool(files))
