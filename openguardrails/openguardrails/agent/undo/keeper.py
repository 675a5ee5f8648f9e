"""The copies of one action, from just before it runs until it has ended."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from openguardrails.agent.undo import limits
from openguardrails.agent.undo.copies import Copies
from openguardrails.agent.undo.originals import folders_above, look_at
from openguardrails.agent.undo.records import Cause, Copy, Item, UndoError
from openguardrails.contract.effects import Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Finding
from openguardrails.effects.losses import losses_of

NO_COPY = "no-copy"
# These may write to a file, or give it another name through which to write, as `ln` does.
_OTHER_USES = ("read", "write", "open")


class Keeper:
    def __init__(self, copies: Copies, cause: Callable[[], Cause]) -> None:
        self._copies, self._cause = copies, cause
        self._made: list[Copy] = []
        self._kept: set[Item] = set()

    def keep(self, events: Sequence[GuardEvent]) -> Finding | None:
        """Keep what the events would lose and isn't kept yet. Returns what to ask, if a needed copy fails."""
        if not (paths := _at_risk(events)):
            return None
        try:
            if originals := [original for original in look_at(paths) if original.item not in self._kept]:
                empty = look_at(dict.fromkeys(_empty_folders(events, paths), False))
                self._made.append(self._copies.keep(originals + empty, self._cause()))
                self._kept.update(original.item for original in originals)
        except (UndoError, OSError) as error:
            action, session_id, guard_id = self._cause()
            self._copies.note(
                "undo", f"not kept: {error}", guard_id=guard_id, session_id=session_id, action=action
            )
            return _no_copy(list(paths), error) if relies_on_copy(events) else None
        return None

    def discard(self) -> None:
        while self._made:
            self._copies.discard(self._made.pop())
        self._kept.clear()

    def part_from_originals(self) -> None:
        for copy in self._made:
            self._copies.part_from_originals(copy)


def relies_on_copy(events: Iterable[GuardEvent]) -> bool:
    return any(losses_of(event).relies_on_copy for event in events)


def _at_risk(events: Sequence[GuardEvent]) -> dict[str, bool]:
    """Each path, and whether it is only unlinked."""
    files = [file for event in events for file in losses_of(event).files]
    if not files:
        return {}
    rewritten = {file.path for file in files if file.in_place}
    used = _used_otherwise(effect for event in events for effect in event.effects)
    return {path: path not in rewritten and not f"{path}/".startswith(used) for path, _ in files}


def _used_otherwise(effects: Iterable[Effect]) -> tuple[str, ...]:
    """The paths, each with a final slash, at or below which the action does more than delete."""
    targets = {
        effect.target
        for effect in effects
        if effect.kind in _OTHER_USES and effect.how != "make_folder" and effect.target.startswith("/")
    }
    return tuple(os.path.join(os.path.realpath(target), "") for target in targets)


def _empty_folders(events: Sequence[GuardEvent], files: Iterable[str]) -> Iterator[str]:
    """They hold no data, but a deleted folder should come back whole."""
    deleted = {e.target for event in events for e in event.effects if e.kind == "delete" and e.recursive}
    for root in deleted.intersection(folders_above(files)) if deleted else ():
        for folder, folders, names in islice(os.walk(root), limits.SEARCHED_FOLDERS):
            if not (folders or names):
                yield folder


def _no_copy(paths: Sequence[str], error: Exception) -> Finding:
    listed = ", ".join(paths[: limits.LISTED_PATHS])
    more = f" and {len(paths) - limits.LISTED_PATHS:,} more" if len(paths) > limits.LISTED_PATHS else ""
    return Finding(
        NO_COPY,
        "require_approval",
        "security.malicious_command",
        f"Deletes or overwrites what exists nowhere else, and no copy can be kept because {error}",
        safer="Commit these files or move them aside first.",
        part=listed + more,
    )
