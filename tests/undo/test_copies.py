"""The store: its bounds, and what a crash, a full disk or another process does to it."""

import os
import signal
import subprocess
import sys
import time

import pytest

from openguardrails._util.file_lock import FileLock
from openguardrails.agent.undo import limits
from openguardrails.agent.undo.copies import Copies
from openguardrails.agent.undo.originals import look_at
from openguardrails.agent.undo.records import Cause, UndoError
from openguardrails.agent.undo.restoring import restore
from openguardrails.contract import environment
from support import drive_hermes
from support.projects import lay_out

CHILD = """
import os, resource, shutil, signal, sys
from openguardrails.agent.undo.copies import Copies
from openguardrails.agent.undo.originals import look_at
from openguardrails.agent.undo.records import Cause, UndoError
from openguardrails.agent.undo.restoring import restore
from openguardrails.contract import environment
copies = Copies(environment.copies(), lambda *_, **__: None)
def keep(*names, unlinked=False):
    return copies.keep(look_at({os.path.abspath(name): unlinked for name in names}), Cause("child"))
"""
# Sends itself `kill -9` just before its nth step on the disk.
KILLED = """
def work_until(step, work):
    if os.fork() == 0:
        steps = iter(range(step))
        def count(event, _):
            if event in ("open", "os.link", "os.rename", "os.mkdir", "os.remove") and next(steps, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        work()
        os._exit(0)
    return os.waitstatus_to_exitcode(os.wait()[1])
"""


