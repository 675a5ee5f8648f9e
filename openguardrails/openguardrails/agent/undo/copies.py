"""The store of copies: one private folder, which several processes share.

A copy is made in a draft folder and renamed when it is whole, and is renamed again before it is removed. So a
crash leaves at most a draft, which the next copy clears away. Originals are only ever read or linked.
"""

import logging
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from openguardrails._util.file_lock import FileLock
from openguardrails.agent import wording
from openguardrails.agent.undo import filling, limits, records, room
from openguardrails.agent.undo.originals import Original, folders_above, item_at
from openguardrails.agent.undo.records import FORMAT_VERSION, Cause, Copy, Label, UndoError
from openguardrails.contract.errors import OGRError
from openguardrails.contract.limits import MB

log = logging.getLogger("openguardrails")
_DRAFT = "draft-"
_LINKED = "linked-"  # before a label, it names a mark: that copy may still share files with their originals
_ID_BYTES = 5
_OWN_BLOCKS = 3  # two folders and a manifest


class Copies:
    def __init__(self, folder: Path, note: Callable[..., None]) -> None:
        self.folder, self.note = folder, note

    def listed(self) -> list[Copy]:
        """What can be restored, oldest first."""
        self._expire()
        copies = []
        for label in sorted(self._labels(), key=lambda label: label.created_ns):
            try:
                copies.append(records.read_copy(self.folder / str(label)))
            except OGRError as error:
                log.warning("OpenGuardrails left out the copy %s: %s", label.id, error)
        return copies

    def folder_of(self, copy_id: str) -> Path:
        for label in self._labels():
            if label.id == copy_id.strip().lower():
                return self.folder / str(label)
        raise UndoError(f"no copy is kept as {copy_id!r}; list the copies with `undo`")

    def keep(self, originals: Sequence[Original], cause: Cause, *, makes_room: bool = True) -> Copy:
        """Keep all of these, or raise UndoError and keep none. Without `makes_room`, no other copy goes."""
        label, copy = _describe(originals, cause)
        try:
            self._make_folder()
            self._tidy(is_urgent=any(original.has_other_names for original in originals))
            with self._draft() as draft:
                is_linked = filling.fill(draft, originals)
                items = [original.item for original in originals]
                items += map(item_at, folders_above(item.path for item in items))
                records.write_manifest(draft, copy, items)
                self._publish(draft, label, is_linked=is_linked, makes_room=makes_room)
        except OSError as error:
            raise UndoError(_in_words(error)) from None
        self.record("kept", copy, files=copy.files, paths=copy.paths)
        if makes_room:
            self._expire()
        return copy

    def discard(self, copy: Copy) -> None:
        """Its action never ran."""
        with suppress(OSError, UndoError):
            self._remove(self.folder_of(copy.id))
            self.record("discarded", copy)

    def part_from_originals(self, copy: Copy) -> None:
        """Its action has ended, so a file that is still in place is not going to be deleted."""
        with suppress(OSError, UndoError):
            self._part(self.folder_of(copy.id).name, time.monotonic() + limits.COPY_SECONDS)

    def record(self, message: str, copy: Copy, **more: object) -> None:
        ids = {"copy_id": copy.id, "guard_id": copy.guard_id, "session_id": copy.session_id}
        self.note("undo", message, **ids, action=copy.action, **more)

    def _names(self, prefix: str = "") -> list[str]:
        try:
            return [name for name in os.listdir(self.folder) if name.startswith(prefix)]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _labels(self) -> list[Label]:
        return list(filter(None, map(Label.read, self._names())))

    def _lock(self) -> FileLock:
        """It is held only to make or rename a folder, never while data is copied."""
        return FileLock(self.folder, limits.WAIT_SECONDS)

    def _make_folder(self) -> None:
        self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)
        if self.folder.stat().st_mode & 0o077:
            self.folder.chmod(0o700)

    def _draft_path(self) -> Path:
        return self.folder / f"{_DRAFT}{os.urandom(8).hex()}"

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """A new folder, locked for as long as its maker lives."""
        draft = self._draft_path()
        with ExitStack() as stack:
            with self._lock():
                draft.mkdir(0o700)
                stack.enter_context(FileLock(draft, limits.WAIT_SECONDS))
            stack.callback(shutil.rmtree, draft, ignore_errors=True)
            yield draft

    def _publish(self, draft: Path, label: Label, *, is_linked: bool, makes_room: bool) -> None:
        with self._lock():
            going = room.to_make_room(self._labels(), label, time.time()) if makes_room else []
            if is_linked:
                (self.folder / f"{_LINKED}{label}").touch(0o600)
            draft.rename(self.folder / str(label))
            withdrawn = [self._withdraw(self.folder / str(old)) for old in going]
        for folder in withdrawn:
            shutil.rmtree(folder, ignore_errors=True)

    def _withdraw(self, folder: Path) -> Path:
        """Turn a copy back into a draft, so that nobody sees it half removed."""
        draft = self._draft_path()
        with suppress(FileNotFoundError):  # another process was first
            folder.rename(draft)
        return draft

    def _remove(self, folder: Path) -> None:
        shutil.rmtree(self._withdraw(folder), ignore_errors=True)

    def _expire(self) -> None:
        now = time.time()
        for label in self._labels():
            if room.is_expired(label, now):
                with suppress(OSError):
                    self._remove(self.folder / str(label))

    def _tidy(self, *, is_urgent: bool) -> None:
        """It `is_urgent` if the next action may write to a file that an earlier copy has linked."""
        with self._lock():
            abandoned = [name for name in self._names(_DRAFT) if _is_abandoned(self.folder / name)]
        for name in abandoned:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        give_up = time.monotonic() + limits.COPY_SECONDS
        for mark in self._names(_LINKED):
            label = Label.read(mark.removeprefix(_LINKED))
            if label and (is_urgent or time.time() - label.created_ns / 1e9 > limits.LINK_SECONDS):
                self._part(str(label), give_up)

    def _part(self, name: str, give_up: float) -> None:
        mark = self.folder / f"{_LINKED}{name}"
        try:
            if mark.exists() and (self.folder / name).exists():
                filling.part_from_originals(self.folder / name, give_up)
        except (OSError, OGRError) as error:  # the links stay, which is better than no copy
            log.warning("OpenGuardrails left hard links in the copy %s: %s", name, error)
        mark.unlink(missing_ok=True)


