"""Which files of a working tree git has. Every path here is absolute, and every method may raise GitCannotAnswer."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from fnmatch import fnmatchcase
from typing import NamedTuple

from openguardrails.effects.git_reader import GitReader
from openguardrails.effects.losses import large_files

Pathspecs = tuple[str, ...]
"""As git takes them. None at all stands for the whole tree."""

_UNWATCHED = re.compile(r"\0(?:[a-zS] \d+|H 160000) [^\t]*\t([^\0]*)")
_ASSUMED = re.compile(r"\0h \d+ (\w+) \d\t([^\0]*)")
_NO_BLOB = re.compile("0*")
_LATEST_BRANCHES = 10


class Change(NamedTuple):
    """A tracked file that differs from the last commit."""

    committed: str  # git's id of its content there; empty for a new file
    is_staged: bool
    differs_from_index: bool
    is_conflict: bool = False


class Index:
    """What git tracks. Its methods take a folder that is relative to the top one."""

    def __init__(self, root: str, listing: str) -> None:
        self._entries = listing.split("\0")[:-1]  # in the order of their names' bytes
        # Submodules, and files whose changes git was told not to look for.
        self.unwatched = {f"{root}/{name}" for name in _UNWATCHED.findall(f"\0{listing}")}

    def has_any_in(self, folder: str) -> bool:
        start = f"{folder}/" if folder else ""
        at = self._position(start)
        return at < len(self._entries) and self._entries[at].partition("\t")[2].startswith(start)

    def lacks(self, folder: str, names: Sequence[str]) -> list[str]:
        start = f"{folder}/" if folder else ""
        as_bytes = os.fsencode("\0".join(names)).split(b"\0")
        first, last = os.fsdecode(min(as_bytes)), os.fsdecode(max(as_bytes))
        between = self._entries[self._position(start + first) : self._position(start + last) + 1]
        tracked = {entry.partition("\t")[2] for entry in between}
        return [name for name in names if start + name not in tracked]

    def _position(self, name: str) -> int:
        return bisect_left(
            self._entries, os.fsencode(name), key=lambda entry: os.fsencode(entry.partition("\t")[2])
        )


def literal(paths: Iterable[str]) -> Pathspecs:
    return tuple(f":(literal){path}" for path in paths)


class WorkingTree:
    """It asks each question once."""

    def __init__(self, root: str) -> None:
        self.git = GitReader(root)
        self.root = root
        self._answers: dict[tuple[str, ...], str] = {}
        self._indexes: dict[Pathspecs, Index] = {}
        self._changes: dict[Pathspecs, dict[str, Change]] = {}

    def ask(self, *words: str, also_ok: int = 0) -> str:
        if words not in self._answers:
            self._answers[words] = self.git.ask(*words, also_ok=also_ok)
        return self._answers[words]

    def paths(self, *words: str) -> list[str]:
        """For a question that is answered with a list of names."""
        return [f"{self.root}/{name}".rstrip("/") for name in self.ask(*words).split("\0") if name]

    def relative(self, path: str) -> str:
        return path[len(self.root) + 1 :]

    def read_ahead(self, specs: Pathspecs, *, untracked_too: bool = True) -> None:
        """Ask the questions about many files side by side, since each takes long in a large repository."""
        if specs not in self._changes:
            self.git.filters()
            with ThreadPoolExecutor(2) as pool:
                others: list[Future[object]] = [pool.submit(self.index, specs)]
                if untracked_too:
                    others.append(pool.submit(self.untracked, specs, "--directory"))
                self.changes(specs)
            for other in others:
                other.result()

    def index(self, specs: Pathspecs) -> Index:
        if specs not in self._indexes:
            self._indexes[specs] = Index(self.root, self._listing(specs))
        return self._indexes[specs]

    def changes(self, specs: Pathspecs = ()) -> dict[str, Change]:
        if specs not in self._changes:
            answer = self.git.ask("status", "--porcelain=v2", "-z", "--no-renames", "-uno", "--", *specs)
            self._changes[specs] = self._parse_changes(answer.split("\0"))
        return self._changes[specs]

    def assumed_unchanged(self, specs: Pathspecs) -> dict[str, Change]:
        """Git was told not to look at these files, and overwrites them all the same."""
        found = _ASSUMED.findall("\0" + self._listing(specs))
        return {f"{self.root}/{name}": Change(blob, False, True) for blob, name in found}

    def _listing(self, specs: Pathspecs) -> str:
        return self.ask("ls-files", "-z", "-v", "--stage", "--", *specs)

    def _parse_changes(self, entries: list[str]) -> dict[str, Change]:
        ordinary = [entry.split(" ", 8) for entry in entries if entry.startswith("1 ")]
        committed = {fields[6] for fields in ordinary}
        modified = {name: staged for _, letters, *_, staged, name in ordinary if letters[1] == "M"}
        same_as_staged, changes = large_files.unchanged(self.git, modified), {}
        for _, letters, submodule, _, _, _, head, staged, name in ordinary:
            in_index, on_disk = letters[0], "." if name in same_as_staged else letters[1]
            is_only_renamed = on_disk == "." and in_index != "D" and staged in committed
            if not (is_only_renamed or submodule.startswith("S")):
                blob = "" if _NO_BLOB.fullmatch(head) else head
                changes[f"{self.root}/{name}"] = Change(blob, in_index != ".", on_disk != ".")
        for entry in entries:
            if entry.startswith("u "):  # a conflict
                changes[f"{self.root}/{entry.split(' ', 10)[10]}"] = Change("", False, True, is_conflict=True)
        return changes

    def untracked(self, specs: Pathspecs, *options: str) -> list[str]:
        """With no option, ignored files too. A nested repository is listed as its folder."""
        return self.paths("ls-files", "-z", "--others", *options, "--", *specs)

    def ignores_by_name(self, folder: str) -> bool:
        """A rule such as `*`, or one for a folder above it, says nothing of what it holds."""
        answer = self.git.ask("check-ignore", "-z", "-v", "--stdin", stdin=f"{folder}/", also_ok=1)
        rule = answer.split("\0")[2] if answer else "!"
        name = rule.rstrip("/*").rpartition("/")[2]
        is_about_it = fnmatchcase(folder.rpartition("/")[2], name) and not fnmatchcase("_", name)
        return is_about_it and not rule.startswith("!")

    def kept_contents(self, paths: Sequence[str]) -> dict[str, set[str]]:
        """Git's ids of what the latest branches, the latest stash and an open merge have at each path."""
        latest = "for-each-ref", f"--count={_LATEST_BRANCHES}", "--sort=-committerdate", "--format=%(refname)"
        commits = ["HEAD", "refs/stash", *self.ask(*latest, "refs/heads", "refs/remotes").split()]
        if any(change.is_conflict for changes in self._changes.values() for change in changes.values()):
            commits.append("AUTO_MERGE")  # with the marks of the conflicts. It outlives its merge
        pairs = [(path, commit) for path in paths if "\n" not in path for commit in commits]
        wanted = "".join(f"{commit}:{self.relative(path)}\n" for path, commit in pairs)
        answers = self.git.ask("cat-file", "--batch-check=%(objectname)", stdin=wanted).split("\n")
        contents: dict[str, set[str]] = {path: set() for path in paths}
        for (path, _), answer in zip(pairs, answers, strict=False):
            contents[path].add(answer)
        return contents
