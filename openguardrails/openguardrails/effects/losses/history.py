"""Which commits and stashes hold work that is nowhere else. Each function may raise GitCannotAnswer."""

from collections.abc import Collection

from openguardrails.contract import limits
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitCannotAnswer
from openguardrails.effects.losses.working_tree import WorkingTree

_TRUNKS = ("main", "master", "develop", "trunk")
_PATCH = ("-p", "--full-index", "--no-renames", "--no-color")


def commit_of(tree: WorkingTree, revision: str) -> str:
    """Empty if there is no such commit."""
    words = "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}"
    return tree.ask(*words, also_ok=1).strip()


def current_branch(tree: WorkingTree) -> str:
    """Empty if HEAD is detached, or has no commit yet."""
    name = tree.ask("rev-parse", "--quiet", "--verify", "--symbolic-full-name", "HEAD", also_ok=1).strip()
    return name.removeprefix("refs/heads/") if name != "HEAD" else ""


def only_on(tree: WorkingTree, tip: str, going: Collection[str], staying: Collection[str] = ()) -> list[str]:
    """The subjects of the commits up to `tip` that are lost when the `going` branches are."""
    others = *(f"--exclude={branch}" for branch in going), "--branches", "--tags", "--remotes", *staying
    subjects = _subjects(tree, tip, "--not", *others)
    if not subjects:
        return []
    branches = [name for name in (current_branch(tree), *_TRUNKS) if name and name not in going]
    patterns = [pattern for name in branches for pattern in (f"refs/heads/{name}", f"refs/remotes/*/{name}")]
    trunks = tree.ask("for-each-ref", "--format=%(objectname)", "refs/remotes/*/HEAD", *patterns).split()
    return [] if any(_was_replayed(tree, tip, trunk) for trunk in {*trunks, *staying}) else subjects


def has_unmerged_branches(tree: WorkingTree, current: str) -> bool:
    """Whether any branch has a commit that no remote, no tag and not the current branch has."""
    kept = commit_of(tree, f"refs/heads/{current}" if current else "HEAD")
    return bool(_subjects(tree, "-1", "--branches", "--not", "--remotes", "--tags", *filter(None, [kept])))


def unpushed(tree: WorkingTree) -> list[str]:
    """The subjects of the commits and stashes that go with a whole working tree."""
    head = list(filter(None, [commit_of(tree, "HEAD")]))
    # A linked worktree or a submodule keeps its branches elsewhere.
    if not disk.is_folder(f"{tree.root}/.git"):
        return only_on(tree, head[0], going=()) if head and not current_branch(tree) else []
    return _subjects(tree, *head, "--branches", "--not", "--remotes") + list(stashes(tree).values())


def _subjects(tree: WorkingTree, *revisions: str) -> list[str]:
    return [line[1:] for line in tree.ask("log", "--format=-%s", *revisions, "--").split("\n") if line]


def _was_replayed(tree: WorkingTree, tip: str, trunk: str) -> bool:
    """Whether the trunk has the same changes in other commits, as after a squash or a rebase."""
    base = tree.ask("merge-base", tip, trunk, also_ok=1).strip()
    if base in ("", trunk):
        return False
    log = "log", *_PATCH, "--format=commit %H"
    landed = _patch_ids(tree, tree.ask(*log, f"-{limits.GIT_COMMITS}", f"{base}..{trunk}", "--"))
    squashed = _patch_ids(tree, tree.ask("diff-tree", *_PATCH, base, tip))
    if squashed and squashed <= landed:
        return True
    one_by_one = _patch_ids(tree, tree.ask(*log, f"{base}..{tip}", "--"))
    return bool(one_by_one) and one_by_one <= landed


def _patch_ids(tree: WorkingTree, patches: str) -> set[str]:
    return set(tree.git.ask("patch-id", "--stable", stdin=patches).split()[::2])


def stashes(tree: WorkingTree) -> dict[str, str]:
    """The subject of each stash by its commit, the newest first."""
    if not commit_of(tree, "refs/stash"):
        return {}
    lines = tree.ask("log", "--walk-reflogs", "--format=%H %s", "refs/stash", "--").split("\n")
    return dict(line.partition(" ")[::2] for line in lines if line)


def is_applied(tree: WorkingTree, stash: str) -> bool:
    """Whether the working tree holds all of a stash's changes, committed or not."""
    patch = tree.ask("diff-tree", *_PATCH, "--binary", f"{stash}^", stash)
    if untracked := commit_of(tree, f"{stash}^3"):
        patch += tree.ask("diff-tree", *_PATCH, "--binary", "--root", "--no-commit-id", untracked)
    try:
        tree.git.ask("apply", "--reverse", "-C1", "--whitespace=nowarn", stdin=patch)
    except GitCannotAnswer:
        return False
    return True
