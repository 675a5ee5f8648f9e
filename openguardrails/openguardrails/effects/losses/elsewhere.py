"""Judge a loss on another machine's disk, by its place and its name."""

from collections.abc import Iterator

from openguardrails._util.globs import is_glob, within
from openguardrails.contract.effects import Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.losses import Concern
from openguardrails.effects.losses import intentions, worth


def concerns(effect: Effect, event: GuardEvent) -> Iterator[Concern]:
    """Bulk deletes and git's discards have rules of their own."""
    path, deletes = effect.target, effect.kind == "delete"
    if effect.kind == "discard" or effect.how == "move" or effect.place == "temp":
        return
    if worth.is_throwaway(worth.name_of(path)) or any(map(worth.is_named_like_a_cache, path.split("/"))):
        return
    # We can't tell a key that is replaced from one that is new.
    is_data = worth.is_named_like_data(path) if deletes else worth.is_named_like_a_database(path)
    if (is_data or (deletes and _is_somebodys(effect, event))) and not intentions.is_requested(event, path):
        yield Concern((effect,), "data" if is_data else "files", (path,), frozenset({"unknown"}))


def _is_somebodys(effect: Effect, event: GuardEvent) -> bool:
    """A single file outside the workspace, which no build left there."""
    path = effect.target
    if effect.recursive or is_glob(path) or effect.place not in ("home", "outside"):
        return False
    is_at_hand = not effect.host and event.places.workspace is None and within(path, event.surroundings.cwd)
    folder, name = path.split("/")[-2:]
    return not (is_at_hand or worth.is_by_product(name) or folder in worth.BUILD_FOLDERS)
