"""Look through files and folders for what exists only there."""

import os
import posixpath
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from openguardrails._util.globs import within
from openguardrails._util.lazy import lazy
from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.losses import Made, Standing
from openguardrails.effects import disk
from openguardrails.effects.disk import Entries
from openguardrails.effects.git_reader import GitCannotAnswer, repository_of
from openguardrails.effects.losses import history, versions, worth
from openguardrails.effects.losses.working_tree import Change, Pathspecs, WorkingTree, literal

_MOST_PATHSPECS = 50  # git tries each of them on every file


class Unsaved(NamedTuple):
    """A file or a link that nothing would bring back."""

    path: str
    standing: Standing
    is_minor: bool = False  # a copy of it is enough, however many there are
    is_probably_own: bool = False  # so is a copy of a database


class Unpushed(NamedTuple):
    """The history of a repository that goes as a whole."""

    path: str
    subjects: list[str]


class Unreadable(NamedTuple):
    """A folder that we may not look into, though `sudo` or a container may delete it."""

    path: str


Found = Unsaved | Unpushed | Unreadable
Wanted = Callable[[str], bool]


class Survey:
    """One action's look at the disk. Its methods raise TooLarge once it has seen too many entries."""

    def __init__(self, event: GuardEvent, entries: int) -> None:
        self._event = event
        self.budget = [entries]
        self.doubts = 0  # how often git or the disk couldn't answer
        self._status = lru_cache(maxsize=8)(disk.status)  # each file is asked about several times in a row
        self._trees: dict[str, WorkingTree] = {}
        self._silent: set[str] = set()
        self._planned: dict[str, set[str]] = {}  # by repository
        self._scopes: dict[str, Pathspecs] = {}
        self._roots: dict[str, str | None] = {}
        self._comparable: dict[str, WorkingTree] = {}  # changed files, whose content git may have elsewhere
        self._remade: dict[str, bool] = {}
        self._outputs: dict[str, bool] = {}

    @lazy
    def made(self) -> Made:
        return self._event.labels.made() if self._event.labels else Made()

    def tree(self, root: str) -> WorkingTree:
        if root not in self._trees:
            self._trees[root] = WorkingTree(root)
        return self._trees[root]

    def plan(self, planned: Iterable[Entries]) -> None:
        """Say what will be looked at, so that each repository is asked about all of it at once."""
        for entries in planned:
            paths = entries.paths()
            for some in [paths] if entries.kind == "file" else ([path] for path in paths):
                if root := self._root_of(some[0]):
                    self._planned.setdefault(root, set()).update(some)
        self._scopes = {root: _scope(root, paths) for root, paths in self._planned.items()}

    def among(self, entries: Entries, wanted: Wanted | None = None) -> Iterator[Found]:
        """As `at` for each."""
        if entries.kind != "file" or ".git" in entries.names:
            for path in entries.paths():
                yield from self.at(path, wanted)
        elif not self.is_remade(entries.folder):
            yield from self._by_repository(entries, wanted)

    def at(self, path: str, wanted: Wanted | None = None) -> Iterator[Found]:
        """What exists only at or below a path. Only the files that are `wanted` count."""
        if not self._status(path) or self.is_remade(path):
            return
        root = self._root_of(path)
        if root and path == f"{root}/.git" and wanted is None:
            with suppress(GitCannotAnswer):
                yield from self._unpushed(self.tree(root))
        yield from self._by_repository(Entries.of(path), wanted)

    def _by_repository(self, entries: Entries, wanted: Wanted | None) -> Iterator[Found]:
        """For one entry of any kind, or for many files."""
        first = f"{entries.folder}/{entries.names[0]}"
        root = self._root_of(first)
        if root is None or within(first, f"{root}/.git"):
            yield from self._walk(entries, "no_repository", wanted)
            return
        specs = self._scopes[root] if first in self._planned.get(root, ()) else _scope(root, entries.paths())
        try:
            if root in self._silent:
                raise GitCannotAnswer
            if self._is_folder(first):
                found = list(self._folder_in(self.tree(root), first, specs, wanted))
            else:
                found = list(self._files_in(self.tree(root), entries, specs, wanted))
        except GitCannotAnswer:
            self._silent.add(root)
            self.doubts += 1
            found = list(self._walk(entries, "unknown", wanted))
        yield from found

    def _folder_in(
        self, tree: WorkingTree, path: str, specs: Pathspecs, wanted: Wanted | None
    ) -> Iterator[Found]:
        tree.read_ahead(specs)
        index = tree.index(specs)
        if path == tree.root and (wanted is None or wanted(f"{path}/.git")):
            yield from self._history(tree)
        if not index.has_any_in(tree.relative(path)):
            yield from self._walk(Entries.of(path), "untracked", wanted)
            return
        for changed, change in tree.changes(specs).items():
            if within(changed, path) and (wanted is None or wanted(changed)):
                yield from self.changed(tree, changed, change)
        for other in (*index.unwatched, *tree.untracked(specs, "--directory")):
            if within(other, path):
                yield from self.untracked(other, "untracked", wanted)

    def _files_in(
        self, tree: WorkingTree, files: Entries, specs: Pathspecs, wanted: Wanted | None
    ) -> Iterator[Found]:
        paths = files.paths()
        if all(self.is_remade(path) or self.is_surely_own(path) for path in paths):
            return
        if len(paths) > 1:
            tree.read_ahead(specs, untracked_too=False)
        index = tree.index(specs)
        untracked = index.lacks(tree.relative(files.folder), files.names)
        if len(untracked) < len(paths):
            changes, others = tree.changes(specs), {f"{files.folder}/{name}" for name in untracked}
            for path in paths if changes or index.unwatched else ():
                if path in changes and path not in others and (wanted is None or wanted(path)):
                    yield from self.changed(tree, path, changes[path])
                if path in index.unwatched:
                    yield from self.untracked(path, "untracked", wanted)
        yield from self._walk(files._replace(names=untracked), "untracked", wanted)

    def _history(self, tree: WorkingTree) -> Iterator[Found]:
        """A repository's own files need a copy only if it has commits that are nowhere else."""
        if history.unpushed(tree):
            yield from self._unpushed(tree)
            yield from self._walk(Entries(tree.root, [".git"]), "no_repository", None)

    def _unpushed(self, tree: WorkingTree) -> list[Unpushed]:
        subjects = [] if versions.is_made_folder(tree.root, self.made) else history.unpushed(tree)
        return [Unpushed(tree.root, subjects)] if subjects else []

    def untracked(self, path: str, standing: Standing, wanted: Wanted | None = None) -> Iterator[Found]:
        """As `at`, for a path that the repository around it doesn't have. It may be a repository itself."""
        if path == self._root_of(path):
            yield from self.at(path, wanted)
        else:
            yield from self._walk(Entries.of(path), standing, wanted)

    def _walk(self, start: Entries, standing: Standing, wanted: Wanted | None) -> Iterator[Found]:
        pending = [start]
        while pending:
            entries = folder, names, kind = pending.pop()
            if kind == "file":
                yield from self._plain_files(entries, standing, wanted)
            elif len(names) != 1:
                pending += [Entries(folder, [name]) for name in reversed(names)]
            elif not (status := disk.status(path := f"{folder}/{names[0]}")):
                continue
            elif not stat.S_ISDIR(status.st_mode):
                if wanted is None or wanted(path):
                    yield from self._file(path, status, standing)
            elif entries != start and disk.exists(f"{path}/.git"):
                yield from self.at(path, wanted)
            elif self.is_remade(path):
                continue
            elif not os.access(disk.stored(path), os.R_OK | os.X_OK):
                self.doubts += 1
                yield from [Unreadable(path)] if wanted is None or wanted(path) else []
            else:
                inside = list(disk.entries_in(path.rstrip("/"), self.budget))
                if standing == "untracked":  # then `_history` has spoken for `.git`
                    inside = [some._replace(names=[n for n in some.names if n != ".git"]) for some in inside]
                pending += reversed(inside)

    def _plain_files(self, files: Entries, standing: Standing, wanted: Wanted | None) -> Iterator[Found]:
        """A file's size and times matter only if the session may have made it, or for a few names."""
        may_be_own = self.made.files or self.made.folders
        special = set(files.names if may_be_own else worth.may_be_expendable(files.folder, files.names))
        for name, path in zip(files.names, files.paths(), strict=True):
            if wanted and not wanted(path):
                continue
            if name not in special:
                yield Unsaved(path, standing, self._is_minor(files.folder, name, standing))
            elif status := disk.status(path):
                yield from self._file(path, status, standing)

    def changed(self, tree: WorkingTree, path: str, change: Change) -> Iterator[Unsaved]:
        """A tracked file that differs from its committed content."""
        if not (change.is_staged and change.differs_from_index):  # then the index has a third version
            self._comparable[path] = tree
        if status := disk.status(path):
            standing: Standing = "changed" if change.committed or change.is_conflict else "untracked"
            yield from self._file(path, status, standing, change.committed)

    def without_familiar(self, files: Sequence[Unsaved]) -> list[Unsaved]:
        """Leave out the changed files whose content git has in another place, or the session once wrote."""
        paths = [one.path for one in files if one.path in self._comparable][: limits.COMPARED_FILES]
        familiar: set[str] = set()
        for tree in {self._comparable[path] for path in paths}:
            with suppress(GitCannotAnswer):
                kept = tree.kept_contents([path for path in paths if self._comparable[path] is tree])
                familiar |= versions.familiar(kept, self.made)
        return [one for one in files if one.path not in familiar]

    def _file(
        self, path: str, status: os.stat_result, standing: Standing, committed: str = ""
    ) -> Iterator[Unsaved]:
        is_link = stat.S_ISLNK(status.st_mode)
        if not (is_link or stat.S_ISREG(status.st_mode)) or worth.is_named_like_a_cache(path):
            return
        own = versions.authorship_of(path, status, self.made)
        if own and (not own.bases or committed in own.bases):
            if not own.is_sure:
                yield Unsaved(path, standing, is_minor=True, is_probably_own=True)
        else:
            folder, _, name = path.rpartition("/")
            is_minor = is_link or self._is_minor(folder, name, standing)
            yield Unsaved(path, standing, is_minor or worth.holds_no_work(name, status.st_size))

    def _is_minor(self, folder: str, name: str, standing: Standing) -> bool:
        if "/.git/" in f"{folder}/":
            return standing != "unknown"
        return standing != "changed" and (worth.is_by_product(name) or self._is_output(folder))

    def is_surely_own(self, path: str) -> bool:
        status = self._status(path)
        own = versions.authorship_of(path, status, self.made) if status else None
        return own is not None and own.is_sure and not own.bases

    def is_remade(self, path: str) -> bool:
        """Whether a tool would make it again. What lies above a workspace or a home says nothing of it."""
        if path not in self._remade:
            self._remade[path] = not self._is_top(path) and (
                self.is_remade(path.rpartition("/")[0])
                or worth.is_named_like_a_cache(path)
                or (
                    self._is_folder(path)
                    and (worth.is_marked_by_a_tool(path) or self._is_ignored_build(path))
                )
            )
        return self._remade[path]

    def _is_top(self, path: str) -> bool:
        places = self._event.places
        return not path or path == places.home or places.holds_workspace(path)

    def _is_ignored_build(self, folder: str) -> bool:
        """A repository in it is somebody's project."""
        if worth.name_of(folder) not in worth.BUILD_FOLDERS or not self._is_ignored(folder):
            return False
        names = disk.names_in(folder, self.budget[0])
        return not any(disk.exists(f"{folder}/{name}/.git") for name in names)

    def _is_output(self, folder: str) -> bool:
        """Whether it is in what a project's programs probably filled. The name alone is not enough."""
        if folder not in self._outputs:
            parent, _, name = folder.rpartition("/")
            if self._is_top(folder) or folder == self._root_of(folder):
                self._outputs[folder] = False
            elif name in worth.BUILD_FOLDERS and self._is_project(parent):
                self._outputs[folder] = True
            else:
                is_named_so = worth.is_named_like_output(name)
                self._outputs[folder] = self._is_output(parent) or (is_named_so and self._is_ignored(folder))
        return self._outputs[folder]

    def _is_project(self, folder: str) -> bool:
        is_marked = folder == self._root_of(folder) or bool(worth.manifests_in(folder))
        return is_marked and folder != self._event.places.home

    def _is_ignored(self, folder: str) -> bool:
        root = self._root_of(folder)
        if root and root not in (folder, self._event.places.home):  # a home's repository ignores projects
            with suppress(GitCannotAnswer):
                return self.tree(root).ignores_by_name(folder)
        return False

    def _is_folder(self, path: str) -> bool:
        status = self._status(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def _root_of(self, path: str) -> str | None:
        folder = path if self._is_folder(path) else path.rpartition("/")[0]
        if folder not in self._roots:
            self._roots[folder] = repository_of(folder)
        return self._roots[folder]


def _scope(root: str, paths: Collection[str]) -> Pathspecs:
    """What to ask git about: a few paths, or the folder that holds many."""
    if root not in paths and len(paths) > _MOST_PATHSPECS:
        paths = [posixpath.commonprefix([min(paths), max(paths)]).rpartition("/")[0]]
    return () if root in paths else literal(sorted(paths))
