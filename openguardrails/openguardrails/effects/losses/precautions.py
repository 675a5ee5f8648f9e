"""Where we can't tell which files an action loses, keep the small ones nearby in case.

No verdict relies on this copy, so nothing is asked if it is left out or fails.
"""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain

from openguardrails._util.globs import is_glob
from openguardrails.contract import limits
from openguardrails.contract.effects import UNKNOWN_PART, Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.places import Places
from openguardrails.effects import disk
from openguardrails.effects.losses.survey import Survey, Unsaved


def folder_of(effect: Effect, places: Places) -> str:
    """Where `curl URL | tar x` or `some-program | xargs rm` does its work. Empty for a clear action."""
    is_download = effect.kind == "write" and {o.kind for o in effect.origins} in ({"download"}, {"output"})
    is_pattern = is_glob(effect.target) and effect.argv[:1] in (("scp",), ("rsync",))
    if effect.how == "unpack" or (is_download and is_pattern):
        return disk.real_path(posixpath.dirname(effect.target))
    if is_download and disk.is_folder(effect.target):
        return disk.real_path(effect.target)
    is_nameless = effect.kind == "delete" and not effect.target.strip(UNKNOWN_PART) and effect.how != "move"
    return disk.real_path(places.anchor(".")) if is_nameless and not effect.script else ""


def files_in(folders: Collection[str], untracked: Collection[str], event: GuardEvent) -> Iterator[str]:
    """Git has already been asked about the `untracked` paths."""
    survey, sizes = Survey(event, limits.PRECAUTION_ENTRIES), {}
    searches = chain(
        (survey.at(path, _is_outside_git) for path in sorted(folders) if not event.places.is_scratch(path)),
        (
            survey.untracked(path, "untracked", _is_outside_git)
            for path in sorted(untracked)[: survey.budget[0]]
        ),
    )
    with suppress(disk.TooLarge):
        for one in chain.from_iterable(searches):
            if isinstance(one, Unsaved) and not one.is_minor and (status := disk.status(one.path)):
                sizes[one.path] = status.st_size
    room = limits.PRECAUTION_BYTES
    for path in sorted(sizes, key=sizes.__getitem__):
        if (room := room - sizes[path]) >= 0 and event.places.of(path) not in ("guard", "credentials"):
            yield path


def _is_outside_git(path: str) -> bool:
    return "/.git/" not in f"{path}/"
