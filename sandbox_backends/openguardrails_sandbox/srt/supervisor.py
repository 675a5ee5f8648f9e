"""Answers one sandbox's execs, writes and connections from outside it, and keeps what its command should be told."""

import errno
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress

from openguardrails_sandbox.srt import advice, ports
from openguardrails_sandbox.srt.denials import Denial
from openguardrails_sandbox.srt.masks import Masks
from openguardrails_sandbox.srt.seccomp import Request
from openguardrails_sandbox.srt.shared import Shared
from openguardrails_sandbox.srt.watch import Watch
from openguardrails_sandbox.srt.writes import Writes

log = logging.getLogger("openguardrails")
_RECORDED, _TOLD = 50, 5


class Supervisor:
    def __init__(
        self,
        id: str,
        masks: Masks,
        watch: Watch | None,
        shared: Shared,
        stop: Callable[[], None],
    ) -> None:
        self.refusal = ""
        self.missed_ports: set[int] = set()  # on localhost, where nothing listened
        localhost = shared.localhost
        self._id, self._masks, self._watch, self._localhost, self._stop = id, masks, watch, localhost, stop
        self._writes = localhost and Writes(
            masks, localhost.namespace, shared.made, lambda denial: self.note([denial])
        )
        self._launching = True
        self._denials: list[Denial] = []
        self._recorded = 0

    def decide(self, request: Request) -> int:
        """As `Request.answer` takes it."""
        if self.refusal:
            return errno.EPERM
        if request.action == "exec":
            return self._exec(request)
        if request.action == "connect":
            with suppress(OSError):  # the sandbox's network decides, whatever we can see
                self._connect(request)
            return 0
        return self._writes.decide(request) if self._writes else 0

    def note(self, denials: Iterable[Denial]) -> None:
        for denial in denials:
            if len(self._denials) < _RECORDED and denial not in self._denials:
                self._denials.append(denial)

    def finish(self) -> None:
        if self._writes:
            self._writes.finish()

    def record(self) -> None:
        """Put the new denials in the audit trail."""
        fresh, self._recorded = self._denials[self._recorded :], len(self._denials)
        for denial in fresh:
            try:
                if self._watch:
                    self._watch.denied(denial)
            except Exception:
                log.exception("OpenGuardrails could not record that %s", denial)

    def message(self) -> str:
        """What the agent reads after the command's own output."""
        hosts = [denial for denial in self._denials if denial.port][:_TOLD]
        paths = [denial for denial in self._denials if not denial.port][:_TOLD]
        lines = [f"OpenGuardrails: {denial}." for denial in (*hosts, *paths)]
        lines += map(self._watch.answer_about, hosts) if self._watch else ()
        lines += [advice.HOST] if hosts else []
        folders = [*self._masks.writable[:-1], *(["/tmp"] if self._masks.tmp else []), "$TMPDIR"]
        lines += (
            denial.instead or f"Write to unprotected files in {' or '.join(folders)}." for denial in paths
        )
        if self.refusal:
            lines.append(f"The command was stopped part-way. {self.refusal}")
        return "".join(f"\n{line}" for line in dict.fromkeys(lines) if line) + "\n" if lines else ""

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

    def _connect(self, request: Request) -> None:
        """A plain connection to a server of the user's waits while they are asked."""
        address, port = request.destination() or ("", 0)
        if not (address in ports.LOOPBACK and self._localhost):
            return
        if not self._localhost.is_closed(port):
            (self.missed_ports.discard if self._localhost.answers(port) else self.missed_ports.add)(port)
            return
        denial = Denial("localhost", port, "a server of the user's that is not on the allow list")
        if self._watch and port not in self._masks.boundary.guard_ports and self._watch.may_connect(denial):
            self._localhost.grant(self._id, port)
        else:
            self.note([denial])
