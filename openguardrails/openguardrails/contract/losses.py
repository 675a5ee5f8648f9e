"""What an action would lose that exists nowhere else."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from openguardrails.contract.effects import Effect
from openguardrails.contract.frozen import FrozenDict

Cause = Literal[
    "files",  # a folder or a batch of files
    "data",  # a database, a state file or a key
    "changes",  # uncommitted work that git would throw away
    "commits",  # that no other branch or remote has
    "stash",
    "unreadable",  # folders that we may not look into
    "too_much",  # there is more than we will look through
]
Standing = Literal["no_repository", "untracked", "changed", "unknown"]
"""Why git can't bring a file back. It is unknown if git can't answer."""


class LostFile(NamedTuple):
    """A file or a symbolic link whose content exists only there."""

    path: str  # absolute, and with no link among its folders
    in_place: bool  # its bytes may be rewritten. If not it is only unlinked, and a hard link is a safe copy


class Concern(NamedTuple):
    """A loss that a person should be asked about."""

    effects: tuple[Effect, ...]  # that bring it about
    cause: Cause
    names: tuple[str, ...] = ()  # the paths of the files, or the subjects of the commits or stashes
    standings: frozenset[Standing] = frozenset()  # of those files


class Losses(NamedTuple):
    files: tuple[LostFile, ...] = ()  # to be copied before the action runs, with or without a question
    concerns: tuple[Concern, ...] = ()
    relies_on_copy: bool = False  # some of the files go unasked only because a copy of them will be kept
    settled: frozenset[Effect] = frozenset()  # the disk told what these lose, so their place doesn't matter


class Authorship(NamedTuple):
    """Why one version of a file counts as the session's."""

    is_sure: bool = True  # if not, it only changed while one of the session's programs ran, or is a copy
    bases: tuple[str, ...] = ()  # git's ids of versions that the session built on. One must be committed
    content: str = ""  # git's id of this version, by which it is known again after a stash


class MadeFolder(NamedTuple):
    """A folder that the session made, and the times between which it first filled it."""

    inode: int
    since: float = 0
    until: float = 0  # both are 0 if its files are known one by one


class Made(NamedTuple):
    """What a session is known to have made, the oldest first."""

    files: Mapping[str, Authorship] = FrozenDict()  # by version, which a rename keeps and an edit doesn't
    folders: Mapping[str, MadeFolder] = FrozenDict()  # by path
