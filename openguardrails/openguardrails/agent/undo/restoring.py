"""Put a copy back. What stands in its way is kept first, and no link is followed."""

import filecmp
import os
import shutil
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent.undo import records
from openguardrails.agent.undo.contents import copy_content, opened
from openguardrails.agent.undo.copies import Copies
from openguardrails.agent.undo.originals import item_at, look_at
from openguardrails.agent.undo.records import Cause, Copy, Item, UndoError
from openguardrails.contract import environment

# O_PATH, where there is one, passes through a folder that may be entered but not listed.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class Restored(NamedTuple):
    copy: Copy
    files: int  # how many were put back; the others were already as they had been
    replaced: Copy | None  # of what stood in their way
    changed: list[str]  # paths that were written to while a hard link kept them

    def lines(self) -> list[str]:
        count = f"{self.files:,} file{'s' * (self.files != 1)}"
        lines = [f"Restored {count} from before: {self.copy.action}"]
        if not self.files:
            lines = [f"Every file is already as it was before: {self.copy.action}"]
        if self.replaced:
            lines.append(f"What stood there is kept as {self.replaced.id}.")
        lines += [f"{path} changed after it was kept, so this is a later version." for path in self.changed]
        return list(map(printable, lines))


class _Step(NamedTuple):
    item: Item
    content: str  # where it is kept
    is_blocked: bool  # something else is at its path


def restore(copies: Copies, copy_id: str) -> Restored:
    """Only a person may. If it fails midway, nothing is lost and it can be run again."""
    environment.require_person()
    folder = copies.folder_of(copy_id)
    copy, items, replaced = records.read_copy(folder), records.read_items(folder), None
    try:
        contents = {item: f"{folder}/{records.content_name(n)}" for n, item in enumerate(items)}
        changed = [item.path for item, content in contents.items() if _has_changed(item, content)]
        steps = _plan(contents)
        replaced = _keep_what_is_in_the_way(copies, steps, copy)
        _carry_out(steps)
    except OSError as error:
        copies.record("restore failed", copy, error=str(error))
        kept = f" What was replaced so far is kept as {replaced.id}." if replaced else ""
        raise UndoError(f"{copy.id} could not be restored in full: {error}.{kept}") from None
    files = sum(not stat.S_ISDIR(step.item.mode) for step in steps)
    copies.record("restored", copy, files=files, replaced=replaced and replaced.id)
    return Restored(copy, files, replaced, changed)


def _has_changed(item: Item, content: str) -> bool:
    if not stat.S_ISREG(item.mode):
        return False
    kept = item_at(content)
    is_link = (kept.device, kept.inode) == (item.device, item.inode)
    return kept.size != item.size or (is_link and kept.modified_ns != item.modified_ns)


def _plan(contents: Mapping[Item, str]) -> list[_Step]:
    """A step for each item that is not as it was. A folder comes before what it holds."""
    steps: dict[str, _Step] = {}
    for item, content in sorted(contents.items()):
        is_in_new_folder = os.path.dirname(item.path) in steps
        if is_in_new_folder or not os.path.lexists(item.path):
            steps.setdefault(item.path, _Step(item, content, is_blocked=False))
        elif not _is_in_place(item, content):
            steps[item.path] = _Step(item, content, is_blocked=True)
    return list(steps.values())


def _is_in_place(item: Item, content: str) -> bool:
    now = item_at(item.path)
    if stat.S_ISDIR(item.mode):
        return stat.S_ISDIR(now.mode)
    if (now.mode, now.link_target) != (item.mode, item.link_target):
        return False
    filecmp.clear_cache()
    return stat.S_ISLNK(item.mode) or filecmp.cmp(item.path, content, shallow=False)


def _keep_what_is_in_the_way(copies: Copies, steps: Sequence[_Step], copy: Copy) -> Copy | None:
    paths = [path for step in steps if step.is_blocked for path in _tree(step.item.path)]
    if not (originals := look_at(dict.fromkeys(paths, True))):
        return None
    try:
        return copies.keep(originals, Cause(f"ogr undo {copy.id}"), makes_room=False)
    except UndoError as error:
        raise UndoError(
            f"nothing was restored, because what it would replace can't be kept: {error}"
        ) from None


def _tree(path: str) -> Iterator[str]:
    yield path
    if stat.S_ISDIR(os.lstat(path).st_mode):
        for name in os.listdir(path):
            yield from _tree(f"{path}/{name}")


def _carry_out(steps: Sequence[_Step]) -> None:
    first_names: dict[tuple[int, int], str] = {}  # so that hard links come back as hard links
    for step in steps:
        item = step.item
        with _parent_of(item.path) as (parent, name):
            if stat.S_ISDIR(item.mode):
                if step.is_blocked:
                    os.unlink(name, dir_fd=parent)
                os.mkdir(name, stat.S_IMODE(item.mode) | 0o700, dir_fd=parent)
            else:
                _put_file(step, parent, name, first_names.setdefault((item.device, item.inode), item.path))
    for step in reversed(steps):  # last, since filling a folder changes its time and needs leave to write
        if stat.S_ISDIR(step.item.mode):
            with _parent_of(step.item.path) as (parent, name):
                _set_attributes(step.item, parent, name)


@contextmanager
def _parent_of(path: str) -> Iterator[tuple[int, str]]:
    """The open folder that holds the path, and the name in it. A link on the way raises."""
    *folders, name = path.split("/")
    with ExitStack() as stack:
        descriptor = stack.enter_context(opened("/", _FOLDER))
        for folder in filter(None, folders):
            descriptor = stack.enter_context(opened(folder, _FOLDER, descriptor))
        yield descriptor, name


def _put_file(step: _Step, parent: int, name: str, first_name: str) -> None:
    """It is made under a spare name, so that the path never holds half a file."""
    item, spare = step.item, f".ogr-undo-{os.urandom(4).hex()}"
    try:
        if stat.S_ISLNK(item.mode):
            os.symlink(item.link_target, spare, dir_fd=parent)
        elif first_name != item.path:
            os.link(first_name, spare, dst_dir_fd=parent, follow_symlinks=False)
        else:
            copy_content(step.content, spare, parent)
        _set_attributes(item, parent, spare)
        if not step.is_blocked and os.path.lexists(item.path):
            raise FileExistsError(f"{item.path} was made just now")
        if step.is_blocked and stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
            shutil.rmtree(name, dir_fd=parent)
        os.rename(spare, name, src_dir_fd=parent, dst_dir_fd=parent)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(spare, dir_fd=parent)


def _set_attributes(item: Item, parent: int, name: str) -> None:
    mode = stat.S_IMODE(item.mode)
    try:
        os.chown(name, item.owner, item.group, dir_fd=parent, follow_symlinks=False)
    except OSError:  # it becomes ours, and must not run with our rights for anyone
        mode &= ~(stat.S_ISUID | stat.S_ISGID)
    os.utime(name, ns=(item.modified_ns, item.modified_ns), dir_fd=parent, follow_symlinks=False)
    if not stat.S_ISLNK(item.mode):
        with opened(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, parent) as descriptor:
            os.fchmod(descriptor, mode)
