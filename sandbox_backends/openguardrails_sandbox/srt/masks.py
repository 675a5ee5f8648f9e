"""A boundary against the disk as it is now.

On Linux a sandbox's denials are mounts over the files that existed when it started. So globs are
expanded here, and a sandbox that was started early is only used while those files are the same.
"""

import glob
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any, Self

from openguardrails._util.globs import matches, within
from openguardrails._util.private_tmp import PrivateTmp
from openguardrails_sandbox.srt.boundary import Boundary, Closed, outermost
from openguardrails_sandbox.srt.entries import Entry
from openguardrails_sandbox.srt.settings import settings

# What srt protects in its working folder: files that make some program outside the sandbox run code.
# We start it elsewhere, because it leaves stand-ins for the absent ones that break `git add -A`.
_SETTINGS = """
    .gitconfig .gitmodules .bashrc .bash_profile .zshrc .zprofile .profile .ripgreprc .mcp.json .vscode .idea
    .claude/commands .claude/agents .git/hooks .git/config .git/config.worktree
""".split()
_BY_FIRST_STEP = {
    first: [name for name in _SETTINGS if name.split("/")[0] == first]
    for first in (name.split("/")[0] for name in _SETTINGS)
}
_MOST_PINS = 256


@dataclass(frozen=True)
class Masks:
    boundary: Boundary
    writable: tuple[str, ...]
    unreadable: tuple[Entry, ...]
    unwritable: tuple[Entry, ...]
    absent: tuple[str, ...] = ()  # unwritable, so a stand-in holds the place while a sandbox lives
    # Unwritable only because they could run code, by no other rule.
    settings_files: frozenset[str] = frozenset()
    removable: tuple[str, ...] = ()  # the folders that may be deleted whole, with their settings files
    tmp: PrivateTmp | None = None

    def settings(self) -> dict[str, Any]:
        # Denying a child makes the stand-in an empty folder, which git doesn't see.
        held = [Entry(f"{path}/.held") for path in self.absent]
        return settings(self.boundary, self.writable, self.unreadable, [*self.unwritable, *held])

    @property
    def can_wait(self) -> bool:
        """Whether a sandbox may sit ready: it leaves nothing in sight, and can be checked later."""
        unseen = all("/.git/" in path for path in self.absent)
        return unseen and len(self.unreadable) + len(self.unwritable) <= _MOST_PINS

    def forbids(self, path: str) -> bool:
        """Whether a deny list covers the path, even if it didn't exist when the sandbox started."""
        closed = self.boundary.unwritable
        if f"{path}/".startswith(self._forbidden) or _in_glob(path, self._built_in_globs):
            return True
        is_listed = _in_glob(path, closed.listed) or any(
            within(path, folder) for folder in self._listed_paths
        )
        return is_listed and not closed.deny_list.spares(path)

    @cached_property
    def allows(self) -> Callable[[str], bool]:
        """One write asks about its path several times."""
        return lru_cache(8)(lambda path: self.opens(path) and not self.forbids(path))

    def opens(self, path: str) -> bool:
        return f"{path}/".startswith(self._open) or (self.tmp is not None and self.tmp.holds(path))

    def names(self, folder: str) -> bool:
        """Whether a deny list has anything to say about a folder that isn't there yet."""
        entries = *self.boundary.unreadable.entries, *self.boundary.unwritable.entries
        lists = self.boundary.unreadable.deny_list, self.boundary.unwritable.deny_list
        is_named = any(within(entry.path, folder) for entry in entries)
        return is_named or self.forbids(folder) or any(denied.covers(folder) for denied in lists)

    def stored(self, path: str) -> str:
        return self.tmp.stored(path) if self.tmp else path

    def real(self, path: str) -> str:
        return self.tmp.real(path) if self.tmp else os.path.realpath(path)

    def goes_with_its_folder(self, path: str) -> bool:
        """Whether only the masks on settings files keep this path in a removable folder from being deleted."""
        return path in self._pinned or f"{path}/".startswith(self._in_removable)

    def with_worktree(self, folder: str) -> Self:
        boundary = self.boundary.with_worktrees([folder])
        return replace(
            self, boundary=boundary, writable=(folder, *self.writable), removable=(folder, *self.removable)
        )

    def without(self, folder: str) -> Self:
        """Once a folder has gone, and its mounts with it."""
        boundary = self.boundary

        def left(paths: Iterable[str]) -> tuple[str, ...]:
            return tuple(path for path in paths if not within(path, folder))

        return replace(
            self,
            boundary=boundary._replace(writable=left(boundary.writable), worktrees=left(boundary.worktrees)),
            writable=left(self.writable),
            unwritable=tuple(entry for entry in self.unwritable if not within(entry.path, folder)),
            absent=left(self.absent),
            settings_files=frozenset(left(self.settings_files)),
            removable=left(self.removable),
        )

    @cached_property
    def _in_removable(self) -> tuple[str, ...]:
        return tuple(
            f"{path}/"
            for path in self.settings_files
            if any(within(path, folder) for folder in self.removable)
        )

    @cached_property
    def _pinned(self) -> set[str]:
        """srt makes each folder above a mask a mount too."""
        above = (path.rsplit("/", steps)[0] for path in self._in_removable for steps in (2, 3))
        return {*self.removable, *(path for path in above if os.path.dirname(path) in self.removable)}

    @cached_property
    def _open(self) -> tuple[str, ...]:
        return tuple(os.path.join(root, "") for root in self.writable)

    @cached_property
    def _forbidden(self) -> tuple[str, ...]:
        reserved = [
            f"{root}/{name}" for root in self.boundary.writable for name in _SETTINGS if name[:5] != ".git/"
        ]
        # A link is no mount.
        as_named = [entry for entry in self.boundary.unwritable.built_in if not entry.glob]
        masked = [entry.path for entry in (*self.unwritable, *self.unreadable, *as_named)]
        masked = [path for path in masked if not any(within(root, path) for root in self.writable)]
        return tuple({f"{path}/" for path in (*masked, *self.absent, *reserved)})

    @cached_property
    def _listed_paths(self) -> list[str]:
        named = [entry.path for entry in self.boundary.unwritable.listed if not entry.glob]
        return [path for path in named if not any(within(root, path) for root in self.writable)]

    @cached_property
    def _built_in_globs(self) -> list[Entry]:
        return [entry for entry in self.boundary.unwritable.built_in if entry.glob]


