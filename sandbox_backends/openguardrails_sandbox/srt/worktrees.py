"""The git worktrees that sandboxed commands make beside the project, which are writable as it is.

Each has an empty file in OGR_HOME, where no command can write. So the user's own worktrees stay read-only.
"""

import glob
import os
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from openguardrails._util.globs import within
from openguardrails.contract import environment
from openguardrails.effects import disk
from openguardrails.effects.places import Places
from openguardrails_sandbox.srt.boundary import Boundary

FORMAT_VERSION = 1
_PLAIN_NAME = re.compile(r"\w[\w.+@-]*(?<!\.git)")
# Tools load code from a folder with such a name, when they find one above the project that they run in.
_SEARCHED_NAMES = frozenset({"node_modules", "bower_components", "vendor", "bin", "sbin", "lib", "venv"})


def of(boundary: Boundary) -> list[str]:
    """Those that are still worktrees of the project, or folders of them."""
    if (project := _project(boundary)) is None:
        return []
    try:
        names = sorted(os.listdir(_records(project)))
    except OSError:
        return []
    folders = (os.path.join(os.path.dirname(project), name) for name in names)
    return [folder for folder in folders if _holds_worktree(folder, project)]


def is_beside(path: str, boundary: Boundary) -> bool:
    project = _project(boundary)
    return project is not None and os.path.dirname(path) == os.path.dirname(project)


def may_be_named(path: str, boundary: Boundary) -> bool:
    """Whether a new folder there means nothing to any program. In a home, many names do."""
    project, (parent, name) = _project(boundary) or "", os.path.split(path)
    places = Places(project)
    searched = [os.path.realpath(folder) for folder in os.get_exec_path()]
    if not _PLAIN_NAME.fullmatch(name) or any(within(folder, path) for folder in searched):
        return False
    if places.of(f"{path}/_") not in ("home", "outside", "temp"):
        return False
    if re.match(rf"{re.escape(os.path.basename(project))}[-_.]", name):
        return True
    return not places.is_vital(parent) and name not in _SEARCHED_NAMES


def advice(boundary: Boundary) -> str:
    project = _project(boundary) or ""
    return f"A worktree can go inside the project, or beside it as {project}-NAME."


def make(path: str, boundary: Boundary) -> None:
    """Raises OSError if anything is there already."""
    os.mkdir(path)
    records = _records(_project(boundary) or "")
    records.mkdir(0o700, parents=True, exist_ok=True)
    (records / os.path.basename(path)).touch()


def forget(path: str, boundary: Boundary) -> None:
    if is_beside(path, boundary):
        with suppress(OSError):
            (_records(_project(boundary) or "") / os.path.basename(path)).unlink()


def _project(boundary: Boundary) -> str | None:
    project = boundary.workspace and os.path.realpath(boundary.workspace)
    return project if project in boundary.writable else None


def _records(project: str) -> Path:
    return environment.home() / f"worktrees-v{FORMAT_VERSION}" / sha256(os.fsencode(project)).hexdigest()


def _holds_worktree(folder: str, project: str) -> bool:
    def points_home(pointer: str) -> bool:
        target = os.fsdecode(disk.start_of(pointer, 4096)).removeprefix("gitdir: ").rstrip("\n")
        target = os.path.realpath(os.path.join(os.path.dirname(pointer), target))
        return os.path.dirname(target) == f"{project}/.git/worktrees"

    if os.path.islink(folder):
        return False
    return points_home(f"{folder}/.git") or any(map(points_home, glob.iglob(f"{glob.escape(folder)}/*/.git")))
