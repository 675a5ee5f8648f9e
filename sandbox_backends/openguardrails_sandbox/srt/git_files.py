"""The files in a repository that decide what git runs, and saving its settings for a sandboxed command."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, Literal, NamedTuple

from openguardrails._util.globs import within
from openguardrails.effects.git_reader import GitCannotAnswer
from openguardrails_sandbox.srt import git_settings
from openguardrails_sandbox.srt.masks import Masks

_LARGEST = 1 << 20
_GIT_FILE = re.compile(
    r"""((?:/[^/]+)?)/\.git(?:/worktrees/[^/]+|/modules(?:/(?!refs/|logs/)[^/]+)+?)?
    /(?:(?P<settings>config(?:\.worktree)?)|(?P<pointer>commondir|(?:remotes|branches)/[^/]+)
    |(?P<hook>hooks(?:/[^/]+(?<!\.sample))?))""",
    re.VERBOSE,
)


class GitFile(NamedTuple):
    path: str
    role: Literal["settings", "pointer", "hook"]
    root: str  # the writable folder
    repository: str


class Made:
    """What a session's commands have made, by the path of a repository's settings."""

    def __init__(self) -> None:
        self.repositories: set[str] = set()
        self.remotes: defaultdict[str, set[str]] = defaultdict(set)


def git_file(path: str, masks: Masks) -> GitFile | None:
    """In a repository that is a writable folder, or directly in one."""
    for root in masks.boundary.writable if "/.git/" in path else ():
        if within(path, root) and (match := _GIT_FILE.fullmatch(path[len(root) :])):
            role: Literal["settings", "pointer", "hook"]
            role = "settings" if match["settings"] else "pointer" if match["pointer"] else "hook"
            return GitFile(path, role, root, root + match[1])
    return None


def save(file: GitFile, masks: Masks, made: Made) -> str:
    """Do what git's rename of FILE.lock to FILE would. Returns why not, or an empty string.

    The bytes that were checked are the bytes that are written, and in place, so the mount on the file stays.
    """
    name = os.path.basename(file.path)
    try:
        with opened(file.root, os.path.dirname(file.path)) as folder:
            with _regular(folder, f"{name}.lock", os.O_RDONLY) as draft:
                new = draft.read(_LARGEST + 1)
            with _regular(folder, name, os.O_RDWR | os.O_CREAT) as settings:
                old = settings.read(_LARGEST + 1)
                if why := _objection(file, old, new, masks, made):
                    return why
                settings.seek(0)
                settings.write(new.ljust(len(old), b"\n"))  # so that a reader never gets the old text's end
                settings.truncate(len(new))
            with suppress(FileNotFoundError):
                os.unlink(f"{name}.lock", dir_fd=folder)
    except (OSError, GitCannotAnswer) as error:
        return f"the new settings can't be checked: {error}"
    return ""


def _objection(file: GitFile, old: bytes, new: bytes, masks: Masks, made: Made) -> str:
    if max(len(old), len(new)) > _LARGEST or b"\0" in new:
        return "the settings are too long, or not text"

    def is_safe(key: str, path: str) -> bool:
        if key == "core.worktree":  # git sets it for a submodule
            folder = os.path.realpath(os.path.join(os.path.dirname(file.path), path))
            return "/.git/modules/" in file.path and within(folder, file.repository)
        # If so, this command made it, perhaps as a clone of a folder.
        is_new = masks.allows(f"{file.repository}/.git/config")
        if key == "extensions.worktreeconfig":  # no mount covers that second file while it is absent
            return is_new
        return is_new or git_settings.is_out_of_reach(path, file.repository, masks.writable)

    before, after = (git_settings.parse(file.repository, content) for content in (old, new))
    if not old and file.path == f"{file.repository}/.git/config" and masks.allows(file.path):
        made.repositories.add(file.path)
    why = git_settings.objection(before, after, is_safe)
    if not why and file.path not in made.repositories:
        why = git_settings.lost_remote(before, after, made.remotes[file.path])
    if not why:
        made.remotes[file.path] |= git_settings.remotes(after) - git_settings.remotes(before)
    return why


@contextmanager
def opened(root: str, folder: str) -> Iterator[int]:
    """A folder below `root`, reached without following any link that a command could have made."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for step in filter(None, folder[len(root) :].split("/")):
            inner = os.open(step, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _regular(folder: int, name: str, flags: int) -> Iterator[BinaryIO]:
    descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
    with open(descriptor, "r+b" if flags & os.O_RDWR else "rb") as file:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink != 1:
            raise OSError(f"{name} is not a plain file")
        yield file
