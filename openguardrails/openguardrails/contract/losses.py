"""What an action would lose that exists nowhere else."""

from typing import Literal, NamedTuple

from openguardrails.contract.effects import Effect

Cause = Literal[
    "files",  # a folder or a batch of files
    "data",  # a database, a state file or a key
    "changes",  # uncommitted work that git would throw away
    "commits",  # that no other branch or remote has
    "stash",
    "too_much",  # there is more than we will look through
    "unknown",  # the disk is another machine's, or git can't answer
]


class LostFile(NamedTuple):
    """A file or a symbolic link whose content exists only there."""

    path: str  # absolute, and with no link among its folders
    in_place: bool  # its bytes may be rewritten. If not it is only unlinked, and a hard link is a safe copy


class Concern(NamedTuple):
    """A loss that a person should be asked about."""

    effect: Effect
    cause: Cause
    why: str  # what would go, and why it can't be had back


class Losses(NamedTuple):
    files: tuple[LostFile, ...] = ()  # to be copied before the action runs, with or without a question
    concerns: tuple[Concern, ...] = ()
    relies_on_copy: bool = False  # some of the files go unasked only because a copy of them will be kept
