"""A stand-in with the shape of Hermes 0.21's kernel: one Python that runs call after call."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

STUBS = """
import os, socket
_sock = None
def _connect():
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(os.environ["HERMES_RPC_SOCKET"])
    return connection
def greeting():
    global _sock
    with _connect() as connection:
        _sock = None
        return connection.recv(100).decode()
"""
RUNNER = """
import contextlib, io, json, sys
names = {}
for line in sys.stdin:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            exec(json.loads(line), names)
        except Exception as error:
            print(repr(error))
    print(json.dumps({"output": output.getvalue()}), flush=True)
"""


class SessionKernel:
    proc = None

    def alive(self):
        return self.proc is not None and self.proc.poll() is None

    def dead(self):
        return self.proc is not None and not self.alive()


def _resolve_owner(task_id):
    return "default"


def _greet(server):
    """Hangs up each time, as Hermes does on a kernel that has been idle."""
    while True:
        with server.accept()[0] as connection:
            connection.sendall(b"hello")


def _spawn(kernel):
    folder = Path(tempfile.mkdtemp())
    (folder / "hermes_tools.py").write_text(STUBS)
    (folder / "runner.py").write_text(RUNNER)
    server = socket.create_server(str(folder / "rpc"), family=socket.AF_UNIX)
    threading.Thread(target=_greet, args=[server], daemon=True).start()
    env = os.environ | {"HERMES_RPC_SOCKET": str(folder / "rpc"), "HERMES_KERNEL_SPILL_DIR": str(folder)}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    argv = [sys.executable, str(folder / "runner.py")]
    kernel.proc = subprocess.Popen(argv, cwd=os.getcwd(), env=env, pass_fds=(), **pipes)


def _run_cell(kernel, code):
    if kernel.proc is None:
        _spawn(kernel)
    kernel.proc.stdin.write(json.dumps(code).encode() + b"\n")
    kernel.proc.stdin.flush()
    return kernel.proc.stdout.readline().decode() or json.dumps(
        {"output": kernel.proc.stderr.read().decode()}
    )


_kernel = SessionKernel()


def execute_code(code):
    global _kernel
    if _kernel.dead():
        _kernel = SessionKernel()
    return _run_cell(_kernel, code)
