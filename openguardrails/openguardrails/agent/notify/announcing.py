"""Hand announcements to a process of their own. So a slow receiver delays nothing, and this one may end at once."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence

from openguardrails._util.json_text import dumps
from openguardrails._util.lock import Lock
from openguardrails._util.per_process import PerProcess
from openguardrails.agent.holds import Hold
from openguardrails.agent.notify.messages import message_for
from openguardrails.agent.trail import Trail

log = logging.getLogger("openguardrails")
_SHARED_SECONDS = 2  # holds that come close together share a courier


class _Couriers:
    def __init__(self) -> None:
        self._lock = Lock("the announcements")
        self._pipe: int | None = None

    def send(self, line: bytes) -> None:
        with self._lock:
            if not self._write(line):
                self._start()
                if not self._write(line):
                    raise OSError("the announcement is too large")

    def _write(self, line: bytes) -> bool:
        try:
            return self._pipe is not None and os.write(self._pipe, line) == len(line)
        except (BlockingIOError, BrokenPipeError):
            return False

    def _start(self) -> None:
        """The addresses go through a pipe, since anyone can read a process's arguments."""
        reading, writing = os.pipe()
        try:
            courier = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.courier"],  # -P: import nothing from the folder
                stdin=reading,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
                start_new_session=True,
            )
        except BaseException:
            os.close(writing)
            raise
        finally:
            os.close(reading)
        os.set_blocking(writing, False)
        self._pipe = writing
        timer = threading.Timer(_SHARED_SECONDS, self._dismiss, (courier, writing))
        timer.daemon = True
        timer.start()

    def _dismiss(self, courier: "subprocess.Popen[bytes]", pipe: int) -> None:
        with self._lock:
            self._pipe = None if self._pipe == pipe else self._pipe
            os.close(pipe)
        courier.wait()


_couriers = PerProcess("the couriers", _Couriers)


def announce(
    hold: Hold, addresses: Sequence[str], trail: Trail | None, tenant: str, note: Callable[..., None]
) -> None:
    """Returns at once, and never raises. The courier writes what became of it to the trail."""
    note("notify", "announced", hold_id=hold.id, receivers=len(addresses))
    errand = {
        "message": message_for(hold, tenant),
        "addresses": addresses,
        "trail": trail and trail.to_json(),
    }
    try:
        _couriers.get().send(dumps(errand) + b"\n")
    except Exception as error:
        log.error("OpenGuardrails could not announce the hold %s: %r", hold.id, error)
