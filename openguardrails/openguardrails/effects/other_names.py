"""What a path names on disk besides itself: the matches of a glob, and where links lead."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from openguardrails._util.globs import is_glob, literal_start
from openguardrails.contract.effects import EffectKind, Place
from openguardrails.contract.places import Places
from openguardrails.effects import disk

LISTED_MATCHES = 200
"""Past these, a glob speaks for each match that is in the same kind of place."""
_STRICTER_IN_BULK = ("delete", "permit")  # in some places, a glob meets rules that its matches don't


class Name(NamedTuple):
    path: str
    place: Place
    glob: str = ""  # that matched it


def of(
    named: Name, matched: Sequence[disk.Entries], kind: EffectKind, places: Places, *, keeps_last_link: bool
) -> Iterator[Name]:
    if not matched:
        if (real := (disk.resolved if keeps_last_link else disk.real_path)(named.path)) != named.path:
            yield Name(real, places.of(real))
        return
    yield from _listed(named, matched, places)
    if behind := _behind_link(named.path, matched):
        glob = Name(behind[0], places.of(behind[0]))
        if glob.place == named.place or kind not in _STRICTER_IN_BULK:
            matched = behind[1]
            yield glob
            yield from _listed(glob, matched, places)
    for real in real_paths(matched, keeps_last_link=keeps_last_link):
        yield Name(real, places.of(real))


def _listed(glob: Name, matched: Sequence[disk.Entries], places: Places) -> Iterator[Name]:
    """The first matches, and those of the rest that are in another kind of place than the glob."""
    room = LISTED_MATCHES
    for folder, names, _ in matched:
        first, rest = names[:room], names[room:]
        room -= len(first)
        for name in first:
            yield Name(path := f"{folder}/{name}", places.of(path), glob.path)
        apart = places.set_apart(folder, rest) if rest else set()
        other = next((name for name in rest if name not in apart), None)
        is_usual = other is None or places.of(f"{folder}/{other}") == glob.place
        for name in sorted(apart) if is_usual else rest:
            if (place := places.of(path := f"{folder}/{name}")) != glob.place:
                yield Name(path, place, glob.path)


def _behind_link(glob: str, matched: Sequence[disk.Entries]) -> tuple[str, list[disk.Entries]] | None:
    """If a glob starts in a linked folder and has very many matches: its real spelling, and theirs."""
    start = literal_start(glob).rpartition("/")[0]
    if is_glob(start) or sum(len(entries.names) for entries in matched) <= LISTED_MATCHES:
        return None
    real = disk.Entries(start, []).resolved().folder
    if real == start or is_glob(real):
        return None
    moved = [entries._replace(folder=real + entries.folder[len(start) :]) for entries in matched]
    return real + glob[len(start) :], moved


def real_paths(matched: Sequence[disk.Entries], *, keeps_last_link: bool) -> Iterator[str]:
    """Those that differ from the matches."""
    for entries in matched:
        if not (entries.kind or keeps_last_link):
            yield from (real for path in entries.paths() if (real := disk.real_path(path)) != path)
        elif (resolved := entries.resolved()).folder != entries.folder:
            yield from resolved.paths()
