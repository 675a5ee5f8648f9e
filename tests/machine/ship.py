"""Runs inside private mounts and a private network: a guard writes, and two rsyslogs ship what it wrote."""

import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from openguardrails import Guard
from openguardrails.contract import limits
from support.drive_hermes import _set_up_network

root = Path(sys.argv[1])
_set_up_network(root, {})
subprocess.run(["mount", "--bind", root / "log", "/var/log"], check=True)
Path("/var/log/openguardrails").mkdir()


def start(name):
    process = stack.enter_context(subprocess.Popen(["rsyslogd", "-n", "-iNONE", "-f", root / f"{name}.conf"]))
    stack.callback(process.terminate)


def wait_until(is_done):
    give_up = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def lines_in(folder):
    return {
        line
        for file in Path("/var/log", folder).glob("*/*.jsonl*")
        for line in file.read_bytes().split(b"\n")[:-1]
    }


def has_arrived():
    return lines_in("agents") >= lines_in("openguardrails")


with ExitStack() as stack:
    start("sender")
    session = Guard().session("s")
    for command in ("deploy", "echo 'é\t😀 \x7f %msg% \n<1>forged'"):
        session.authorize("terminal", {"command": command})
    session.tool_call("note", {f"part{n}": "é" * 4000 for n in range(50)})
    start("central")  # only now, so the first records had to wait
    wait_until(has_arrived)
    limits.AUDIT_FILE_BYTES = 1
    session.tool_call("terminal", {"command": "ls"})  # which starts a new file
    wait_until(has_arrived)
