"""What a command reaches through a folder or a glob."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from openguardrails._util.globs import is_glob, matches
from openguardrails._util.regex import shortlist
from openguardrails.contract.effects import Origin, Place
from openguardrails.contract.places import Places
from openguardrails.effects import disk
from openguardrails.effects.selection import Selection

# Other people's files, which are many and hold none of the user's secrets.
VENDORED = frozenset({".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__", ".tox"})
# Spares most files the cost of working out their place.
NOTABLE_NAME = re.compile(
    r"(?:^|/)(?:\.|id_)|\.(?:env|pem|key\w*|p12|pfx|jks|ppk|tfstate|kdbx|db|dat)"
    r"|secret|credential|account|login|cookie|vault"
)
_SECRET_PLACES = ("env", "key", "credentials")
_LISTED_ARCHIVES = 8


def reached(
    target: str,
    selection: Selection,
    budget: list[int],
    *,
    recursive: bool,
    files: disk.Shortlist | None = None,
) -> Iterator[str]:
    """The paths that an absolute path or glob names, and if `recursive` all below them. Raises TooLarge.

    Plain files that `files` doesn't pick may be left out.
    """
    start, crosses, _ = target.partition("**")
    folder = start.rpartition("/")[0] if crosses else target
    for root in _matches(folder, budget, files) if is_glob(folder) else [folder or "/"]:
        if not crosses:
            yield root
        if crosses or recursive:
            below = disk.walk(
                root, budget, selection.skips, follows_links=selection.follows_links, files=files
            )
            if not crosses or target.endswith(("/**", "/**/*")):
                yield from below
            else:
                yield from (path for path in below if matches(target, path, or_below=recursive))


def _matches(glob: str, budget: list[int], files: disk.Shortlist | None) -> Iterator[str]:
    for folder, names, kind in disk.matching(glob, budget):
        yield from (f"{folder}/{name}" for name in (files(names) if files and kind == "file" else names))


def _may_be_notable(names: Sequence[str]) -> Sequence[str]:
    return shortlist(NOTABLE_NAME.pattern, names)


def is_notable(path: str) -> bool:
    """Whether the name alone could make this a secret file."""
    return bool(NOTABLE_NAME.search(path.rpartition("/")[2].lower()))


def text_of(path: str) -> str | None:
    """None for a file that is missing, binary or too large."""
    try:
        return disk.script_text(path)
    except disk.TooLarge:
        return None


def packed_secrets(origins: Iterable[Origin], places: Places) -> Iterator[Origin]:
    """The first secret file in each of the archives among these files.

    A name is all that we know of it, and it may be a test's. So it counts as a key, which a person may let go.
    """
    files = (one.name for one in origins if one.kind in ("file", "tree") and one.name.startswith("/"))
    for archive in islice(filter(disk.is_file, files), _LISTED_ARCHIVES):
        for member in _may_be_notable(disk.first_members(archive)):
            path = f"{archive}/{member.removeprefix('./').lstrip('/')}"
            if VENDORED.isdisjoint(member.split("/")) and places.of(path) in _SECRET_PLACES:
                yield Origin("file", path, "key")
                break


def secret_files(
    target: str, selection: Selection, places: Places, budget: list[int], *, recursive: bool
) -> Iterator[tuple[str, Place]]:
    """The env files, keys and credential stores among what is reached. Raises TooLarge."""
    own = selection._replace(skipped_folders=(*selection.skipped_folders, *VENDORED))
    for path in filter(is_notable, reached(target, own, budget, recursive=recursive, files=_may_be_notable)):
        if (place := places.of(path)) in _SECRET_PLACES and not disk.is_folder(path):
            yield path, place
