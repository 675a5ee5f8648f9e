import os
import time

import pytest

from openguardrails._util.file_lock import FileLock
from openguardrails._util.lock import Lock
from openguardrails._util.recent import Recent
from state.processes import held_by_a_thread, in_child, output_of


def enters(lock):
    with lock:
        return True


def test_a_wait_ends_with_the_name_of_what_is_locked():
    lock = Lock("the ledger", LookupError, seconds=0.05)
    with (
        held_by_a_thread(lock),
        pytest.raises(LookupError, match="another thread has kept the ledger locked"),
    ):
        enters(lock)
    assert enters(lock)


def test_a_child_finds_a_lock_free_that_a_thread_held():
    lock, cache = Lock("x"), Recent(2)
    with held_by_a_thread(lock), held_by_a_thread(cache._lock):
        assert in_child(lambda: enters(lock) and cache.put("key", 1) is None)


def test_the_thread_that_forks_keeps_its_lock():
    lock = Lock("x")
    with lock:
        assert in_child(lambda: lock.__exit__() is None and enters(lock))


def test_only_the_first_wait_for_a_stuck_file_is_long(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.__setitem__(0, clock[0] + seconds))
    lock = FileLock(tmp_path, 2)

    def waited():
        clock[0] = 0
        with FileLock(tmp_path, 2), pytest.raises(TimeoutError, match="suspended"):
            enters(lock)
        return round(clock[0])

    assert [waited(), waited(), waited()] == [2, 0, 0]
    assert enters(lock)
    assert waited() == 2


def test_a_child_does_not_keep_the_file_lock_of_a_dead_parent(tmp_path):
    code = """
import os, pathlib, sys
from openguardrails._util.file_lock import FileLock
with FileLock(pathlib.Path(sys.argv[1]), 1):
    if os.fork():
        os._exit(0)
    with FileLock(pathlib.Path(sys.argv[1]), 10):
        print("free", flush=True)
    os._exit(0)
"""
    assert output_of(code, tmp_path) == "free"


def test_a_file_lock_follows_a_replaced_file(tmp_path):
    path = tmp_path / "head"
    lock = FileLock(path, 0.01, os.O_RDWR | os.O_CREAT)
    assert enters(lock)
    path.unlink()
    with lock, pytest.raises(TimeoutError):
        enters(FileLock(path, 0.01))
