"""Let a command delete a whole folder, such as a clone, whose settings files are mounted read-only.

A program deletes from the bottom up. Each protected file is said to be deleted, and stays. Only when
the folder itself is deleted, with nothing else left in it, do we remove it from outside the sandbox.
"""

import errno
import os
import shutil

from openguardrails._util.globs import within
from openguardrails_sandbox.srt.git_files import opened
from openguardrails_sandbox.srt.masks import Masks
from openguardrails_sandbox.srt.seccomp import DONE


class Removals:
    def __init__(self) -> None:
        self.unfinished: dict[str, None] = {}
        """What is said to be deleted, and is still there."""

    def delete(self, path: str, masks: Masks) -> int:
        """The answer to deleting a path of which `masks.goes_with_its_folder` is true."""
        if not os.path.lexists(path) or path in self.unfinished:
            return errno.ENOENT
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        if is_folder and any(f"{path}/{name}" not in self.unfinished for name in os.listdir(path)):
            return errno.ENOTEMPTY
        self.unfinished[path] = None
        if is_folder and (whole := path.removesuffix("/.git")) in masks.removable:
            with opened(os.path.dirname(whole), os.path.dirname(path)) as folder:
                shutil.rmtree(os.path.basename(path), dir_fd=folder)
            self.unfinished = {other: None for other in self.unfinished if not within(other, path)}
        return DONE
