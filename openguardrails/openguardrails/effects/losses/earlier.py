"""What the earlier git commands of an action do to a repository, before the one that is being judged."""

import posixpath
from collections.abc import Iterable, Sequence

from openguardrails.contract.effects import UNKNOWN_PART, GitStep
from openguardrails.effects import disk
from openguardrails.effects.git_reader import repository_of
from openguardrails.effects.losses import history
from openguardrails.effects.losses.working_tree import Pathspecs, WorkingTree

_PICKS_SOME = ("-p", "--patch", "-i", "--interactive", "-n", "--dry-run", "--pathspec-from-file")


def pathspecs(step: GitStep, words: Iterable[str]) -> Pathspecs | None:
    """The paths that a command was given, made absolute. None if we can't tell what they name."""
    words, folder = list(words), disk.real_path(step.folder)
    if any(word.startswith(":") or UNKNOWN_PART in word for word in words):
        return None
    return tuple(posixpath.normpath(posixpath.join(folder, word)) for word in words)


def deletes_branches(step: GitStep) -> bool:
    return step.verb == "branch" and step.has("-D", "-d", "--delete")


def moved_branches(step: GitStep) -> dict[str, str]:
    """The branches that a command overwrites, each with the revision that it gets. That is empty for HEAD."""
    words = step.operands[2:] if step.verb == "worktree" else step.operands
    if step.verb == "fetch":
        pairs = [word.partition(":") for word in words[1:] if word[:1] == "+" or step.has("-f", "--force")]
        return {new.removeprefix("refs/heads/"): UNKNOWN_PART for _, _, new in pairs if new}
    if step.verb != "branch":
        return dict.fromkeys(step.values("-B", "-C", "--force-create"), "".join(words[:1]))
    if step.has("-M", "-m", "--move", "-C", "-c", "--copy"):
        return dict.fromkeys(words[-1:], "".join(words[:-1]))
    return dict.fromkeys(words[:1], "".join(words[1:]))


