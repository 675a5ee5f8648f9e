"""The judging process. It answers the frames on a socket until the HTTP process closes it."""

import logging
import os
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import unquote_to_bytes

from openguardrails._util.json_text import dumps
from openguardrails._util.lock import Lock
from openguardrails.agent import telemetry
from openguardrails.contract import limits
from openguardrails.contract.errors import LimitError, OGRError
from openguardrails.server import holds, replies, wire
from openguardrails.server.frames import Ask, Frame, Unpacker
from openguardrails.server.last_good import WorkerGuard
from openguardrails.server.settings import Settings, TenantSettings, workspace_folder
from openguardrails.server.steps import Judge
from openguardrails.state import Moment

log = logging.getLogger("openguardrails")

_SPARE_THREADS = 32
_PATIENCE_SECONDS = 0.02
_BRISK = 8  # frames in that time; a slower thread is waiting for something
_SENT_TOGETHER = 8  # waking the HTTP process for each answer costs much of a judgement's time


class Tenant:
    """It has its own guard, namespace in the store and audit trail."""

    def __init__(self, name: str, settings: TenantSettings) -> None:
        self._name, self._settings = name, settings
        self._judge: Judge | None = None
        self._opening = Lock("a tenant's guard")

    def judge(self) -> Judge:
        """Raises while the policy is broken and the store has no last good one."""
        with self._opening:
            if self._judge is None:
                self._judge = Judge(WorkerGuard(self._name, self._settings.policy), self._settings.workspace)
            return self._judge


class Judging:
    def __init__(self, settings: Settings, line: socket.socket) -> None:
        self._tenants = [Tenant(*item) for item in settings.tenants.items()]
        self._seconds = settings.deadline_seconds
        self._line, self._sending = line, Lock("the line to the HTTP process")
        self._answers: deque[Frame] = deque()
        self._version = version("openguardrails")
        self._usual_thread = ThreadPoolExecutor(1, "ogr-judge")
        self._spare_threads = ThreadPoolExecutor(_SPARE_THREADS, "ogr-spare-judge")
        self._usual_work = self._usual_thread.submit(self._drain, deque())

    def serve(self) -> None:
        """Threads that compete for the interpreter lock cost more than most judgements do.

        So what has arrived goes to one thread. If that makes slow progress, the rest get a thread each.
        Taking a pool's threads in turn would cost a tenth more, so it is the same thread whenever that is free.
        """
        unpacker = Unpacker()
        with self._line, suppress(ConnectionError):
            while data := self._line.recv(256 * limits.KB):
                if frames := deque(unpacker.feed(data)):
                    self._hand_out(frames)
        for threads in (self._usual_thread, self._spare_threads):
            threads.shutdown(wait=False, cancel_futures=True)

    def _hand_out(self, frames: deque[Frame]) -> None:
        left = len(frames)
        if self._usual_work.done():
            draining = self._usual_work = self._usual_thread.submit(self._drain, frames)
        else:
            draining = self._spare_threads.submit(self._drain, frames)
        while not wait([draining], _PATIENCE_SECONDS).done and left - len(frames) >= _BRISK:
            left = len(frames)
        for frame in _taken(frames):
            self._spare_threads.submit(self._drain, deque([frame]))
        self._send()  # so that no answer waits behind a slow frame

    def _drain(self, frames: deque[Frame]) -> None:
        for frame in _taken(frames):
            if frame.code == Ask.EVALUATE and time.monotonic() > frame.start + self._seconds:
                continue  # it has been refused already
            status, reply = self._answer(frame)
            self._answers.append(Frame(frame.number, status, body=dumps(reply)))
            if len(self._answers) >= _SENT_TOGETHER:
                self._send()
        self._send()

    def _send(self) -> None:
        with self._sending, suppress(OSError):  # nobody is left to answer
            if data := b"".join(map(Frame.pack, _taken(self._answers))):
                self._line.sendall(data)

    def _answer(self, frame: Frame) -> tuple[int, dict[str, Any]]:
        if frame.code == Ask.HEALTH:
            return self._health()
        tenant = self._tenants[frame.tenant]
        if frame.code == Ask.HEARTBEAT:
            return _heartbeat(tenant, frame.body)
        if frame.code not in (Ask.EVALUATE, Ask.REFUSE):
            return _holds(tenant, frame)
        try:
            verdict = self._decide(tenant.judge(), frame)
        except wire.Invalid as error:
            return 400, {"error": "invalid_event", "details": error.details}
        except Exception as error:
            verdict = replies.bare_block(error)
        verdict["latency_ms"] = round((time.monotonic() - frame.start) * 1000, 3)
        return 200, verdict

    def _decide(self, judge: Judge, frame: Frame) -> dict[str, Any]:
        if frame.code == Ask.REFUSE:
            event_id, _, why = frame.body.decode().partition(" ")
            return judge.fault(OGRError(why), event_id)
        step = None
        try:
            step = wire.parse(wire.Step, frame.body)
            with Moment():
                return judge.step(step, frame.start + self._seconds, _workspace(frame.about))
        except wire.Invalid:
            raise
        except Exception as error:
            return judge.fault(error, step=step)

    def _health(self) -> tuple[int, dict[str, Any]]:
        try:
            guards = [tenant.judge().guard for tenant in self._tenants]
            guards[0].store.get("health")
            _ = guards[0].policy  # which raises while the machine's is broken
        except Exception as error:
            log.error("OpenGuardrails is blocking steps that it can't judge: %s", error)
            return 503, {"status": "error"}
        return 200, {"status": "ok", "version": self._version}


def _taken(frames: deque[Frame]) -> Iterator[Frame]:
    """Take each in turn. Another thread may be taking them too."""
    with suppress(IndexError):
        while True:
            yield frames.popleft()


def _workspace(header: str) -> str | None:
    """The header's bytes are UTF-8, and may be percent-encoded."""
    try:
        return workspace_folder(unquote_to_bytes(header.encode("latin-1")).decode()) if header else None
    except ValueError:
        raise OGRError('the header OGR-Workspace must be an absolute path, such as "/workspace"') from None


def _holds(tenant: Tenant, frame: Frame) -> tuple[int, dict[str, Any]]:
    try:
        return holds.answer(tenant.judge().guard.holds, frame)
    except (wire.Invalid, LimitError) as error:
        return 400, {"error": "invalid_body", "details": [{"message": str(error)}]}
    except Exception as error:
        return 503, {"error": "unavailable", "message": str(error)}


def _heartbeat(tenant: Tenant, body: bytes) -> tuple[int, dict[str, Any]]:
    try:
        beat = wire.parse(wire.Heartbeat, body).model_dump(exclude_unset=True)
    except (OGRError, ValueError) as error:
        return 400, {"error": "invalid_body", "details": [{"message": str(error)}]}
    try:
        tenant.judge().guard.note("heartbeat", "alive", **beat)
    except OGRError:
        return 200, {"ok": False}
    return 200, {"ok": True}


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # the HTTP process first finishes its requests
        signal.signal(number, signal.SIG_IGN)
    logging.basicConfig(format="%(levelname)s: %(message)s")
    line = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a detector's own child must not read the line
    Judging(Settings.inherited(), line).serve()
    telemetry.shutdown()
    sys.stdout.flush()
    os._exit(0)  # without waiting for a judgement that hangs


if __name__ == "__main__":
    main()
