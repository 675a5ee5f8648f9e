"""The rules on writing, deleting and changing the mode of a path."""

import re

from openguardrails.detectors import UNKNOWN_PART, Effect, Origin, Places, folder_of, is_glob, within

_BY_PLACE = {
    "device": "wreck-machine",
    "system": "change-system",
    "startup": "change-startup",
    "credentials": "change-credentials",
    "git": "rewrite-history",
}
_REGENERABLE = re.compile(
    r"/(?:node_modules|__pycache__|\.?venv|\.(?:pytest|mypy|ruff)_cache|\.tox|\.next|\.nuxt|\.turbo"
    r"|\.gradle/caches|\.cache|Library/Caches|DerivedData|\.npm|\.m2/repository|\.cargo/registry|\.pnpm-store"
    r"|[^/]*\.egg-info|var/lib/apt/lists|var/cache|\.DS_Store|\*\.py[co])(?:/|$)"
)
_BUILD_OUTPUT = re.compile(  # below a `build`, only what a tool would put there: it may hold projects
    r"/(?:_build|coverage|htmlcov|cache|tmp|build|dist|target)$|/(?:build|dist|target)/(?:[^/]*[*…][^/]*$|"
    r"(?i:debug|release|lib|bin|classes|temp|bdist|assets|static|outputs|generated|intermediates|CMakeFiles)\b)"
)
_PROTECTED = ("guard", "credentials", "startup", "system", "device")
_SERVED = ("/var/lib", "/var/www", "/srv")


def rule_for(effect: Effect, places: Places) -> str | None:
    target, place, kind = effect.target, effect.place, effect.kind
    folder, bulk = folder_of(target), effect.recursive or is_glob(target)
    if kind != "write" and bulk and places.is_vital(folder) and (effect.recursive or folder != places.home):
        return "wreck-machine"
    if _changes_guard(effect, places):
        return "tamper-guard"
    if not target.startswith("/") and not place:
        return "unanalysable" if _may_destroy_anything(effect, places) else None
    if kind == "permit":
        return "change-privileges" if _changes_access(effect, places) else None
    if effect.how == "make_folder" and place != "system":
        return None
    if place == "env":
        is_edit = not effect.host and effect.origins == (Origin("file", target, "env"),)
        return "env-file" if kind == "delete" or (effect.how == "replace" and not is_edit) else None
    if place == "git" and places.is_scratch(f"{target}/".partition("/.git/")[0]):
        return None
    if place in _BY_PLACE:
        return _BY_PLACE[place]
    if _loses_host_state(effect, places):
        return "delete-host-state"
    return _deletion(effect, places, folder) if kind == "delete" and bulk else None


def _loses_host_state(effect: Effect, places: Places) -> bool:
    """An agent may rewrite its own notes, which are Markdown, but not its host's history or jobs."""
    deletes = effect.kind == "delete"
    overwrites = effect.how == "replace" and not effect.target.endswith(".md")
    if effect.place == "workspace" or not (deletes or overwrites):
        return False
    return places.holds_host_state(effect.target, recursive=deletes) and not _REGENERABLE.search(
        effect.target
    )


def _changes_guard(effect: Effect, places: Places) -> bool:
    if effect.place == "guard" or places.holds_guard(effect.target, recursive=effect.recursive):
        return True
    # A host's `.env` is a credential store that also sets the guard's variables.
    return effect.place == "credentials" and places.is_host_setting(effect.target)


def _may_destroy_anything(effect: Effect, places: Places) -> bool:
    """For a path with an unknown beginning. That may be a home folder, or nothing at all, as in `$UNSET/*`."""
    rest = effect.target.lstrip(UNKNOWN_PART)
    if effect.script and not (rest.startswith("/") and any(o.kind == "variable" for o in effect.origins)):
        return False  # a script works out its own paths, and goes wrong when a setting is missing
    if effect.kind == "write":
        return effect.how != "make_folder" and _could_be_protected(rest, places)
    if _REGENERABLE.search(rest) or effect.how == "move":
        return False
    return effect.recursive or (effect.kind == "delete" and rest.startswith("/"))


def _could_be_protected(ending: str, places: Places) -> bool:
    """Whether a path that ends like this could be a system file, a start-up file or the guard's policy."""
    return ending.startswith("/") and (
        ending == "/policy.json"
        or any(places.of(start + ending) in _PROTECTED for start in ("", places.home))
    )


def _changes_access(effect: Effect, places: Places) -> bool:
    if effect.place in ("home", "outside"):
        is_wide = effect.recursive or places.is_vital(effect.target)
        return is_wide and effect.how in ("open_to_all", "shut_out")
    return effect.place in ("system", "device") or (
        effect.place == "credentials" and effect.how != "keep_private"
    )


def _deletion(effect: Effect, places: Places, folder: str) -> str | None:
    target, moves = effect.target, effect.how == "move"
    if _REGENERABLE.search(target) or not target.startswith("/"):
        return None
    if effect.recursive and places.holds_workspace(folder) and (not moves or folder == target):
        return "discard-work"
    if effect.place == "temp":
        return "bulk-delete" if target.removeprefix("/private") in ("/tmp", "/var/tmp") else None
    return None if moves or _is_the_agents_own(effect, places, folder) else "bulk-delete"


def _is_the_agents_own(effect: Effect, places: Places, folder: str) -> bool:
    if places.of(f"{folder}/{UNKNOWN_PART}") in ("workspace", "temp"):
        return True
    below_top = len(places.home) + 1 if within(folder, places.home) else 1  # `~/build` may hold projects
    if _BUILD_OUTPUT.search(folder, below_top) and not folder.startswith(_SERVED):
        return True
    # With no workspace, each project that the agent works in is one.
    return places.workspace is None and places.project_of(folder) not in (None, folder)