def child(code, *before):
    done = subprocess.run([*before, sys.executable, "-c", CHILD + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.fixture
def copies():
    return Copies(environment.copies(), lambda *_, **__: None)


@pytest.fixture
def keep(copies, workspace):
    def keep(name, text="text"):
        lay_out(workspace, {name: text})
        return copies.keep(look_at({str(workspace / name): False}), Cause(name))

    return keep


def later(monkeypatch, seconds):
    now = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: now)


def test_the_store_is_private(keep, copies):
    copies.folder.mkdir(0o755, parents=True)
    keep("a")
    assert {path.stat().st_mode & 0o077 for path in [copies.folder, *copies.folder.rglob("*")]} == {0}


@pytest.mark.parametrize("bound, value", [("STORE_COPIES", 5), ("STORE_BYTES", 21 * limits.BLOCK_BYTES)])
def test_rewriting_one_file_pushes_out_only_its_own_middle_versions(keep, copies, monkeypatch, bound, value):
    monkeypatch.setattr(limits, bound, value)
    folder = keep("thesis/one.tex")
    later(monkeypatch, 2 * limits.PROMISED_SECONDS)
    edits = [keep("edited", f"version {number}") for number in range(200)]
    assert copies.listed() == [folder, edits[0], *edits[-3:]]


def test_a_recent_copy_is_never_dropped_for_another_but_an_old_one_is(keep, copies, monkeypatch):
    monkeypatch.setattr(limits, "STORE_COPIES", 2)
    first, second = keep("a"), keep("b")
    with pytest.raises(UndoError, match="recent ones"):
        keep("c")
    assert copies.listed() == [first, second] and len(os.listdir(copies.folder)) == 2
    later(monkeypatch, limits.PROMISED_SECONDS + 1)
    third = keep("c")
    assert copies.listed() == [second, third]


def test_old_copies_go_but_a_newer_versions_are_left(keep, copies, monkeypatch):
    keep("a")
    (newer := copies.folder / "v2-1-abc-1-abc").mkdir()
    later(monkeypatch, limits.KEPT_SECONDS + 1)
    assert copies.listed() == [] and list(copies.folder.iterdir()) == [newer]


@pytest.mark.parametrize(
    "limit, message", [("COPY_BYTES", "MB"), ("COPY_FILES", "files"), ("COPY_SECONDS", "seconds")]
)
def test_one_copy_is_bounded(keep, copies, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, -1)
    with pytest.raises(UndoError, match=message):
        keep("a")
    assert copies.listed() == []


def test_a_pipe_is_neither_read_nor_waited_for(workspace):
    os.mkfifo(workspace / "pipe")
    assert look_at({str(workspace / "pipe"): False}) == []


def test_a_stuck_process_is_not_waited_for_for_ever(keep, copies, monkeypatch):
    keep("a")
    monkeypatch.setattr(limits, "WAIT_SECONDS", 0.01)
    with FileLock(copies.folder, 0), pytest.raises(UndoError, match="another process"):
        keep("b")


def test_several_processes_keep_copies_at_once(copies, workspace):
    names = [f"{worker}-{number}" for worker in range(4) for number in range(25)]
    lay_out(workspace, {name: name for name in names})
    child("""
for worker in range(4):
    if os.fork() == 0:
        for number in range(25):
            keep(f"{worker}-{number}")
        os._exit(0)
assert [os.wait()[1] for _ in range(4)] == [0] * 4
""")
    assert sorted(path.read_text() for path in copies.folder.glob("*/*/0")) == sorted(names)
    assert len(copies.listed()) == len(os.listdir(copies.folder)) == len(names)


@pytest.mark.parametrize("unlinked", [False, True])
def test_a_kill_at_any_step_of_keeping_harms_nothing(keep, copies, workspace, large, unlinked):
    earlier, before = keep("earlier"), large.read_bytes()
    (workspace / "earlier").unlink()
    statuses = child(f"""{KILLED}
for step in range(40):
    print(work_until(step, lambda: keep("large.txt", unlinked={unlinked})))
""")
    assert set(statuses) == {str(-signal.SIGKILL), "0"} and statuses[-1] == "0"
    assert large.read_bytes() == before and not list(copies.folder.glob("draft-*"))
    for copy in copies.listed()[1:]:
        large.unlink()
        restore(copies, copy.id)
        assert large.read_bytes() == before
    restore(copies, earlier.id)
    assert (workspace / "earlier").read_text() == "text"


def test_a_kill_at_any_step_of_restoring_loses_neither_version(keep):
    older = keep("a", "older")
    seen = child(f"""{KILLED}
for step in range(80):
    open("a", "w").write(f"newer {{step}}")
    status = work_until(step, lambda: restore(copies, "{older.id}"))
    kept = [path.read_text() for path in copies.folder.glob("v*/*/0")]
    now = open("a").read()
    assert "older" in kept and (now == f"newer {{step}}" or (now == "older" and f"newer {{step}}" in kept))
    print(status)
""")
    assert set(seen) == {str(-signal.SIGKILL), "0"}


def test_a_write_that_fails_midway_harms_nothing(keep, copies, large):
    earlier, before = keep("earlier"), large.read_bytes()
    said = child("""
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
try:
    keep("large.txt")
except UndoError as error:
    print(error)
""")
    assert said == ["file too large"] and large.read_bytes() == before
    assert copies.listed() == [earlier] and len(os.listdir(copies.folder)) == 1


@pytest.mark.skipif(not drive_hermes.available(), reason="needs mount namespaces")
def test_a_small_disk_of_its_own_takes_real_copies_until_it_is_full(copies, large):
    copies.folder.mkdir(parents=True)
    before = large.read_bytes()
    mount = f'mount -t tmpfs -o size=1m none "{copies.folder}" && exec "$@"'
    said = child(
        """
from openguardrails.agent.undo import limits
first = keep("large.txt", unlinked=True)
for limits.FREE_SPACE_SHARE in (0.5, 1000):  # the second lets the disk really fill
    try:
        while True:
            keep("large.txt", unlinked=True)
    except UndoError as error:
        print(error)
assert len(os.listdir(copies.folder)) == len(copies.listed())
os.remove("large.txt")
restore(copies, first.id)
""",
        *("unshare", "--mount", "--map-root-user", "sh", "-c", mount, "sh"),
    )
    assert said == ["the disk is too full", "no space left on device"]
    assert large.read_bytes() == before
