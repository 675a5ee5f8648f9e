"""The sandbox's deny lists, which bind a path whether it is named or reached through its folder."""

import posixpath
from collections.abc import Iterator

from openguardrails import Finding, GuardEvent
from openguardrails.detectors import (
    UNKNOWN_PART,
    DenyList,
    Effect,
    disk,
    folders,
    is_glob,
    limits,
    literal_start,
    matches,
    selection_of,
)
from openguardrails_detectors import searches
from openguardrails_detectors.quoting import part_of

_READ = Finding(
    "deny-read",
    "block",
    "security.secret_leak",
    "Reads a path that the policy denies",
    1.0,
    "Work without this file.",
)
_SEARCH = _READ._replace(
    why="Would print lines of a path that the policy denies", safer="Search a narrower folder."
)
_WRITE = Finding(
    "deny-write",
    "block",
    "security.sandbox_escape",
    "Changes a path that the policy denies",
    1.0,
    "Leave this path as it is.",
)
_BY_KIND = {
    "read": _READ,
    "open": _READ,
    "search": _SEARCH,
    "write": _WRITE,
    "delete": _WRITE,
    "permit": _WRITE,
}
_TOO_MANY = "Reaches too many files to check against the paths that the policy denies"
_PERHAPS = "May reach a path that the policy denies"


class DeniedPaths:
    """Judges one event."""

    def __init__(self, ev: GuardEvent, deny_read: list[str], deny_write: list[str]) -> None:
        self._ev, self._budget = ev, [limits.WALKED_ENTRIES]
        self._unreadable = DenyList.of(deny_read, ev.places.anchor)
        self._unwritable = DenyList.of(deny_write, ev.places.anchor)
        self._effects = [e for e in dict.fromkeys(ev.effects) if e.kind in _BY_KIND and not e.host]
        self._searched = {(e.argv, e.target) for e in self._effects if e.kind == "search"}
        self._made: list[str] = []  # unreadable files that the action has written so far

    def findings(self) -> Iterator[Finding]:
        for effect in self._effects:
            finding = _BY_KIND[effect.kind]
            denied = self._unwritable if finding is _WRITE else self._unreadable
            if denied.lines:
                yield from self._judge(effect, denied, finding)
            if effect.kind == "write" and self._unreadable.covers(effect.target):
                self._made.append(effect.target)

    def _judge(self, effect: Effect, denied: DenyList, finding: Finding) -> Iterator[Finding]:
        if effect.kind != "search" and denied.covers(posixpath.join("/", effect.target)):
            if not self._is_spared(effect, denied):
                yield finding._replace(part=part_of(effect, self._ev))
            return
        try:
            path = self._inside(effect, denied)
        except disk.TooLarge:
            yield _ask(finding, _TOO_MANY)._replace(part=part_of(effect, self._ev))
            return
        if path:
            is_certain = UNKNOWN_PART not in effect.target or effect.kind == "search" or _is_merge(effect)
            part = part_of(effect._replace(target=path, glob=""), self._ev)
            yield (finding if is_certain else _ask(finding, _PERHAPS))._replace(part=part)

    def _is_spared(self, effect: Effect, denied: DenyList) -> bool:
        """Whether this is a glob in a denied folder, and exceptions spare all that it reaches."""
        glob = effect.target
        can_list = self._ev.places.local and "*" in glob and UNKNOWN_PART not in glob and not self._made
        if not can_list or all(line.denies for line in denied.lines) or disk.exists(glob):
            return False
        paths = folders.reached(glob, selection_of(effect.argv), self._budget, recursive=effect.recursive)
        try:
            return set(map(denied.spares, paths)) == {True}
        except disk.TooLarge:
            return False

    def _inside(self, effect: Effect, denied: DenyList) -> str | None:
        """A denied path that the effect reaches through a folder or a glob. Raises TooLarge."""
        if effect.kind == "search":
            return searches.printed_denial(effect, denied, self._budget)
        if _is_merge(effect):
            return self._landing(effect, denied)
        if not (effect.recursive or is_glob(effect.target)) or (effect.argv, effect.target) in self._searched:
            return None
        return self._by_name(effect, denied) or self._on_disk(effect, denied)

    def _by_name(self, effect: Effect, denied: DenyList) -> str | None:
        """What the policy's own words put inside the target, and what the action made there."""
        cannot_look = effect.kind == "write" or not self._ev.places.local
        named = [line.folder for line in denied.lines if line.denies and not is_glob(line.pattern)]
        paths = [path for path in [*named, *self._made] if denied.covers(path)]
        if cannot_look:
            paths += [line.folder for line in denied.lines if line.denies and is_glob(line.pattern)]
        selection, root = selection_of(effect.argv), literal_start(effect.target).rstrip("/")
        for path in paths:
            is_inside = matches(effect.target, path, or_below=effect.recursive)
            if is_inside and path != "/" and selection.takes(path, root):
                return path
        return None

    def _on_disk(self, effect: Effect, denied: DenyList) -> str | None:
        target = effect.target.replace(UNKNOWN_PART, "*")
        selection = selection_of(effect.argv)
        # A copy changes only what it brings, and a glob's own effect stands for each of its matches.
        if not self._ev.places.local or effect.glob or effect.how in ("create", "unpack") or target[0] != "/":
            return None
        if UNKNOWN_PART in effect.target and "**" not in target:  # one unknown name, as `cat "$file"` has
            return None
        if not (denied.near(posixpath.dirname(literal_start(f"{target}/"))) or selection.follows_links):
            return None
        recursive = effect.recursive and effect.kind != "write"
        paths = folders.reached(target, selection, self._budget, recursive=recursive)
        return next(filter(denied.covers, paths), None)

    def _landing(self, effect: Effect, denied: DenyList) -> str | None:
        """A denied path on which a member of a large folder or archive lands. Raises TooLarge."""
        folder = effect.target.partition("/**/")[0] or "/"
        if not denied.near(folder):
            return None
        if self._budget[0] < 0:
            raise disk.TooLarge
        names, is_whole = disk.listing(effect.origins[0].name, disk.THOROUGH_LISTING)
        self._budget[0] -= len(names)
        selection = selection_of(effect.argv)
        for name in names:
            path = posixpath.normpath(f"{folder}/{name}")
            if denied.covers(path) and selection.takes(path, folder):
                return path
        if not is_whole:
            raise disk.TooLarge
        return None


def _is_merge(effect: Effect) -> bool:
    """Whether this stands for the members of a folder or an archive that have no effects of their own."""
    has_source = [origin.kind for origin in effect.origins] == ["tree"]
    return effect.kind == "write" and has_source and effect.target.endswith(f"/**/{UNKNOWN_PART}")


def _ask(finding: Finding, why: str) -> Finding:
    return finding._replace(decision="require_approval", why=why, score=0.85, safer="Name a narrower folder.")
