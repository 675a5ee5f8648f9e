"""Answers a sandbox's writes. The mounts decide, except for what git needs, which is done for it from outside."""

import errno
import os
import re
from collections.abc import Callable
from contextlib import suppress

from openguardrails._util.globs import within
from openguardrails.effects.hosts import catalog
from openguardrails_sandbox.srt import advice, git_files, worktrees
from openguardrails_sandbox.srt.boundary import outermost
from openguardrails_sandbox.srt.denials import Denial
from openguardrails_sandbox.srt.git_files import GitFile, Made
from openguardrails_sandbox.srt.masks import Masks
from openguardrails_sandbox.srt.namespace import Namespace
from openguardrails_sandbox.srt.removals import Removals
from openguardrails_sandbox.srt.seccomp import DONE, Request

_UNREMARKABLE = re.compile(r"/(?:dev|proc)/|/tmp/hsperfdata_|.*/__pycache__(?:/|$)")
_MAY_BE_PROTECTED = ".", "config", "commondir"  # how the name starts


class Writes:
    def __init__(
        self, masks: Masks, namespace: Namespace, made: Made, deny: Callable[[Denial], None]
    ) -> None:
        self._masks, self._namespace, self._deny = masks, namespace, deny
        self._made, self._removals = made, Removals()
        self._new_worktrees: list[str] = []

    def decide(self, request: Request) -> int:
        """An errno for the call, DONE if we have done its work, or 0 to let it go ahead."""
        with suppress(OSError):  # the mounts decide, whatever we can see
            paths = [self._landing(os.path.normpath(named), request.action) for named in request.paths()]
            file = git_files.git_file(paths[-1], self._masks) if request.action != "delete" else None
            if file and (answer := self._git_file(request, file, paths[0])):
                return answer
            for path in paths:
                if answer := self._path(request, path):
                    return answer
        return 0

    def finish(self) -> None:
        """Own up to the deletes that were reported as done, and never were."""
        for path in outermost(self._removals.unfinished):
            self._deny(Denial(path, why="it is still there", instead=advice.WHOLE_FOLDER))

    def _landing(self, path: str, action: str) -> str:
        """The path with its links followed, where they could matter."""
        masks = self._masks
        if _UNREMARKABLE.match(path):
            return path
        if (
            action == "open"
            and os.path.islink(masks.stored(path))
            and masks.opens(target := masks.real(path))
        ):
            path = target
        folder, name = os.path.split(path)
        if masks.allows(path) and not name.startswith(_MAY_BE_PROTECTED):  # nearly every write ends here
            return path
        return os.path.join(masks.real(folder), name)

    def _path(self, request: Request, path: str) -> int:
        masks, action = self._masks, request.action
        if masks.goes_with_its_folder(path):
            if action == "delete":
                return self._delete(path)
            if action == "rename" and masks.allows(path):
                self._deny(Denial(path, why="it holds protected settings", instead=advice.COPY_TO_MOVE))
        if _UNREMARKABLE.match(path) or masks.allows(path):
            return 0
        if {"create": True, "mkdir": True, "delete": False}.get(action) == os.path.lexists(
            masks.stored(path)
        ):
            return 0  # it would fail anyway
        if any(within(path, new) for new in self._new_worktrees) and (
            action == "delete" or self._git(request)
        ):
            return 0  # checking out the project's own settings files
        if action == "mkdir" and self._adds_worktree(request) and not masks.opens(path):
            return self._make_worktree(request, path)
        self._deny(Denial(catalog.without_draft(path) or "/", instead=advice.for_path(path, masks)))
        # No mount covers a path that was absent at the start.
        return errno.EROFS if masks.forbids(path) else 0

    def _git_file(self, request: Request, file: GitFile, source: str) -> int:
        masks = self._masks
        is_unmounted = masks.allows(file.path)
        if file.role == "settings" and source == f"{file.path}.lock":
            if not (is_unmounted or file.path in masks.settings_files):
                return 0
            if not (why := git_files.save(file, masks, self._made)):
                return DONE
            self._deny(Denial(file.path, why=why, instead=advice.GIT_SETTINGS))
        elif is_unmounted and not self._is_git_setting_up(request, file):
            self._deny(Denial(file.path, instead=advice.for_path(file.path, masks)))
        else:
            return 0
        return errno.EROFS

    def _is_git_setting_up(self, request: Request, file: GitFile) -> bool:
        if file.role != "hook":
            return "/.git/worktrees/" in file.path and self._adds_worktree(request)
        if request.action == "mkdir":
            return True
        name = f"/hooks/{os.path.basename(file.path)}"  # from a template of the user's own
        templates = (path for path in request.open_files() if path.endswith(name))
        return bool(self._git(request)) and any(not self._masks.opens(path) for path in templates)

    def _delete(self, path: str) -> int:
        answer = self._removals.delete(path, self._masks)
        if answer == DONE and path not in self._removals.unfinished:
            worktrees.forget(path, self._masks.boundary)
            self._masks = self._masks.without(path)
        return answer

    def _make_worktree(self, request: Request, path: str) -> int:
        masks = self._masks
        boundary = masks.boundary
        if not (
            worktrees.is_beside(path, boundary) and worktrees.may_be_named(path, boundary)
        ) or masks.names(path):
            self._deny(Denial(path, instead=worktrees.advice(boundary)))
            return 0
        worktrees.make(path, boundary)
        try:
            with request.mounts() as mounts:
                self._namespace.mount(path, mounts.fileno())
        except OSError as error:
            os.rmdir(path)
            worktrees.forget(path, boundary)
            self._deny(Denial(path, why=str(error), instead="Put the worktree inside the project."))
            return errno.EROFS
        self._masks = masks.with_worktree(path)
        self._new_worktrees.append(path)
        return DONE

    def _git(self, request: Request) -> list[str]:
        """The caller's arguments, if it is a git that no command could have written."""
        program, arguments = request.caller()
        return arguments if os.path.basename(program) == "git" and not self._masks.allows(program) else []

    def _adds_worktree(self, request: Request) -> bool:
        return "\0worktree\0add\0" in "\0".join(self._git(request))