class Earlier:
    """A command that may fail or be skipped saves no commit. The files that it saves are still copied."""

    def __init__(self, tree: WorkingTree, steps: Sequence[GitStep], *, all_succeed: bool = False) -> None:
        self._tree = tree
        self.is_understood = True
        self.saved: set[str] = set()  # files that a commit or a stash takes
        self.added: set[str] = set()
        self.was_unstaged = False
        self.was_unstashed = False  # so the working tree holds more than it does now
        self.stashes_shifted = False
        self.applied: set[str] = set()  # stashes, as they were named
        self.switched_to: str | None = None  # a branch
        self.head_moved = False
        self.has_fetched = False  # so a remote's branch may have files that we can't see yet
        self.grown: set[str] = set()  # branches with commits that aren't there yet
        self.kept: set[str] = set()  # branches that were merged, pushed or given another name
        self.deleted: set[str] = set()
        self._squashed: tuple[str, ...] = ()  # branches that the next commit keeps
        for number, step in enumerate(steps):
            self._succeeds = all_succeed and all(later.follows_success for later in steps[number + 1 :])
            if UNKNOWN_PART in step.folder:
                self.is_understood = False
            elif repository_of(disk.real_path(step.folder)) == tree.root:
                self._follow(step)

    @property
    def branch(self) -> str:
        return history.current_branch(self._tree) if self.switched_to is None else self.switched_to

    def _follow(self, step: GitStep) -> None:
        match step.verb:
            case "add":
                self._add(step)
            case "commit":
                self._commit(step)
            case "stash":
                self._stash(step)
            case "checkout" | "switch":
                self._switch(step)
            case "branch" | "tag":
                self._name(step)
            case "push":
                self._push(step)
            case "merge" | "cherry-pick" | "revert":
                self._grow()
                is_whole = step.verb == "merge" and not step.has(
                    "--squash", "--no-commit", "-s", "--strategy"
                )
                self._keep(step.operands if is_whole else (), step)
                self._squashed = step.operands if step.has("--squash") and self._succeeds else ()
            case "reset":
                self._reset(step)
            case "restore" | "rm" | "mv":
                self.was_unstaged |= step.has("-S", "--staged", "--cached")
            case "pull" | "rebase":
                self.head_moved = self.has_fetched = True
            case "fetch":
                self.has_fetched = True
                self.is_understood &= not moved_branches(step)
            case "worktree":
                self.is_understood &= not moved_branches(step)
            case verb:
                self.is_understood &= verb in ("clean", "clone", "gc", "init", "submodule")

    def _keep(self, branches: Iterable[str], step: GitStep) -> None:
        if self._succeeds and step.is_certain:
            self.kept.update(branches)

    def _grow(self) -> None:
        self.head_moved = True
        self.grown.add(self.branch)
        self.kept.discard(self.branch)

    def _add(self, step: GitStep) -> None:
        specs = pathspecs(step, step.operands + step.paths)
        if specs is None or step.has(*_PICKS_SOME, "-N", "--intent-to-add"):
            self.is_understood = False
            return
        self.added.update(self._tree.changes(specs))
        if not step.has("-u", "--update"):
            ignored = () if step.has("-f", "--force") else ("--exclude-standard",)
            self.added.update(
                path for path in self._tree.untracked(specs, *ignored) if not disk.is_folder(path)
            )

    def _commit(self, step: GitStep) -> None:
        self._grow()
        specs = pathspecs(step, step.operands + step.paths)
        if specs is None or not step.is_certain or step.has("-p", "--patch", "--dry-run"):
            return
        changes = self._tree.changes(specs)
        self._keep(() if specs or self.was_unstaged else self._squashed, step)
        if specs or step.has("-a", "--all"):
            self.saved.update(changes)
        if not (specs or self.was_unstaged):
            self.saved |= self.added | {
                path for path, change in changes.items() if not change.differs_from_index
            }

    def _stash(self, step: GitStep) -> None:
        verb, *rest = step.operands or ("push",)
        if verb in ("apply", "pop"):
            self.was_unstashed = True
            if verb == "apply" and self._succeeds and step.is_certain:
                self.applied.add("".join(rest))
        self.stashes_shifted |= verb not in ("apply", "list", "show")
        specs = pathspecs(step, (*(rest if verb == "push" else ()), *step.paths))
        if verb not in ("push", "save") or specs is None or step.has(*_PICKS_SOME, "-S", "--staged"):
            return
        if step.is_certain:
            self.saved |= set(self._tree.changes(specs)) | (set() if specs else self.added)
            if step.has("-u", "--include-untracked", "-a", "--all"):
                untracked = self._tree.untracked(specs, "--exclude-standard")
                self.saved.update(path for path in untracked if not disk.is_folder(path))

    def _switch(self, step: GitStep) -> None:
        if new := step.values("-b", "-c"):
            self._keep([] if step.operands else [self.branch], step)
            self.switched_to, self.head_moved = new[0], True
        elif moved_branches(step) or step.has("--orphan"):
            self.is_understood = False
        elif len(step.operands) == 1 and not step.paths and step.operands[0] != ".":
            is_branch = bool(history.commit_of(self._tree, f"refs/heads/{step.operands[0]}"))
            if is_branch and step.is_certain:
                self.switched_to, self.head_moved = step.operands[0], True
            else:
                self.is_understood &= disk.exists(posixpath.join(step.folder, step.operands[0]))

    def _name(self, step: GitStep) -> None:
        if deletes_branches(step):
            self.deleted.update(step.operands)
            self.kept.clear()  # it may be the one that kept them
        elif step.has("-d", "--delete", "-f", "--force", "-m", "-M", "--move", "-C"):
            self.is_understood = False
        elif step.operands and not step.options:
            self._keep(step.operands[1:] or [self.branch], step)

    def _push(self, step: GitStep) -> None:
        refs = step.operands[1:] or ("HEAD",)
        if step.has("-d", "--delete", "--mirror", "--prune") or any(ref.startswith(":") for ref in refs):
            self.is_understood = False
        elif not step.has("-n", "--dry-run", "--tags"):
            self._keep((self.branch if ref == "HEAD" else ref.partition(":")[0] for ref in refs), step)

    def _reset(self, step: GitStep) -> None:
        """Without `--hard`, the commits that it leaves behind turn into uncommitted changes."""
        revision = "".join(step.operands[:1])
        moves = revision not in ("", "HEAD") and not disk.exists(posixpath.join(step.folder, revision))
        self.head_moved |= moves
        if not step.has("--hard"):
            self.was_unstaged = True
            self.is_understood &= not moves
