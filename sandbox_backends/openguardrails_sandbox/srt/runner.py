"""Run commands under srt without paying for its start: the next sandbox is made while nobody waits."""

import atexit
import fcntl
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from openguardrails._util.lock import Lock
from openguardrails.effects import disk
from openguardrails_sandbox.srt import installation, variables, worktrees
from openguardrails_sandbox.srt.boundary import Boundary
from openguardrails_sandbox.srt.cell import Cell, Command, Spawn, popen
from openguardrails_sandbox.srt.entries import make_folder_for_copies
from openguardrails_sandbox.srt.installation import START_SECONDS, SandboxError
from openguardrails_sandbox.srt.masks import Masks, Pins, look
from openguardrails_sandbox.srt.shared import Shared
from openguardrails_sandbox.srt.threads import in_thread
from openguardrails_sandbox.srt.tmp import Tmp

_LONGEST_TEMP = 40  # srt's sockets live there, and a socket's path is limited to about 100 bytes
_SPARES = 2  # so that srt plans one sandbox while the kernel builds another
_HEAD_START_SECONDS = 0.02  # a short command has the cores to itself
_PIPED = popen(
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    stderr=subprocess.STDOUT,
    encoding="utf-8",
    errors="replace",
    start_new_session=True,
)


class Runner:
    """Safe to share between threads. Each sandbox runs one command, and none is used twice."""

    def __init__(self, cwd: str) -> None:
        """Raises SandboxError if srt is missing. Programs in the project at `cwd` are trusted last."""
        self._installation = installation.locate(cwd)
        temp = os.path.realpath(tempfile.gettempdir())
        self._folder = Path(
            tempfile.mkdtemp(prefix="ogr-", dir=temp if len(temp) <= _LONGEST_TEMP else "/tmp")
        ).resolve()
        self.scratch = str(self._folder / "tmp")
        """TMPDIR inside every sandbox. It lasts as long as this runner."""
        for name in "tmp", "srt":
            (self._folder / name).mkdir()
        self._tmp = Tmp(self._folder / "slash-tmp")
        self._in_use = os.open(self._folder, os.O_RDONLY)
        # systemd's cleaner of old temp files leaves a locked folder alone.
        fcntl.flock(self._in_use, fcntl.LOCK_SH | fcntl.LOCK_NB)
        self._lock = Lock("the sandbox", SandboxError, 3 * START_SECONDS)
        self._shared: Shared | None = None
        self._spares: list[Future[tuple[Cell, Pins]]] = []
        self._cells: weakref.WeakSet[Cell] = weakref.WeakSet()
        self._stays_warm, self._closed = True, False
        atexit.register(self.close)

    def start(self, boundary: Boundary, command: Command, spawn: Spawn | None = None) -> Any:
        """Start a command, and return what `spawn` made. Raises SandboxError, with nothing run.

        With no `spawn` that is a text Popen with its input and its merged output piped, which is
        the only kind that can be made ahead of time.
        """
        make_folder_for_copies()
        # /tmp's folder too, which a command could otherwise swap for a link to what it wants mounted there.
        boundary = boundary.protecting(
            [*self._installation.paths, str(self._folder / "srt"), self._tmp.folder]
        )
        boundary = boundary.with_worktrees(worktrees.of(boundary))
        passed = [*boundary.block.pass_env, *command.keep]
        env = variables.inside(command.env, passed, self.scratch)
        command = command._replace(env=env, withheld=command.env.keys() - env.keys())
        needed = [
            *command.argv,
            *(path for value in env.values() if "/tmp/" in value for path in value.split(":")),
        ]

        def masks_now() -> Masks:
            return self._tmp.added_to(look(boundary, self.scratch), needed)

        cell, masks = (None, masks_now()) if spawn else self._take_spare(masks_now)
        disk.see_tmp_as(masks.tmp)
        # A stand-in on the disk is only removed once no sandbox is left, so none may wait.
        if not masks.can_wait:
            self._stays_warm = False
            self._drop_spares()
        try:
            cell = cell or self._cell(masks, spawn or _PIPED)
            cell.run(command)
        except BaseException as error:
            if cell:
                cell.discard()
            if isinstance(error, OSError):
                raise SandboxError(f"the sandbox did not start ({error})") from error
            raise
        with self._lock:
            while spawn is None and self._stays_warm and len(self._spares) < _SPARES:
                self._spares.append(in_thread(partial(self._make_spare, masks, cell)))
        return cell.process

    def report(self, process: Any) -> str:
        """What to tell the agent of the denials since the last report, for a process that goes on running."""
        return "".join(cell.report() for cell in list(self._cells) if cell.process is process)

    def close(self) -> None:
        """End every sandbox, and remove the scratch folder."""
        atexit.unregister(self.close)
        with self._lock:
            if self._closed:
                return
            self._closed = True
        os.close(self._in_use)
        futures.wait(self._drop_spares())
        for cell in list(self._cells):
            cell.stop()
        if self._shared:
            self._shared.close()
        disk.see_tmp_as(None)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _take_spare(self, masks_now: Callable[[], Masks]) -> tuple[Cell | None, Masks]:
        """The waiting sandbox, if a new one would be the same in every way."""
        with self._lock:
            spare = self._spares.pop(0) if self._spares else None
        if spare is None or spare.exception():
            return None, masks_now()
        cell, pins = spare.result()
        masks = masks_now()
        if pins.release() and cell.masks == masks and cell.alive:
            return cell, masks
        cell.discard()
        self._drop_spares()
        return None, masks

    def _drop_spares(self) -> list[Future[None]]:
        def drop(spare: Future[tuple[Cell, Pins]]) -> None:
            cell, pins = spare.result()
            pins.release()
            cell.discard()

        with self._lock:
            spares, self._spares = self._spares, []
        return [in_thread(partial(drop, spare)) for spare in spares]

    def _make_spare(self, masks: Masks, running: Cell) -> tuple[Cell, Pins]:
        running.wait(_HEAD_START_SECONDS)
        pins = Pins(masks)
        try:
            return self._cell(masks, _PIPED), pins
        except BaseException:
            pins.release()
            raise

    def _cell(self, masks: Masks, spawn: Spawn) -> Cell:
        with self._lock:
            if self._closed:
                raise SandboxError("the sandbox has been shut down")
            if self._shared and not self._shared.alive:
                self._shared.kill()
                self._shared = None
            self._shared = shared = self._shared or Shared(
                self._installation, self._folder, Path(self.scratch)
            )
        cell = Cell(shared, masks, spawn)
        self._cells.add(cell)
        return cell
