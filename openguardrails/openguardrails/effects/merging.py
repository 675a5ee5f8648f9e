"""The content of a folder or an archive lands in another folder, over what is there."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import islice

from openguardrails._util.globs import is_glob, within
from openguardrails._util.regex import shortlist
from openguardrails.contract.effects import Place
from openguardrails.effects import disk, folders
from openguardrails.effects.hosts import catalog
from openguardrails.effects.machine import Machine
from openguardrails.effects.marks import UNKNOWN, clean, is_known
from openguardrails.effects.scripts import in_each_folder
from openguardrails.effects.selection import selection_of

RECORDED_MEMBERS = 200
"""Past these, a member is an effect of its own only if it lands in a protected place."""

_PROJECT_SETTINGS = re.compile(rf"/(\.git|{'|'.join(map(re.escape, catalog.project_folders()))})(?:/|$)")
_MAY_BE_PROTECTED = f"^/|{folders.NOTABLE_NAME.pattern}"  # a hidden name is notable too
_UNPROTECTED = ("workspace", "temp", "home", "outside", "key", "env")

Rename = Callable[[str], str]
"""Gives a member's path in the destination, or an empty string if it is left out."""


def merge(
    machine: Machine, source: str, folder: str, rename: Rename | None = str, *, overwrites: bool = True
) -> None:
    """With no `rename`, the members get names that we can't foresee."""
    in_each_folder(machine, [], lambda: _merge_here(machine, source, folder, rename, overwrites=overwrites))


def _merge_here(
    machine: Machine, source: str, folder: str, rename: Rename | None, *, overwrites: bool
) -> None:
    start, target = machine.absolute(source), machine.absolute(folder)
    settings = (name for name in catalog.settings_names() if machine.place_of(f"{target}/{name}") == "guard")
    if name := next(settings, None):
        machine.touch("write", f"{folder}/{name}")
    is_on_disk = machine.places.local and is_known(start)
    merged = {}
    if is_on_disk and is_glob(start):
        for match in machine.expand(start):
            keeps_name = posixpath.basename(target) == posixpath.basename(start)
            landing = posixpath.join(posixpath.dirname(target), posixpath.basename(match))
            merged[match] = landing if keeps_name else target
    else:
        merged[start] = target
    for start, target in merged.items():
        names, is_seen = _merge_one(machine, start, target, rename, is_stream=source == "-")
        if overwrites and machine.places.local and disk.is_folder(target):
            _overwrite(machine, start, target, {name: rename(name) for name in names} if rename else {})
            if not is_seen:
                machine.emit("write", f"{target}/{UNKNOWN}", how="unpack")


def _overwrite(machine: Machine, start: str, folder: str, landings: dict[str, str]) -> None:
    """Record each member that lands on a file with other content."""
    selection = selection_of(machine.argv)
    is_folder = cache(disk.is_folder)  # most members land in few folders, which are often new
    for name, landing in landings.items():
        path = posixpath.normpath(posixpath.join(folder, landing))
        if not (is_folder(path.rpartition("/")[0] or "/") and disk.is_file(path)) or disk.are_alike(
            f"{start}/{name}", path
        ):
            continue
        if not selection.skipped or selection.takes(path, folder):
            machine.step()
            machine.emit("write", path, place=machine.place_of(path), how="replace")


def _merge_one(
    machine: Machine, start: str, target: str, rename: Rename | None, *, is_stream: bool = False
) -> tuple[list[str], bool]:
    """Returns the members' names, and whether we know them all."""
    places = machine.places
    landings = {target, disk.real_path(target)} if places.local and is_known(target) else {target}
    is_sensitive = places.local and any(
        places.holds_guard(path, recursive=True) or within(f"{places.home}/.config", path)
        for path in landings
    )
    names, is_whole = _listing(
        machine, start, disk.THOROUGH_LISTING if is_sensitive else disk.ORDINARY_LISTING
    )
    is_abridged = machine.members_left <= 0 and not is_sensitive
    names = [*(_notable_written if is_abridged else _written)(machine, start), *names]
    for landing in sorted(landings):
        _land(machine, list(filter(None, map(rename or str, names))), landing, is_sensitive=is_sensitive)
    if len(names) > RECORDED_MEMBERS or is_abridged or not is_whole:  # the policy may protect any of the rest
        rest = f"{target.rstrip('/')}/**/{UNKNOWN}"
        machine.emit("write", rest, data=machine.mark("tree", start), how="create")
    is_seen = is_whole and rename is not None and not is_stream and machine.content(start) is None
    if is_sensitive and not is_seen and machine.place_of(f"{target}/_") not in ("workspace", "temp"):
        machine.emit(
            "opaque", target, why="Puts files that can't be listed where protected settings are kept"
        )
    return names, is_seen


def _written(machine: Machine, start: str, skipped: int = 0) -> list[str]:
    """The names that this action has put in a folder."""
    machine.scan(len(machine.files) - skipped)
    paths = islice(machine.files, skipped, None)
    return [path[len(start) + 1 :] for path in paths if path.startswith(f"{start}/")]


def _notable_written(machine: Machine, start: str) -> list[str]:
    """Those that could be protected. Each is looked at once, however often its folder is copied."""
    if machine.host:  # which has files of its own
        return _written(machine, start)
    seen, names = machine.notable_files.get(start, (0, []))
    names += filter(_could_be_protected, _written(machine, start, seen))
    machine.notable_files[start] = len(machine.files), names
    return names


def _listing(machine: Machine, start: str, extent: disk.Extent) -> tuple[list[str], bool]:
    """The names in a folder or an archive on disk, and whether those are all."""
    if not (machine.places.local and is_known(start)):
        return [], True
    if (start, extent) not in machine.listings:
        machine.listings[start, extent] = disk.listing(start, extent)
    on_disk, is_whole = machine.listings[start, extent]
    machine.scan(len(on_disk))
    return list(map(clean, on_disk)), is_whole


def _land(machine: Machine, names: list[str], folder: str, *, is_sensitive: bool) -> None:
    """Record the first members, and the first that land in each kind of protected place."""
    selection = selection_of(machine.argv)
    recorded: Counter[Place] = Counter()
    if not is_sensitive:
        names = [*names[:RECORDED_MEMBERS], *shortlist(_MAY_BE_PROTECTED, names[RECORDED_MEMBERS:])]
    for number, name in enumerate(names):
        is_early = number < RECORDED_MEMBERS and machine.members_left > 0
        if not (is_early or is_sensitive or _could_be_protected(name)):
            continue
        path = posixpath.normpath(posixpath.join(folder, name))
        place = machine.place_of(path)
        is_wanted = is_early or (place not in _UNPROTECTED and recorded[place] < RECORDED_MEMBERS)
        if not is_wanted or (selection.skipped and not selection.takes(path, folder)):
            continue
        if not (place in ("git", "startup") and _is_in_new_project(machine, path)):
            recorded[place] += 1
            machine.members_left -= 1
            machine.step()
            machine.emit("write", path, place=place, how="create")


def _could_be_protected(name: str) -> bool:
    name = name.removeprefix("./")
    return name.startswith((".", "/")) or "/." in name or folders.is_notable(name)


def _is_in_new_project(machine: Machine, path: str) -> bool:
    """Whether a repository or an agent's settings land where they replace nobody's."""
    match = _PROJECT_SETTINGS.search(path) if machine.places.local else None
    if match is None:
        return False
    project = path[: match.start()]
    is_absent = not disk.exists(f"{project}/.git" if match[1] == ".git" else project or "/")
    return is_absent or machine.places.is_scratch(disk.real_path(project))
