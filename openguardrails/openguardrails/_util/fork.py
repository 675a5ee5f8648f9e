"""Keep a fork from catching another thread in the middle of an import.

Heavy libraries are imported on first use. Python leaves such a module locked in the child, which would then wait
for it for ever, and it has no public way to see imports that are under way.
"""

import threading
import time
from importlib import _bootstrap

from openguardrails._util.deadline import Deadline

_deadline = Deadline(5)


def wait_for_imports() -> None:
    give_up = time.monotonic() + _deadline.allowance()
    while (is_importing := _is_another_thread_importing()) and time.monotonic() < give_up:
        time.sleep(0.001)
    _deadline.was_missed = is_importing


def _is_another_thread_importing() -> bool:
    locks = (reference() for reference in list(vars(_bootstrap)["_module_locks"].values()))
    return any(lock and lock.owner != threading.get_ident() for lock in locks)
