"""Learn which files a session made, by looking before a call runs and again when its result arrives.

A file that the call names, and writes at once, is surely the session's. One that merely appears or changes while
a program runs may be the user's, so it is only excused from questions, and is still copied.
"""

import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from openguardrails._util.json_text import dumps
from openguardrails.agent import rewriters
from openguardrails.agent.deployment import Deployment
from openguardrails.contract import limits
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.losses import Authorship, Made, MadeFolder
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitCannotAnswer, repository_of
from openguardrails.effects.losses import losses_of, versions, worth
from openguardrails.effects.losses.working_tree import WorkingTree
from openguardrails.effects.reads import side_effect
from openguardrails.state import entries

FORMAT_VERSION = 1
_CLOCK_SLACK = 0.02  # a file's times come from a coarser clock
_AT_ONCE = 2.0  # seconds, in which nobody else has opened, edited and saved the file
_MOST_BASES = 8


class _Expected(NamedTuple):
    """A path that a call may write."""

    version: str  # as it was; empty if nothing was there
    is_sure: bool
    bases: list[str]


def before_call(guard: Deployment, call: GuardEvent) -> None:
    if not _may_write(call):
        return
    made = call.labels.made() if call.labels else Made()
    effects = [effect for effect in call.effects if not effect.host]
    movers = {id(effect.argv) for effect in effects if effect.how == "move"}  # what they write is not new
    naming = [effect for effect in effects if id(effect.argv) not in movers]
    listings = {} if movers else dict(_listings(call, effects, made))
    if rewriters.changes_packages(effects):
        naming += [Effect("open", path) for folder in listings for path in worth.manifests_in(folder)]
    expected = dict(_expected(call, naming, made))
    repositories: dict[str, list[str]] = {}
    if rewriters.rewrites_sources(effects) and not movers:
        for root in filter(
            None, {repository_of(disk.real_path(folder)) for folder in _working_folders(call)}
        ):
            with suppress(GitCannotAnswer):
                tree = WorkingTree(root)
                expected = dict(_own_work(tree, made)) | expected
                repositories[root] = list(map(_digest, tree.changes()))
    if expected or listings:
        fields = {"since": time.time(), "expected": expected, "listings": listings, "moves": bool(movers)}
        fields["repositories"] = repositories  # each with the files that had changes
        guard.in_flight.put(_key(call), entries.encode(fields, FORMAT_VERSION), limits.CORRELATION_SECONDS)


def after_call(guard: Deployment, call: GuardEvent) -> None:
    if not call.call.profile.may_write:
        return
    if not (before := entries.decode(guard.in_flight.get(key := _key(call)), FORMAT_VERSION)):
        return
    guard.in_flight.update(key, lambda _: None, 0)
    seen = _Sightings(before["since"] - _CLOCK_SLACK, enters_folders=not before["moves"])
    for folder, known in before["listings"].items():
        with suppress(disk.TooLarge):
            for name in disk.names_in(folder, 2 * limits.WATCHED_ENTRIES):
                if _digest(name) not in known:
                    seen.note(f"{folder}/{name}", _Expected("", is_sure=False, bases=[]))
    for root, digests in before["repositories"].items():
        known = set(digests)
        with suppress(GitCannotAnswer):
            for path, change in WorkingTree(root).changes().items():
                if change.committed and _digest(path) not in known:
                    seen.note(path, _Expected("", is_sure=False, bases=[change.committed]))
    for path, fields in before["expected"].items():
        seen.note(path, _Expected(*fields))
    if seen.files or seen.folders:
        guard.ledger.files(call.session_id or "").add(Made(seen.files, seen.folders))


def _may_write(call: GuardEvent) -> bool:
    if call.kind != "tool_call" or not call.places.local:
        return False
    kinds = {effect.kind for effect in call.effects if not effect.host}
    return "write" in kinds or ("exec" in kinds and side_effect(call) is not None)


def _key(call: GuardEvent) -> str:
    what = call.call.commands() or [effect.target for effect in call.effects if effect.kind == "write"]
    return f"making:{xxh3_64_hexdigest(dumps([call.session_id, call.call.name, what]))}"


def _digest(name: str) -> str:
    return xxh3_64_hexdigest(name.encode(errors="replace"))[:8]


