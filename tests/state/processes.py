"""Real peers and forked children."""

import os
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager

HANG_SECONDS = 20


def in_child(check):
    """Whether `check` comes out true in a forked child. One that hangs is ended."""
    child = os.fork()
    if child == 0:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(HANG_SECONDS)
        try:
            os._exit(0 if check() else 1)
        except BaseException:
            traceback.print_exc()
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def held_by_a_thread(lock):
    is_held, is_done = threading.Event(), threading.Event()

    def hold():
        with lock:
            is_held.set()
            is_done.wait(2 * HANG_SECONDS)

    thread = threading.Thread(target=hold)
    thread.start()
    is_held.wait()
    try:
        yield
    finally:
        is_done.set()
        thread.join()


@contextmanager
def suspended(code, *arguments):
    """A process that has stopped where its code calls `stop()`. It goes on at the end."""
    start = "import os, signal, sys\ndef stop(*_): os.kill(os.getpid(), signal.SIGSTOP)\n"
    peer = subprocess.Popen([sys.executable, "-c", start + code, *map(str, arguments)])
    assert os.WIFSTOPPED(os.waitpid(peer.pid, os.WUNTRACED)[1])
    try:
        yield peer
    finally:
        peer.send_signal(signal.SIGCONT)
        peer.wait(HANG_SECONDS)


def output_of(code, *arguments):
    argv = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(argv, text=True, timeout=3 * HANG_SECONDS).strip()