def _in_glob(path: str, entries: Iterable[Entry]) -> bool:
    return any(
        entry.glob
        and within(path, entry.path)
        and matches(entry.glob, path[len(entry.path) :].lstrip("/"), or_below=True)
        for entry in entries
    )


def look(boundary: Boundary, scratch: str) -> Masks:
    """`scratch` is a private folder that is always writable."""
    if sys.platform != "linux":  # macOS matches paths when they are used
        kept = [Entry(root, f"**/{name}") for root in boundary.writable for name in _SETTINGS]
        return Masks(
            boundary,
            (*boundary.writable, scratch),
            boundary.unreadable.entries,
            (*boundary.unwritable.entries, *kept),
        )
    return _on_disk(boundary, scratch)


def unwritable_now(boundary: Boundary) -> tuple[list[str], list[str]]:
    """In the writable folders, the paths that may not be changed, and those that may not be made."""
    masks = _on_disk(boundary, os.devnull)
    return [entry.path for entry in masks.unwritable], list(masks.absent)


def _on_disk(boundary: Boundary, scratch: str) -> Masks:
    roots = tuple(filter(os.path.isdir, boundary.writable))
    listing = cache(_listing)

    def expand(entries: Iterable[Entry]) -> Iterator[str]:
        for entry in entries:
            if "**" in entry.glob:
                yield from _matching(entry, listing(entry.path))
            elif entry.glob:
                found = glob.glob(entry.glob, root_dir=entry.path, include_hidden=True)
                yield from (os.path.join(entry.path, name) for name in found)
            else:
                yield entry.path

    def masked(closed: Closed) -> Iterator[str]:
        for path in expand(closed.listed):
            is_unlistable = os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK)
            if is_unlistable or not closed.deny_list.spares(path):
                yield path
        yield from expand(closed.built_in)

    def matters(path: str) -> bool:
        return any(within(path, root) or within(root, path) for root in roots)

    unreadable = outermost(filter(_may_exist, masked(boundary.unreadable)))
    ruled = list(filter(matters, map(os.path.realpath, masked(boundary.unwritable))))
    found = [path for root in roots for path in _settings_in(root)]
    unwritable = outermost([*ruled, *filter(matters, map(os.path.realpath, found))])
    others = [*ruled, *unreadable]
    settings_files = frozenset(
        path
        for path in set(found).intersection(unwritable)
        if not any(within(path, other) or within(other, path) for other in others)
    )
    absent = tuple(path for path in unwritable if not _may_exist(path))
    return Masks(
        boundary,
        (*roots, scratch),
        tuple(map(Entry, unreadable)),
        tuple(Entry(path) for path in unwritable if path not in absent),
        absent,
        settings_files,
        (*boundary.worktrees, *sorted(_folders_with(settings_files, roots))),
    )