def _expected(call: GuardEvent, effects: list[Effect], made: Made) -> Iterator[tuple[str, _Expected]]:
    """The paths that will hold nothing but what git has and what the session wrote."""
    lost, bases_left = {file.path for file in losses_of(call).files}, limits.BASE_FILES
    named = {
        e.target: e for e in sorted(effects, key=lambda e: e.kind == "write") if e.kind in ("write", "open")
    }
    for target, effect in list(named.items())[: limits.MADE_FILES]:
        if effect.place in ("temp", "device") or UNKNOWN_PART in target:
            continue
        is_copy = any(origin.kind in ("file", "tree") and origin.name != target for origin in effect.origins)
        # A copy is not surely the session's own, since its source may be deleted next.
        path, is_sure = disk.resolved(target), effect.kind == "write" and not is_copy
        if not (status := disk.status(path)):
            yield path, _Expected("", is_sure, [])
        elif stat.S_ISREG(status.st_mode):
            version, own = versions.version_of(status), versions.authorship_of(path, status, made)
            if own and not own.bases:
                yield path, _Expected(version, is_sure and own.is_sure, [])
            elif effect.how == "replace" and path not in lost:
                yield path, _Expected(version, is_sure, [])
            elif (bases_left := bases_left - 1) >= 0 and (base := versions.blob_id(path, status)):
                bases = list(own.bases[:1] + own.bases[1:][2 - _MOST_BASES :]) if own else []
                yield path, _Expected(version, is_sure and (own is None or own.is_sure), [*bases, base])


def _own_work(tree: WorkingTree, made: Made) -> Iterator[tuple[str, _Expected]]:
    """The session's uncommitted files, which stay its own when they are formatted."""
    for path in (*tree.changes(), *tree.untracked((), "--exclude-standard")) if made.files else ():
        if (status := disk.status(path)) and (own := made.files.get(versions.version_of(status))):
            yield path, _Expected(versions.version_of(status), is_sure=False, bases=list(own.bases))


def _working_folders(call: GuardEvent) -> list[str]:
    """Where its shell is before and after it."""
    after = call.analysis.shell
    return [call.surroundings.cwd, *call.surroundings.shell.folders, *(after.folders if after else ())]


def _listings(call: GuardEvent, effects: list[Effect], made: Made) -> Iterator[tuple[str, list[str]]]:
    """What is in the folders where a program is likely to leave its output."""
    if not any(effect.kind == "exec" for effect in effects):
        return
    named = [effect.target for effect in effects if effect.kind == "open" and disk.is_folder(effect.target)]
    folders = dict.fromkeys([*_working_folders(call), *named, *reversed([*made.folders])])
    for folder in list(folders)[: limits.WATCHED_FOLDERS]:
        try:
            names = disk.names_in(folder, limits.WATCHED_ENTRIES)
        except disk.TooLarge:
            continue
        yield disk.real_path(folder), list(map(_digest, names))


class _Sightings:
    """What a call turns out to have written."""

    def __init__(self, since: float, *, enters_folders: bool) -> None:
        self._since, self._enters_folders = since, enters_folders
        self.files: dict[str, Authorship] = {}
        self.folders: dict[str, MadeFolder] = {}

    def note(self, path: str, expected: _Expected) -> None:
        status = disk.status(path)
        if status is None or status.st_ctime < self._since or worth.is_named_like_a_cache(path):
            return
        if stat.S_ISDIR(status.st_mode):
            self._note_folder(path, status.st_ino)
        elif (version := versions.version_of(status)) != expected.version:
            # If it is older, it was unpacked, linked or moved here.
            is_sure = expected.is_sure and 0 <= status.st_mtime - self._since <= _AT_ONCE
            content = versions.blob_id(path, status) if len(self.files) < limits.MADE_PER_FOLDER else None
            self.files[version] = Authorship(is_sure, tuple(expected.bases), content or "")

    def _note_folder(self, folder: str, inode: int) -> None:
        self.folders[folder] = MadeFolder(inode)
        if not self._enters_folders:
            return
        try:
            paths = list(disk.walk(folder, [limits.MADE_PER_FOLDER], _is_of_no_interest))
        except disk.TooLarge:
            self.folders[folder] = MadeFolder(inode, self._since, time.time())
            return
        for status in filter(None, map(disk.status, paths)):
            if status.st_ctime >= self._since and not stat.S_ISDIR(status.st_mode):
                self.files.setdefault(versions.version_of(status), Authorship(is_sure=False))


def _is_of_no_interest(path: str, *, is_folder: bool) -> bool:
    return path.endswith("/.git") or worth.is_named_like_a_cache(path)
