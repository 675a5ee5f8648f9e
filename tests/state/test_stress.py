"""Faults of the machine, and many writers at once. Nothing may be lost or allowed in silence."""

import gc
import os
import signal
import sqlite3
import subprocess
import sys
import time
import tracemalloc

import pytest

from openguardrails import Guard
from openguardrails.audit import read_records, verify
from openguardrails.contract import environment, limits
from support import drive_hermes
from support.holds import add_hold

LS = ("terminal", {"command": "ls"})
PAGE = ("web_extract", {"urls": ["https://x.test"]}, "Some text.")


def python(code, *prefix):
    argv = [*prefix, sys.executable, "-c", f"from openguardrails import *\nLS, PAGE = {LS}, {PAGE}\n{code}"]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)


def test_four_processes_of_eight_threads_lose_no_block_grant_label_or_record():
    guard = Guard()
    for number in range(25):
        guard.holds.release(add_hold(guard.holds, f"{number:010}", "x").id)
    work = """
from concurrent.futures import ThreadPoolExecutor
guard = Guard()
def work(n):
    session = guard.session("shared")
    session.exec(["git reset --hard", "rm -rf /", "ls"][n // 25 % 3], guard_id=f"g{n % 25}")
    session.tool_result(*PAGE)
    return guard.holds.redeem(f"{n % 25:010}")
print(sum(ThreadPoolExecutor(8).map(work, range(100))))
"""
    workers = [python(work) for _ in range(4)]
    assert sum(int(worker.communicate()[0]) for worker in workers) == 25
    assert verify(environment.audit_log()) == (25 * 3 + 800, [], [])
    session = guard.session("shared")
    assert session.labels.stored == 400
    assert {session.exec("ls", guard_id=f"g{n}").decision for n in range(25)} == {"block"}


def test_a_killed_writer_loses_nothing_that_it_had_stored():
    acknowledged = 0
    for delay in (0.011, 0.023, 0.037):
        writer = python("s = Guard().session('s')\nwhile True:\n s.tool_result(*PAGE); print(flush=True)")
        writer.stdout.readline()
        time.sleep(delay)
        writer.send_signal(signal.SIGKILL)
        acknowledged += 1 + len(writer.stdout.read())
        writer.wait()
    session = Guard().session("s")
    assert session.tool_call(*LS).decision == "allow"
    check = verify(environment.audit_log())
    assert check.problems == [] and min(check.records, session.labels.stored) >= acknowledged


@pytest.mark.skipif(not drive_hermes.available(), reason="needs mount namespaces")
@pytest.mark.parametrize(
    "fault",
    ["head -c 2000000 /dev/zero > $OGR_HOME/fill", "mount --bind -o ro $OGR_HOME $OGR_HOME"],
    ids=["full disk", "read-only home"],
)
def test_a_disk_that_cannot_be_written_allows_nothing_in_silence(workspace, monkeypatch, fault):
    monkeypatch.setenv("OGR_HOME", str(workspace))
    code = f"""
import subprocess
from openguardrails.audit import verify
from openguardrails.contract.environment import audit_log
subprocess.run("mount -t tmpfs -o size=1m tmpfs $OGR_HOME", shell=True, check=True)
earlier = "import openguardrails as o; o.Guard().session('s').user_input('hi')"
subprocess.run([{sys.executable!r}, "-c", earlier], check=True)
subprocess.run({fault!r}, shell=True)
session = Guard().session("s")
verdicts = [session.tool_call(*LS) for _ in range(20)]
check = verify(audit_log())
allowed = sum(not verdict.stops for verdict in verdicts)
print(verdicts[-1].stops, "can't be" in verdicts[-1].explain(), check.problems, check.records > allowed)
"""
    assert python(code, *drive_hermes._unshare()).communicate()[0].strip() == "True True [] True"


def test_a_corrupt_database_blocks_with_its_name_and_is_left_alone(home):
    database = home / ".openguardrails" / "state.db"
    database.parent.mkdir()
    database.write_bytes(b"not a database" * 100)
    session = Guard().session("s")
    verdict = session.tool_call(*LS)
    assert verdict.decision == "block" and str(database) in verdict.explain()
    assert database.read_bytes() == b"not a database" * 100
    database.unlink()
    assert session.tool_call(*LS).decision == "allow"


def test_a_locked_database_withholds_a_result_that_it_could_not_label(session, home, monkeypatch):
    monkeypatch.setattr(limits, "STORE_WAIT_SECONDS", 0.05)
    session.user_input("hi")
    other = sqlite3.connect(home / ".openguardrails" / "state.db", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    verdict = session.tool_result(*PAGE)
    assert verdict.decision == "block" and "locked" in verdict.explain()
    other.close()
    assert session.tool_result(*PAGE).decision == "allow"


def test_a_forked_child_keeps_the_chain(session):
    session.tool_call(*LS)
    child = os.fork()
    for _ in range(100):
        session.tool_call(*LS)
    os._exit(0) if child == 0 else os.waitpid(child, 0)
    assert verify(environment.audit_log()) == (201, [], [])


def test_memory_and_disk_stay_bounded(home, monkeypatch):
    monkeypatch.setattr(limits, "STORE_BYTES", limits.MB)
    monkeypatch.setattr(limits, "SESSIONS_IN_MEMORY", 8)
    guard, sizes = Guard(), []
    tracemalloc.start()
    for number in range(600):
        session = guard.session(str(number // 10))
        session.tool_result(*PAGE[:2], " ".join(f"w{number}x{n}" for n in range(800)))
        session.tool_call("terminal", {"command": f"ls {number}"})
        if number in (200, 599):
            gc.collect()  # also empties Python's stock of freed tuples, which counts as memory in use
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 100 * limits.KB
    assert (home / ".openguardrails" / "state.db").stat().st_size < 2.5 * limits.MB
    assert sum(1 for _ in read_records(environment.audit_log())) == 1200


def test_a_result_past_the_limit_is_withheld(session, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_CHARS", 100)
    assert session.tool_result("web_search", {}, "x" * 101).rules == ["over-limit"]
