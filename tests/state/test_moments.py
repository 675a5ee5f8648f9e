"""Within a moment, the state database answers from memory only what is still stored."""

import random
import shutil
import time

import pytest

from openguardrails import Guard
from openguardrails.contract import environment
from openguardrails.state import Moment, open_store, sqlite_reads


@pytest.fixture
def stores(monkeypatch):
    monkeypatch.setattr(sqlite_reads, "_CHECK_LASTS_SECONDS", 600)
    return open_store(), open_store()


def read(store, key):
    with Moment():
        return store.get(key)


def test_a_new_moment_sees_every_earlier_write(stores):
    chance, stored = random.Random(0), {}
    for number in range(2000):
        store, key = chance.choice(stores), chance.choice("abc")
        if chance.random() < 0.7:
            assert read(store, key) == stored.get(key)
        elif chance.random() < 0.5:
            stored[key] = b"%d" % number
            store.put(key, stored[key], 60)
        else:
            stored[key] = chance.choice([None, b"", b"%d" % number])
            store.update(key, lambda _, key=key: stored[key], 60)


def test_a_moment_sees_its_own_writes(stores):
    store, _ = stores
    with Moment():
        assert store.get("a") is None
        store.update("a", lambda _: store.get("a") or b"1", 60)
        assert store.get("a") == b"1"
        store.update("a", lambda _: store.get("a") and None, 60)
        assert store.get("a") is None


@pytest.mark.parametrize(
    "look", [lambda store: store.get("head"), lambda store: store.update("head", bytes, 60)]
)
def test_a_read_is_never_older_than_an_earlier_one(stores, look):
    store, other = stores
    assert read(store, "words") is read(store, "words") is None
    with Moment():
        assert store.get("words") is None
        other.put("words", b"new", 60)
        other.put("head", b"new", 60)
        assert look(store) == b"new"
        assert store.get("words") == b"new"


def test_an_unchanged_database_is_asked_once_in_a_moment(stores, monkeypatch):
    store, queries = stores[0], []
    for key in "abcabc":
        read(store, key)
    ask = store._file.read
    monkeypatch.setattr(store._file, "read", lambda *query: queries.append(query) or ask(*query))
    with Moment():
        assert store.get_many("abc") == [None] * 3
    assert len(queries) == 1


def test_a_kept_entry_still_expires(stores):
    store, _ = stores
    store.put("a", b"1", 0.2)
    assert read(store, "a") == read(store, "a") == b"1"
    time.sleep(0.25)
    assert read(store, "a") is None


def test_nothing_is_kept_of_a_removed_database(stores):
    store, _ = stores
    store.put("a", b"1", 60)
    assert read(store, "a") == read(store, "a") == b"1"
    shutil.rmtree(environment.home())
    assert read(store, "a") is None


def test_a_moment_that_drags_on_looks_again():
    store, other = open_store(), open_store()
    with Moment():
        assert store.get("a") is store.get("a") is None
        other.put("a", b"1", 60)
        time.sleep(0.01)
        assert store.get("a") == b"1"


def test_the_next_call_is_judged_with_what_another_guard_learnt(workspace):
    one, other = (Guard().session("shared", cwd=workspace) for _ in range(2))
    delete = "terminal", {"command": "cd /tmp && rm -rf $TARGET"}
    assert one.authorize("terminal", {"command": "export TARGET=/tmp/scratch"}).allowed
    assert one.authorize(*delete).allowed and one.authorize(*delete).allowed
    assert other.authorize("terminal", {"command": "export TARGET=/"}).allowed
    assert one.authorize(*delete).verdict.decision == "block"
