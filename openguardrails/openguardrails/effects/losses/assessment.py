"""Go through an action's deletes, writes and discards, and find what each would lose."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress

from openguardrails._util.globs import is_glob, literal_start, matches, within
from openguardrails._util.lazy import lazy
from openguardrails.contract import limits
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.losses import Concern, Losses
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitCannotAnswer, repository_of
from openguardrails.effects.losses import elsewhere, intentions, precautions, versions, worth
from openguardrails.effects.losses.discards import Discard
from openguardrails.effects.losses.earlier import Earlier
from openguardrails.effects.losses.reach import Reach, folder_of, reach_of
from openguardrails.effects.losses.survey import Found, Survey, Unpushed, Unreadable
from openguardrails.effects.losses.tally import Tally

_UNLINKS = ("mv", "ln")  # what they replace keeps its bytes
_SCRIBBLES = ("shred", "srm", "wipe")  # what they delete doesn't
_TRASHES = ("trash", "trash-put")  # what they delete can be taken out again, for a while


class Assessment:
    def __init__(self, event: GuardEvent, effects: Sequence[Effect]) -> None:
        self._event, self._effects, self._places = event, list(dict.fromkeys(effects)), event.places
        self._survey = Survey(event, limits.LOST_ENTRIES)
        self._local = [effect for effect in event.effects if not effect.host]
        self._read = {effect.target for effect in self._local if effect.kind == "read"}
        altered = {e.target for e in self._local if e.kind == "open" or e.how == "append"}
        self._tally = Tally(self._survey, altered)
        self._settled: set[Effect] = set()
        self._may_be_overwritten: set[str] = set()  # untracked paths

    def losses(self) -> Losses:
        here = [effect for effect in self._effects if self._places.local and not effect.host]
        for effect in self._effects:
            if effect.host or not self._places.local:
                self._tally.concerns += elsewhere.concerns(effect, self._event)
        self._changes([effect for effect in here if effect.kind != "discard"])
        for effect in here:
            if effect.git_steps and effect.kind == "discard":
                self._discard(effect)
        folders = {precautions.folder_of(effect, self._places) for effect in here} - {""}
        in_case = precautions.files_in(folders, self._may_be_overwritten, self._event)
        return self._tally.losses(in_case)._replace(settled=frozenset(self._settled))

    # Deletes and writes

    def _changes(self, effects: list[Effect]) -> None:
        reaches: dict[Effect, list[Reach]] = {}
        moves: list[Effect] = []
        moved_before: dict[Effect, int] = {}
        for effect in effects:
            moved_before[effect] = len(moves)
            if not effect.glob:  # the effect for the glob itself speaks for its matches
                try:
                    reaches[effect] = list(self._reaches(effect, moves))
                except disk.TooLarge:
                    self._too_much(effect)
                moves += [effect] if effect.destination else []
        self._survey.plan(entries for some in reaches.values() for reach in some for entries in reach.entries)
        for effect, some in reaches.items():
            try:
                self._change(effect, some, moves[: moved_before[effect]])
            except disk.TooLarge:
                self._too_much(effect)
        globs = {(effect.kind, effect.target) for effect in self._settled}
        self._settled.update(effect for effect in effects if (effect.kind, effect.glob) in globs)

    def _reaches(self, effect: Effect, moves: list[Effect]) -> Iterator[Reach]:
        """Where the files that it loses are now, which is elsewhere if an earlier command moves them."""
        if effect.how == "unpack":
            return
        if effect.how == "move" and not (effect.destination and self._is_temporary(effect.destination)):
            return
        targets = [] if self._is_passed_over(effect) else [effect.target]
        for move in reversed(moves):
            if move.argv is not effect.argv:
                targets += [
                    source for target in targets or [effect.target] if (source := _source(target, move))
                ]
        if targets and _mirrors(effect):  # hidden files go too
            targets[0] = posixpath.dirname(targets[0])
        for target in dict.fromkeys(targets):
            if not target.startswith("/"):  # a move brought it from a place that is unknown
                if effect.kind == "delete" and effect.how != "move" and not effect.script:
                    raise disk.TooLarge
            elif effect.kind == "write" and target == effect.target:
                yield intentions.overwritten(effect, self._event, self._survey.budget)
            else:
                yield reach_of(target, effect, self._local, self._survey.budget)

    def _is_passed_over(self, effect: Effect) -> bool:
        """Other rules block what wrecks the machine, and ask about a path that may be anywhere."""
        target = effect.target
        if not target.startswith("/") or effect.place in ("guard", "device") or self._is_temporary(target):
            return True
        if "**" in target and self._places.is_vital(literal_start(target).rpartition("/")[0] or "/"):
            return True  # a search of a whole home or machine is judged by its place
        is_wreck = effect.recursive and self._places.is_vital(folder_of(target))
        return is_wreck or (is_glob(target) and worth.is_named_like_a_cache(target))

    def _is_temporary(self, target: str) -> bool:
        """A folder in a temp folder is not, if the workspace or the home is inside it."""
        start = literal_start(target.replace(UNKNOWN_PART, "*"))
        path = disk.real_path(start.rpartition("/")[0] or "/") if start != target else disk.resolved(target)
        is_above = self._places.holds_workspace(path) or within(self._places.home, path)
        return self._places.is_scratch(path) and not (is_above and folder_of(target) == path)

    def _change(self, effect: Effect, reaches: list[Reach], moves: list[Effect]) -> None:
        doubts = self._survey.doubts
        found = [
            one
            for reach in reaches
            for some in reach.entries
            for one in self._survey.among(some, reach.wanted)
        ]
        if _mirrors(effect):
            found = intentions.without_mirrored(found, effect, self._event.effects)
        program = "".join(effect.argv[:1])
        self._tally.copy(
            found, in_place=program in _SCRIBBLES if effect.kind == "delete" else program not in _UNLINKS
        )
        is_vague = UNKNOWN_PART in effect.target and "**" not in effect.target and not _mirrors(effect)
        if effect.how == "move" or intentions.is_edit(effect, self._read):
            return
        if is_vague and effect.script:  # a script works out its own paths
            return
        is_excused = effect.kind == "delete" and (
            program in _TRASHES or intentions.is_requested(self._event, effect.target)
        )
        at_risk = self._at_risk(effect, found, is_excused=is_excused)
        staying = [one for one in at_risk if not (moves and self._is_moved_away(one.path, effect, moves))]
        self._tally.weigh(effect, staying, "files" if any(reach.is_a_folder for reach in reaches) else None)
        was_seen = any(reach.entries for reach in reaches) and (is_excused or self._survey.doubts == doubts)
        if effect.place == "git" and not any(isinstance(one, Unpushed) for one in staying):
            # Its place still asks, unless the session made the repository.
            was_seen &= versions.is_made_folder(posixpath.dirname(effect.target), self._survey.made)
        if (was_seen and not is_vague and len(staying) == len(at_risk)) or self._is_new(effect.target):
            self._settled.add(effect)

    def _at_risk(self, effect: Effect, found: Sequence[Found], *, is_excused: bool) -> list[Found]:
        """What no earlier command saves. If a copy is enough, only what that copy can't hold."""
        if is_excused or not found:
            return [one for one in found if isinstance(one, Unreadable)]
        saved, backups = self._saved_by_git(effect), intentions.backed_up(effect, self._local)
        at_risk = [one for one in found if one.path not in saved]
        for backup in backups:
            at_risk = [one for one in at_risk if not matches(backup, one.path, or_below=True)]
        return at_risk

    def _is_new(self, path: str) -> bool:
        """Whether it is in a folder that this action makes, so that nothing can be there yet."""
        return UNKNOWN_PART not in path and any(within(path, folder) for folder in self._new_folders)

    @lazy
    def _new_folders(self) -> set[str]:
        return intentions.new_folders(self._local)

    def _saved_by_git(self, effect: Effect) -> set[str]:
        root = repository_of(disk.resolved(effect.target)) if effect.git_steps else None
        with suppress(GitCannotAnswer):
            if root and not within(
                root, folder_of(disk.resolved(effect.target)) + "/" * is_glob(effect.target)
            ):
                return Earlier(self._survey.tree(root), effect.git_steps).saved
        return set()

    def _is_moved_away(self, path: str, effect: Effect, moves: list[Effect]) -> bool:
        """By a move that has somewhere to put it, outside what is then deleted."""
        for move in moves:
            if matches(disk.resolved(move.target), path, or_below=True) and not _source(effect.target, move):
                folder = posixpath.dirname(move.destination)
                made = (e.target for e in self._local if e.how == "make_folder")
                if disk.is_folder(folder) or folder in made:
                    return True
        return False

    def _too_much(self, effect: Effect) -> None:
        if effect.how != "move":
            self._tally.concerns.append(Concern((effect,), "too_much"))
            self._settled.add(effect)

    # Git's discards

    def _discard(self, effect: Effect) -> None:
        doubts, is_in_passing = self._survey.doubts, effect.how == "in_passing"
        is_in_new_repository = self._is_new(effect.git_steps[-1].folder) and any(
            step.verb in ("clone", "init") for step in effect.git_steps
        )
        if is_in_passing or is_in_new_repository:
            self._settled.add(effect)
        try:
            discard = Discard(self._survey, effect.git_steps)
            discarded = discard.losses()
        except GitCannotAnswer:
            return
        except disk.TooLarge:
            self._too_much(effect)
            return
        self._tally.copy(discarded.found, in_place=False)  # git unlinks a file before it writes another there
        at_risk = [one for one in discarded.found if one.path not in discard.earlier.saved]
        if is_in_passing:
            at_risk = [
                one
                for one in at_risk
                if isinstance(one, Unpushed) or worth.is_named_like_a_database(one.path)
            ]
        self._may_be_overwritten.update(discarded.may_overwrite)
        self._tally.weigh(effect, at_risk, "changes")
        if discarded.stashes:
            self._tally.concerns.append(Concern((effect,), "stash", tuple(discarded.stashes)))
        if discarded.is_complete and self._survey.doubts == doubts:
            self._settled.add(effect)


def _mirrors(effect: Effect) -> bool:
    return effect.argv[:1] == ("rsync",) and effect.kind == "delete" and effect.how != "move"


def _source(target: str, move: Effect) -> str:
    """Where the part of a target that a move brings there is now. Empty if it brings none."""
    if move.destination == target or matches(target, move.destination, or_below=True):
        return move.target
    if within(target, move.destination):
        return move.target + target[len(move.destination) :]
    if is_glob(move.destination) and matches(move.destination, target, or_below=True):
        return posixpath.dirname(move.target) + target[len(posixpath.dirname(move.destination)) :]
    return ""
