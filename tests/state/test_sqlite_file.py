"""The state database beside other processes, and when its files change under it."""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from openguardrails import Guard, StoreError
from openguardrails.contract import environment, limits
from openguardrails.state import open_store
from state.processes import output_of, suspended
from support.holds import add_hold

LS = ("terminal", {"command": "ls"})
FIRST, SECOND, THIRD = (letter * 10 for letter in "abc")
HELD = "from openguardrails import Guard; print(*(hold.id for hold in Guard().holds.waiting()))"
# The file as the first release makes and writes it. It takes no turns.
FIRST_RELEASE = """
import sqlite3, sys, time
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript('''PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, expires REAL, droppable INTEGER, value BLOB);
CREATE INDEX IF NOT EXISTS by_expiry ON entries (droppable, expires);
PRAGMA user_version = 1;''')
def write(key, value):
    db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)", (b"0::" + key, time.time() + 600, 0, value))
"""


@pytest.fixture
def database():
    environment.home().mkdir()
    return environment.home() / "state.db"


def replace_with_a_backup(database):
    with closing(sqlite3.connect(database)) as db:
        db.execute("VACUUM INTO ?", (f"{database}.backup",))
    shutil.move(f"{database}.backup", database)


def remove(*endings):
    return lambda database: [database.with_name(database.name + ending).unlink() for ending in endings]


@pytest.mark.parametrize("is_seen_first_by_another", [False, True])
@pytest.mark.parametrize(
    ("disturb", "kept"),
    [
        (lambda database: shutil.rmtree(database.parent), []),
        (remove(""), []),
        (replace_with_a_backup, [FIRST]),
    ],
    ids=["home removed", "database removed", "database replaced"],
)
def test_new_holds_reach_the_file_that_is_there(database, disturb, kept, is_seen_first_by_another):
    one, other = Guard().holds, Guard().holds
    add_hold(one, FIRST)
    assert other.waiting()
    disturb(database)
    if is_seen_first_by_another:
        assert output_of(HELD).split() == kept
    add_hold(one, SECOND)
    add_hold(other, THIRD)
    assert output_of(HELD).split() == [hold.id for hold in one.waiting()] == [*kept, SECOND, THIRD]


@pytest.mark.parametrize("endings", [["-wal"], ["-wal", "-shm"]])
def test_a_deleted_log_is_saved(database, endings):
    one, other = Guard().holds, Guard().holds
    add_hold(one, FIRST)
    assert other.waiting()
    remove(*endings)(database)
    add_hold(one, SECOND)
    add_hold(other, THIRD)
    assert output_of(HELD).split() == [FIRST, SECOND, THIRD]


def test_a_write_into_a_file_that_is_removed_meanwhile_fails(database):
    with pytest.raises(StoreError, match="removed or replaced"):
        open_store().update("key", lambda _: database.unlink() or b"1", 60)


def test_a_copy_of_a_home_in_use_keeps_its_log(database, tmp_path, monkeypatch):
    holds = Guard().holds
    add_hold(holds, FIRST)
    subprocess.run(["cp", "-a", database.parent, tmp_path / "copy"], check=True)
    monkeypatch.setenv("OGR_HOME", str(tmp_path / "copy"))
    assert output_of(HELD) == FIRST


@pytest.mark.parametrize("start", [0, 4096], ids=["header", "pages"])
def test_the_repair_of_a_damaged_file_works(tmp_path, monkeypatch, start):
    monkeypatch.setenv("OGR_HOME", str(tmp_path / "it's a home"))
    output_of("from openguardrails.state import open_store; s = open_store(); s.put('k', b'', 60); del s")
    with (environment.home() / "state.db").open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 12_000)
    guard = Guard()
    verdict = guard.session("s").tool_call(*LS)
    assert verdict.decision == "block"
    subprocess.run(re.search("`(mv .*?)`", verdict.explain())[1], shell=True, check=True)
    assert guard.session("s").tool_call(*LS).decision == "allow"
    add_hold(guard.holds, FIRST)
    assert output_of(HELD) == FIRST


@pytest.mark.parametrize(
    "peer",
    [
        "from openguardrails.state import open_store; open_store().update('key', stop, 60)",
        FIRST_RELEASE + "db.execute('BEGIN IMMEDIATE'); stop()",
    ],
    ids=["this release", "first release"],
)
def test_a_suspended_writer_is_named(database, monkeypatch, peer):
    monkeypatch.setattr(limits, "STORE_WAIT_SECONDS", 0.05)
    store = open_store()
    store.put("key", b"1", 60)
    with suspended(peer, database):
        assert store.get("key") == b"1"
        for _ in range(2):
            with pytest.raises(StoreError, match="suspended"):
                store.put("key", b"2", 60)
    assert store.update("key", lambda _: b"3", 60) == b"3"
    assert store._file.read("PRAGMA busy_timeout", ()) == [(50,)]


def test_nobody_writes_until_a_commit_and_its_checkpoint_have_returned(database, monkeypatch):
    """That overlap is what SQLite's WAL-reset bug needs."""
    monkeypatch.setattr(limits, "STORE_WAIT_SECONDS", 0.05)
    peer = """
import functools, sqlite3
from openguardrails.state import open_store
class Stopping(sqlite3.Connection):
    def __exit__(self, *error):
        super().__exit__(*error)
        stop()
sqlite3.connect = functools.partial(sqlite3.connect, factory=Stopping)
open_store().put("peer", b"1", 60)
"""
    store = open_store()
    store.put("key", b"1", 60)
    with suspended(peer):
        assert store.get("peer") == b"1"  # so SQLite's own write lock is free
        with pytest.raises(StoreError, match="locked"):
            store.put("key", b"2", 60)


def test_writers_that_checkpoint_often_lose_nothing(database):
    code = """
import sys
from openguardrails.state import open_store
store = open_store()
for number in range(100):
    store.put(f"{sys.argv[1]}:{number}", bytes(100_000), 600)
"""
    writers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    store = open_store()
    assert len(store.scan("")) == 300
    assert store._file.read("PRAGMA integrity_check", ()) == [("ok",)]


def test_a_file_that_the_first_release_has_open_is_shared_whole(database):
    after = """
write(b"later", b"".join(value for value, in db.execute("SELECT value FROM entries ORDER BY key")))
assert db.execute("PRAGMA user_version").fetchone() == (1,)
"""
    store = open_store()
    with suspended(FIRST_RELEASE + "write(b'early', b'1'); stop()" + after, database) as peer:
        assert store.get("early") == b"1"
        store.put("ours", b"2", 60)
    assert peer.returncode == 0 and store.get("later") == b"12"