def _describe(originals: Sequence[Original], cause: Cause) -> tuple[Label, Copy]:
    files = [original.item for original in originals if not stat.S_ISDIR(original.item.mode)]
    size = sum(item.size for item in files)
    if len(originals) > limits.COPY_FILES:
        raise UndoError(f"there are more than {limits.COPY_FILES:,} files")
    if size > limits.COPY_BYTES:
        raise UndoError(f"the files take more than {limits.COPY_BYTES // MB:,} MB")
    paths = sorted(item.path for item in files)
    digest = sha256(os.fsencode("\0".join(paths))).hexdigest()[:16]
    on_disk = size + limits.BLOCK_BYTES * (len(files) + _OWN_BLOCKS)
    label = Label(FORMAT_VERSION, time.time_ns(), os.urandom(_ID_BYTES).hex(), on_disk, digest)
    cause = cause._replace(action=wording.one_line(cause.action, limits.ACTION_CHARS))
    return label, Copy(
        label.id, label.created_ns / 1e9, *cause, len(files), size, paths[: limits.LISTED_PATHS]
    )


def _is_abandoned(draft: Path) -> bool:
    try:
        with FileLock(draft, 0):
            return True
    except OSError:
        return False


def _in_words(error: OSError) -> str:
    """Without the name of a draft, which means nothing to a person."""
    reason = error.strerror or str(error)
    return reason[:1].lower() + reason[1:]
