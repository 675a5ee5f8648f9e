"""Answers one sandbox's execs and writes from outside it, and keeps what its command should be told."""

import errno
import logging
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from openguardrails.effects.hosts import catalog
from openguardrails_sandbox.srt.masks import Masks
from openguardrails_sandbox.srt.seccomp import Request
from openguardrails_sandbox.srt.sidecar import Denial
from openguardrails_sandbox.srt.watch import Watch, describe

log = logging.getLogger("openguardrails")
_UNREMARKABLE = re.compile(r"/(?:dev|proc)/|/tmp/hsperfdata_|.*/__pycache__(?:/|$)")
_RECORDED, _TOLD = 50, 5


class Supervisor:
    def __init__(self, masks: Masks, watch: Watch | None, stop: Callable[[], None]) -> None:
        self.refusal = ""
        self._masks, self._watch, self._stop = masks, watch, stop
        self._launching = True
        self._denials: list[Denial] = []
        self._recorded = 0

    def decide(self, request: Request) -> int:
        """An errno for the call, or 0 to let it go ahead."""
        if self.refusal:
            return errno.EPERM
        return self._exec(request) if request.action == "exec" else self._write(request)

    def note(self, denials: Iterable[Denial]) -> None:
        for denial in denials:
            if len(self._denials) < _RECORDED and denial not in self._denials:
                self._denials.append(denial)

    def record(self) -> None:
        """Put the new denials in the audit trail."""
        fresh, self._recorded = self._denials[self._recorded :], len(self._denials)
        for denial in fresh:
            try:
                if self._watch:
                    self._watch.denied(denial)
            except Exception:
                log.exception("OpenGuardrails could not record that %s", describe(denial))

    def message(self) -> str:
        """What the agent reads after the command's own output."""
        hosts = [denial for denial in self._denials if denial.port]
        paths = [denial for denial in self._denials if not denial.port]
        lines = [f"OpenGuardrails: {describe(denial)}." for denial in (*hosts[:_TOLD], *paths[:_TOLD])]
        if hosts:
            lines.append("Use an allowed host, or tell the user which host the task needs.")
        settings = [denial for denial in paths if "/.git/config" in denial.target]
        if settings:
            lines.append(
                "Git's settings were not saved. Name the remote and branch each time, or ask the user."
            )
        if len(paths) > len(settings):
            lines.append(
                f"Write to unprotected files in {' or '.join([*self._masks.writable[:-1], '$TMPDIR'])}."
            )
        if self.refusal:
            lines.append(f"The command was stopped part-way. {self.refusal}")
        return "".join(f"\n{line}" for line in lines) + "\n" if lines else ""

    def take_message(self) -> str:
        """The message so far. The next one holds only what is denied from now on."""
        message, self._denials, self._recorded = self.message(), [], 0
        return message

    def _exec(self, request: Request) -> int:
        if self._watch is None:
            return 0
        try:
            execution = request.execution()
            if execution is None:
                return 0
            launching, self._launching = self._launching, False
            self.refusal = "" if launching else self._watch.refusal(execution)  # the caller judged the first
        except Exception as error:
            if request.is_waiting():
                self.refusal = f"Blocked by OpenGuardrails, which could not judge a program: {error}"
            else:
                return errno.EPERM
        if self.refusal:
            self._stop()
        return errno.EPERM if self.refusal else 0

    def _write(self, request: Request) -> int:
        with suppress(OSError):  # the mounts decide, whatever we can see
            for named in request.paths():
                if path := self._denied_path(os.path.normpath(named), request.action):
                    self.note([Denial(catalog.without_draft(path) or "/")])
                    if self._masks.forbids(path):  # no mount covers a path that was absent at the start
                        return errno.EROFS
        return 0

    def _denied_path(self, path: str, action: str) -> str:
        """Where a write that isn't allowed would land, or an empty string."""
        masks = self._masks
        if _UNREMARKABLE.match(path):
            return ""
        if action == "open" and os.path.islink(path) and masks.opens(target := os.path.realpath(path)):
            path = target
        folder, name = os.path.split(path)
        if masks.allows(path) and not name.startswith("."):  # nearly every write ends here
            return ""
        path = os.path.join(os.path.realpath(folder), name)
        pointless = {"create": True, "delete": False}.get(action) == os.path.lexists(path)
        return "" if pointless or masks.allows(path) else path
