"""What one of git's discards would lose."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from openguardrails.contract.effects import UNKNOWN_PART, GitStep
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitCannotAnswer, repository_of
from openguardrails.effects.losses import history
from openguardrails.effects.losses.earlier import Earlier, deletes_branches, moved_branches, pathspecs
from openguardrails.effects.losses.survey import Found, Survey, Unpushed, Unsaved
from openguardrails.effects.losses.working_tree import Change, Pathspecs

_FROM_HEAD = re.compile(r"(?:HEAD|@)(?=[~^@]|$)|(?=@\{)")


class Discarded(NamedTuple):
    found: Sequence[Found] = ()
    stashes: Sequence[str] = ()
    is_complete: bool = True  # if not, an earlier command leaves more to lose than we can see
    may_overwrite: Sequence[str] = ()  # untracked paths, where a commit that we can't see may have files


class Discard:
    """The last of an action's git commands. Raises GitCannotAnswer, as its methods do."""

    def __init__(self, survey: Survey, steps: Sequence[GitStep]) -> None:
        *before, self._step = steps
        folder = self._step.folder
        root = repository_of(disk.real_path(folder)) if disk.is_folder(folder) else None
        if root is None:
            raise GitCannotAnswer(f"{folder} is not in a git repository yet")
        self._survey, self._tree = survey, survey.tree(root)
        self.earlier = Earlier(self._tree, before, all_succeed=self._step.follows_success)

    def losses(self) -> Discarded:
        match self._step.verb:
            case "reset":
                discarded = self._reset()
            case "checkout" | "switch" | "restore":
                discarded = self._revert()
            case "clean":
                discarded = self._clean()
            case "branch" if deletes_branches(self._step):
                discarded = self._delete_branches()
            case "branch" | "fetch":
                discarded = Discarded(self._left_behind())
            case "apply" | "am" | "cherry-pick" | "merge" | "rebase" | "revert":
                discarded = Discarded(list(self._changes((), staged_too=True)))
            case "submodule":
                discarded = self._reset_submodules()
            case "stash":
                discarded = self._drop_stashes()
            case "worktree" if moved_branches(self._step):
                discarded = Discarded(self._left_behind())
            case "worktree":
                discarded = self._remove_worktree()
            case "read-tree" | "checkout-index":
                discarded = Discarded(list(self._changes((), staged_too=True)), is_complete=False)
            case _:
                discarded = Discarded(is_complete=False)
        return discarded._replace(is_complete=discarded.is_complete and self.earlier.is_understood)

    def _changes(self, specs: Pathspecs, *, staged_too: bool) -> Iterator[Found]:
        changes = self._tree.assumed_unchanged(specs) | self._tree.changes(specs)
        for path, change in changes.items():
            if staged_too or change.differs_from_index or self.earlier.was_unstaged:
                yield from self._survey.changed(self._tree, path, change)
        for path in sorted(self.earlier.added - changes.keys()) if staged_too else ():
            yield from self._survey.changed(self._tree, path, Change("", True, False))

    def _in_the_way(self, commit: str, specs: Pathspecs) -> Iterator[Found]:
        """Untracked files where another commit has one of its own."""
        if not (head := history.commit_of(self._tree, "HEAD")) or head == commit:
            return
        words = "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=A", head, commit, "--"
        for path in self._tree.paths(*words, *specs):
            if disk.exists(path):
                yield from self._survey.untracked(path, "untracked")

    def _commit(self, revision: str) -> str:
        """Empty if it is unknown, or depends on what an earlier command does."""
        is_relative = _FROM_HEAD.match(revision) or revision.endswith("_HEAD")
        if UNKNOWN_PART in revision or (is_relative and self.earlier.head_moved):
            return ""
        return history.commit_of(self._tree, revision)

    def _reset(self) -> Discarded:
        earlier, revision = self.earlier, "".join(self._step.operands[:1])
        is_to_head = revision in ("", "HEAD", "@")
        commit = "" if is_to_head else self._commit(revision)
        if is_unseen := not is_to_head and (earlier.has_fetched or not commit):
            self._tree.read_ahead(())
        found = [] if self._step.has("--keep") else list(self._changes((), staged_too=True))
        if is_to_head:
            return Discarded(found, is_complete=not earlier.was_unstashed)
        found += self._in_the_way(commit, ()) if commit else ()
        is_new = earlier.branch in earlier.grown - earlier.kept
        return Discarded(
            found + self._only_on(earlier.branch, commit),
            is_complete=not (is_new or earlier.was_unstashed),
            may_overwrite=self._tree.untracked((), "--directory") if is_unseen else (),
        )

    def _only_on(self, branch: str, new_tip: str = "", also_going: Collection[str] = ()) -> list[Found]:
        """The commits that are lost when a branch goes or moves. With no name, it is a detached HEAD."""
        tip = history.commit_of(self._tree, f"refs/heads/{branch}" if branch else "HEAD")
        if not tip or branch in self.earlier.kept:
            return []
        going = {branch, *also_going, *self.earlier.deleted} - {""}
        subjects = history.only_on(self._tree, tip, going, staying=[new_tip] if new_tip else [])
        return [Unpushed(self._tree.root, subjects)] if subjects else []

    def _left_behind(self) -> list[Found]:
        """By a command that points an existing branch somewhere else."""
        head = self.earlier.branch or "HEAD"
        moves = moved_branches(self._step).items()
        return [one for branch, to in moves for one in self._only_on(branch, self._commit(to or head))]

    def _revert(self) -> Discarded:
        step = self._step
        if moved_branches(step):
            is_forced = step.has("-f", "--force", "--discard-changes")
            found = list(self._changes((), staged_too=True)) if is_forced else []
            return Discarded(found + self._left_behind(), is_complete=not self.earlier.was_unstashed)
        revision, words = "".join(step.values("-s", "--source")[-1:]), step.operands + step.paths
        if step.verb != "restore" and step.operands and (step.paths or self._commit(step.operands[0])):
            revision, words = words[0], words[1:]
        if step.verb != "restore" and not (revision or step.paths) and step.has("-f", "--force"):
            words = ()  # the branch may be one that only a remote has yet
        specs = () if step.has("--pathspec-from-file") else pathspecs(step, words) or ()
        staged_too = bool(revision) or not words or step.has("-S", "--staged")
        if specs and not self.earlier.was_unstashed and all(map(self._survey.is_surely_own, specs)):
            return Discarded()
        found = list(self._changes(specs, staged_too=staged_too))
        if commit := revision and self._commit(revision):
            found += self._in_the_way(commit, specs)
        return Discarded(found, is_complete=not self.earlier.was_unstashed)

    def _clean(self) -> Discarded:
        step, tree = self._step, self._tree
        words = step.operands + step.paths
        specs = pathspecs(step, words or ["."]) or ()
        spared = [f"--exclude={pattern}" for pattern in step.values("-e", "--exclude")]
        if step.has("-X"):
            paths = tree.untracked(specs, "--ignored", "--exclude-standard", "--directory", *spared)
            unignored = set(tree.untracked(specs, "--exclude-standard"))
        else:
            ignored = ["--directory"] if step.has("-x") and not spared else ["--exclude-standard"]
            paths = tree.untracked(specs, *([] if step.has("-x") and spared else ignored), *spared)
            unignored = set()
        if not (step.has("-d") or words):  # then it enters no untracked folder
            loose = set(tree.untracked(specs, "--directory"))
            paths = [path for path in paths if path in loose and not disk.is_folder(path)]
        if len(step.values("-f", "--force")) < 2:
            paths = [path for path in paths if not disk.exists(f"{path}/.git") or path == tree.root]
        found = [
            one
            for path in paths
            if not self._survey.is_remade(posixpath.dirname(path))
            for one in self._survey.untracked(path, "untracked")
            if one.path not in unignored
        ]
        return Discarded(found, is_complete=not (self.earlier.was_unstashed or self.earlier.was_unstaged))

    def _delete_branches(self) -> Discarded:
        step, earlier = self._step, self.earlier
        branches = set() if step.has("-r", "--remotes") else {*step.operands, *step.paths}
        if any(UNKNOWN_PART in name or name == "-" or "@{" in name for name in branches):
            is_harmless = not (earlier.grown or history.has_unmerged_branches(self._tree, earlier.branch))
            return Discarded(is_complete=is_harmless)
        found = [one for branch in sorted(branches) for one in self._only_on(branch, also_going=branches)]
        return Discarded(found, is_complete=not branches & earlier.grown - earlier.kept)

    def _drop_stashes(self) -> Discarded:
        verb, *named = self._step.operands
        name, stashes = "".join(named[:1]), history.stashes(self._tree)
        if self.earlier.stashes_shifted or UNKNOWN_PART in name:
            return Discarded(is_complete=False)
        if verb == "drop" and name in self.earlier.applied:
            return Discarded()
        if verb == "drop":
            commit = history.commit_of(
                self._tree, f"stash@{{{name or 0}}}" if name.isdigit() or not name else name
            )
            stashes = {commit: stashes[commit]} if commit in stashes else {}
        lost = [subject for commit, subject in stashes.items() if not history.is_applied(self._tree, commit)]
        return Discarded(stashes=lost)

    def _remove_worktree(self) -> Discarded:
        path = disk.real_path(posixpath.normpath(posixpath.join(self._step.folder, self._step.operands[-1])))
        if not disk.is_file(f"{path}/.git"):
            return Discarded(is_complete=False)
        return Discarded(list(self._survey.at(path)))

    def _reset_submodules(self) -> Discarded:
        """`deinit` empties them, and `update` only reverts their tracked files."""
        verb, *words = self._step.operands
        index = self._tree.index(pathspecs(self._step, (*words, *self._step.paths)) or ())
        folders = sorted(index.unwatched)
        found = [one for folder in folders if disk.is_folder(folder) for one in self._survey.at(folder)]
        changed = [one for one in found if isinstance(one, Unsaved) and one.standing == "changed"]
        return Discarded(found if verb == "deinit" else changed)
