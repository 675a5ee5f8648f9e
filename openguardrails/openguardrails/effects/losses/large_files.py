"""Tell which Git LFS files are unchanged, without running its filter.

With filters off, git compares a file with its pointer, so it calls the file changed as soon as its times differ.
"""

from collections.abc import Mapping

from openguardrails.contract import limits
from openguardrails.effects import disk
from openguardrails.effects.git_reader import GitReader
from openguardrails.effects.losses.versions import id_of

_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n"


def unchanged(git: GitReader, staged: Mapping[str, str]) -> set[str]:
    """`staged` has git's id for each name in the index."""
    if not (staged and "lfs" in git.filters()):
        return set()
    fields = git.ask("check-attr", "-z", "--stdin", "filter", stdin="\0".join(staged)).split("\0")
    found, room = set(), limits.HASHED_BYTES
    for name, driver in zip(fields[::3], fields[2::3], strict=False):
        status = disk.status(path := f"{git.root}/{name}")
        if driver == "lfs" and status and status.st_size <= room:
            room -= status.st_size
            if id_of(_POINTER.format(disk.sha256_of(path), status.st_size).encode()) == staged[name]:
                found.add(name)
    return found
