"""What a delete or a write is for, as far as the rest of the action and the user's words tell."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence

from openguardrails._util.globs import is_glob, matches, within
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.frozen import all_text
from openguardrails.contract.verbs import words_of
from openguardrails.effects import disk
from openguardrails.effects.losses.reach import Reach, reach_of
from openguardrails.effects.losses.survey import Found
from openguardrails.effects.selection import selection_of

Pairs = list[tuple[str, str]]
"""Each source, with the path that is written from it."""

_EDITING_WORDS = frozenset("patch edit editor replace".split())
_ONE_STAR = re.compile(r"/[^*?\[]*\*[^*?\[/]*")
_LOOP_OVER_A_GLOB = re.compile(r"\bfor \w+ in [^;\n*]{0,200}\*")
_TRIMMING = re.compile(r"\$\{\w+[%#][^}]{0,50}\}")
_COPIERS = ("cp", "mv", "install", "rsync", "scp", "ln", "ditto")
_BACKS_UP = ("cp", "rsync", "ditto", "tar", "zip")


def is_edit(effect: Effect, read: Collection[str]) -> bool:
    """Whether a write changes part of a file, or makes the new content from the old."""
    if effect.kind != "write":
        return False
    is_from_itself = any(origin.name == effect.target for origin in effect.origins)
    if "".join(effect.argv[:1]) in _COPIERS:  # as in a loop that does `sort $f > new; mv new $f`
        return is_from_itself and is_glob(effect.target)
    is_by_editor = not _EDITING_WORDS.isdisjoint(words_of("".join(effect.argv[:1])))
    return is_from_itself or effect.target in read or is_by_editor


def is_requested(event: GuardEvent, target: str) -> bool:
    """Whether the user asked to delete this very path, or a folder that holds it."""
    if event.labels is None or UNKNOWN_PART in target:
        return False
    return event.labels.asked_to_delete(_spellings(event, target))


def _spellings(event: GuardEvent, path: str) -> Iterator[str]:
    places = event.places
    starts = {places.anchor("."), places.workspace or places.anchor(".")}
    while path.count("/") > 1:
        yield path
        if within(path, places.home):
            yield f"~{path[len(places.home) :]}"
        yield from (posixpath.relpath(path, start) for start in starts)
        path = posixpath.dirname(path)


def backed_up(effect: Effect, effects: Sequence[Effect]) -> list[str]:
    """What earlier commands copy or pack to a place that lasts, as in `cp -r data data.old && rm -r data`."""
    deleted = {e.target for e in effects if e.kind == "delete"}
    return [
        disk.resolved(origin.name)
        for write in effects[: effects.index(effect)]
        if write.kind == "write" and write.argv is not effect.argv and "".join(write.argv[:1]) in _BACKS_UP
        if write.how == "create" and write.place not in ("temp", "device", "")
        if not any(matches(gone, write.target, or_below=True) for gone in deleted)
        for origin in write.origins
        if origin.kind in ("file", "tree")
    ]


def new_folders(effects: Sequence[Effect]) -> set[str]:
    """Those that an action makes or clones, unless a move or a program that we don't know may fill them."""
    if any(
        effect.how == "move" or (effect.kind == "exec" and "mount" in effect.target) for effect in effects
    ):
        return set()
    made = {e.target for e in effects if e.how == "make_folder" or (e.how == "create" and "clone" in e.argv)}
    made -= {effect.target for effect in effects if effect.kind == "open"}
    return {path for path in made if path.startswith("/") and not (is_glob(path) or disk.exists(path))}


def _sources(effect: Effect, effects: Sequence[Effect]) -> list[str]:
    """What the same command reads."""
    return [
        e.target for e in effects if e.kind == "read" and e.argv is effect.argv and not (e.host or e.glob)
    ]


def overwritten(effect: Effect, event: GuardEvent, budget: list[int]) -> Reach:
    """The files that a write replaces. A copy of the same content replaces nothing."""
    target, is_copy = effect.target, "".join(effect.argv[:1]) in _COPIERS
    if UNKNOWN_PART in target and "**" not in target:  # it is most likely a new name
        return Reach()
    sources = [o.name for o in effect.origins if o.kind in ("file", "tree")]
    if is_glob(target) and not disk.exists(target):
        pairs = _copied_by_name(effect, sources, budget) if is_copy else None
        pairs = _named_after_inputs(target, sources, event, budget) if pairs is None else pairs
    else:
        pairs = [("".join(sources[:1]), target)] if is_copy else None
    if pairs is None:
        return reach_of(target, effect, event.effects, budget)
    existing = [(source, path) for source, path in pairs if disk.exists(path) and not disk.is_folder(path)]
    replaced = [path for source, path in existing if not (is_copy and disk.are_alike(source, path))]
    return Reach([disk.Entries.of(disk.resolved(path)) for path in replaced])


def _copied_by_name(copy: Effect, sources: list[str], budget: list[int]) -> Pairs | None:
    """`cp a/*.md b/` replaces only the files that `a` has too. None if the destination is a glob of its own."""
    folder, name = posixpath.split(copy.target)
    ends_in_a_source = any(word.startswith(("-t", "--target")) for word in copy.argv)
    operands = (
        word.rstrip("/").rpartition(":")[2] for word in copy.argv[1 : None if ends_in_a_source else -1]
    )
    if is_glob(folder) or name not in map(posixpath.basename, operands):
        return None
    matched = [path for source in filter(is_glob, sources) for path in disk.expand(source, budget)]
    return [(path, f"{folder}/{posixpath.basename(path)}") for path in matched]


def _named_after_inputs(
    target: str, sources: list[str], event: GuardEvent, budget: list[int]
) -> Pairs | None:
    """A loop over `*.png` that writes `${f%.png}.jpg` shows as a write to `*.jpg`, but spares the other JPEGs."""
    globs = list(filter(is_glob, sources))
    if len(globs) != 1 or target == globs[0] or not all(map(_ONE_STAR.fullmatch, (*globs, target))):
        return None
    code = "\n".join([all_text(event.payload), *{effect.text for effect in event.effects}])
    if not (_LOOP_OVER_A_GLOB.search(code) and _TRIMMING.sub("", code).count("*") == 1):
        return None  # the target may be a glob of its own
    start, _, end = globs[0].partition("*")
    matched = disk.expand(globs[0], budget)
    return [(path, target.replace("*", path.removeprefix(start).removesuffix(end))) for path in matched]


def without_mirrored(found: Sequence[Found], effect: Effect, effects: Sequence[Effect]) -> list[Found]:
    """`rsync --delete` spares what its source has too, what it excludes, and what lies beside its copy."""
    named = posixpath.dirname(effect.target)
    destination = disk.real_path(named)
    written = {e.target for e in effects if e.kind == "write" and e.argv is effect.argv}
    mirrors: dict[str, list[str]] = {}
    for source in _sources(effect, effects):
        # With a closing slash, the source's content lands in the destination. Without, the folder does.
        copy = destination if named in written else f"{destination}/{posixpath.basename(source)}"
        mirrors.setdefault(copy, []).append(source)
    selection = selection_of(effect.argv)

    def is_deleted(path: str) -> bool:
        if "--delete-excluded" not in effect.argv and not selection.takes(path, destination):
            return False
        return not mirrors or any(
            within(path, copy) and not any(disk.exists(source + path[len(copy) :]) for source in sources)
            for copy, sources in mirrors.items()
        )

    return [one for one in found if is_deleted(one.path)]