def _folders_with(settings_files: Iterable[str], roots: Iterable[str]) -> set[str]:
    """The folders directly under a writable one that hold some, and aren't settings themselves."""
    steps = (
        (root, path[len(root) :].split("/")[1])
        for root in roots
        for path in settings_files
        if within(path, root)
    )
    return {f"{root}/{name}" for root, name in steps if name not in _BY_FIRST_STEP}


class Pins:
    """Remembers which files the masks cover. Folders are held open, so no other can take their inode."""

    def __init__(self, masks: Masks) -> None:
        self._paths = [*masks.writable, *(entry.path for entry in (*masks.unreadable, *masks.unwritable))]
        self._held = []
        for path in self._paths:
            with suppress(OSError):
                self._held.append(os.open(path, getattr(os, "O_PATH", 0) | os.O_DIRECTORY))
        self._identities = list(map(_identity, self._paths))

    def release(self) -> bool:
        """Let go, and say whether every path still names the same file."""
        same = self._identities == list(map(_identity, self._paths))
        while self._held:
            os.close(self._held.pop())
        return same


def _identity(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns


def _may_exist(path: str) -> bool:
    """A folder that can't be entered now may be opened up by the command."""
    try:
        os.stat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _listing(root: str) -> tuple[list[str], list[str]]:
    """Every path below a folder, and the folders that couldn't be listed."""
    paths, closed, pending = [], [], [root]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    paths.append(entry.path)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except OSError:
            closed += [folder] if _may_exist(folder) else []
    return paths, closed


def _matching(entry: Entry, listing: tuple[list[str], list[str]]) -> list[str]:
    paths, closed = listing
    hint = max(re.split(r"\[.*\]|[*?/]", entry.glob), key=len)  # far cheaper than the regex
    start = len(os.path.join(entry.path, ""))
    return [path for path in paths if hint in path and matches(entry.glob, path[start:])] + closed


def _settings_in(root: str, depth: int = 1) -> Iterator[str]:
    """In a writable folder and in each folder directly under it."""
    with suppress(OSError), os.scandir(root) as entries:
        for entry in entries:
            if entry.name == ".git" and not entry.is_dir():  # it points to the real repository
                yield entry.path
            elif entry.name in _BY_FIRST_STEP:
                paths = (f"{root}/{name}" for name in _BY_FIRST_STEP[entry.name])
                yield from (path for path in paths if path.endswith("/hooks") or _may_exist(path))
            elif depth and entry.name != "node_modules" and entry.is_dir(follow_symlinks=False):
                yield from _settings_in(entry.path, depth - 1)
