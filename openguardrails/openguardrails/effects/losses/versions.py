"""Tell one version of a file from another, and whether the session made it."""

import os
import stat
from collections.abc import Mapping
from hashlib import sha1

from xxhash import xxh3_64_hexdigest

from openguardrails.contract import limits
from openguardrails.contract.losses import Authorship, Made
from openguardrails.effects import disk


def version_of(status: os.stat_result) -> str:
    return xxh3_64_hexdigest(
        f"{status.st_dev} {status.st_ino} {status.st_size} {status.st_mtime_ns}".encode()
    )


def blob_id(path: str, status: os.stat_result) -> str | None:
    """The id that git gives the content of a small file."""
    if status.st_size > limits.BASE_BYTES or not stat.S_ISREG(status.st_mode):
        return None
    content = disk.start_of(path, status.st_size)
    return id_of(content) if len(content) == status.st_size else None


def id_of(content: bytes) -> str:
    return sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def authorship_of(path: str, status: os.stat_result, made: Made) -> Authorship | None:
    if made.files and (known := made.files.get(version_of(status))):
        return known
    while made.folders and (path := path.rpartition("/")[0]):
        folder = made.folders.get(path)
        if folder and folder.since <= status.st_ctime <= folder.until:
            return Authorship(is_sure=False)
    return None


def familiar(kept: Mapping[str, set[str]], made: Made) -> set[str]:
    """The paths that hold one of their `kept` contents, or what the session wrote on top of one."""
    written = {own.content: own for own in made.files.values() if own.content}

    def is_familiar(path: str) -> bool:
        status = disk.status(path)
        content = (status and blob_id(path, status)) or ""
        own = written.get(content)
        return content in kept[path] or (
            own is not None and (not own.bases or bool(kept[path] & {*own.bases}))
        )

    return set(filter(is_familiar, kept))


def is_made_folder(path: str, made: Made) -> bool:
    status = disk.status(path) if path in made.folders else None
    return status is not None and status.st_ino == made.folders[path].inode
