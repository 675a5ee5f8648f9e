"""What one of git's discards would lose."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from openguardrails.contract.effects import UNKNOWN_PART, GitStep
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitCannotAnswer, repository_of
from openguardrails.effects.losses import history
from openguardrails.effects.losses.earlier import Earlier, pathspecs
from openguardrails.effects.losses.survey import Found, Survey, Unpushed
from openguardrails.effects.losses.working_tree import Pathspecs

_FROM_HEAD = re.compile(r"(?:HEAD|@)(?=[~^@]|$)|(?=@\{)")


class Discarded(NamedTuple):
    found: Sequence[Found] = ()
    stashes: Sequence[str] = ()
    is_complete: bool = True  # if not, an earlier command leaves more to lose than we can see
    is_forced: bool = True  # if not, git itself refuses to lose work, and only ignored files go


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
            case "branch":
                discarded = self._delete_branches()
            case "stash":
                discarded = self._drop_stashes()
            case "worktree":
                discarded = self._remove_worktree()
            case "read-tree" | "checkout-index":
                discarded = Discarded(list(self._changes((), staged_too=True)), is_complete=False)
            case _:
                discarded = Discarded(is_complete=False)
        return discarded._replace(is_complete=discarded.is_complete and self.earlier.is_understood)

    def _changes(self, specs: Pathspecs, *, staged_too: bool) -> Iterator[Found]:
        changes = self._tree.changes(specs)
        for path, change in changes.items():
            if staged_too or change.differs_from_index or self.earlier.was_unstaged:
                yield from self._survey.changed(path, change.committed)
        for path in sorted(self.earlier.added - changes.keys()) if staged_too else ():
            yield from self._survey.changed(path, "")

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
        found = list(self._changes((), staged_too=True))
        if revision in ("", "HEAD", "@"):
            return Discarded(found, is_complete=not earlier.was_unstashed)
        branch, commit = earlier.branch, self._commit(revision)
        tip = history.commit_of(self._tree, f"refs/heads/{branch}" if branch else "HEAD")
        if commit:
            found += self._in_the_way(commit, ())
        if commit and tip and branch not in earlier.kept:
            going = {branch, *earlier.deleted} - {""}
            if subjects := history.only_on(self._tree, tip, going, staying=[commit]):
                found.append(Unpushed(self._tree.root, subjects))
        is_new = branch in earlier.grown - earlier.kept
        return Discarded(found, is_complete=bool(commit) and not (is_new or earlier.was_unstashed))

    def _revert(self) -> Discarded:
        step = self._step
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
        subjects: list[str] = []
        for branch in sorted(branches - earlier.kept):
            if tip := history.commit_of(self._tree, f"refs/heads/{branch}"):
                subjects += history.only_on(self._tree, tip, branches | earlier.deleted)
        is_unknown = any(UNKNOWN_PART in name or name == "-" or "@{" in name for name in branches)
        return Discarded(
            [Unpushed(self._tree.root, subjects)] if subjects else [],
            is_complete=not (is_unknown or branches & earlier.grown - earlier.kept),
        )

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
        return Discarded(list(self._survey.at(path)), is_forced=self._step.has("-f", "--force"))
