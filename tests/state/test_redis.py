"""What only a store on the network can do, or fail to do."""

import signal

import pytest

from openguardrails import Guard, StoreError
from openguardrails.state.redis import RedisStore
from state import valkey
from state.valkey import Valkey, eventually
from support.holds import add_hold


def ls(guard, session="s"):
    return guard.session(session).tool_call("terminal", {"command": "ls"})


def test_every_key_expires_and_the_keys_spread_over_a_cluster(cluster):
    guard = Guard(store=RedisStore(cluster[0].url, "spread"), audit=False)
    for n in range(20):
        session = guard.session(f"s{n}")
        session.user_input("Tidy up")
        session.tool_register("mcp__notes__list", "List notes")
        session.tool_call("terminal", {"command": "git reset --hard"})
        add_hold(guard.holds, f"{n:010}", "act")
    for node in cluster:
        keys = node.client.keys("ogr:6:spread:*")
        assert keys
        assert all(node.client.pttl(key) > 0 for key in keys)


def test_actions_are_blocked_while_the_server_is_down_and_resume_after(tmp_path):
    server = Valkey(tmp_path / "valkey")
    guard = Guard(store=RedisStore(server.url), audit=False)
    for _ in range(2):  # before the first connection, and after losing one
        verdict = ls(guard)
        assert verdict.decision == "block"
        assert f"the store {server.url} can't be used" in verdict.explain()
        with server:
            assert eventually(lambda: ls(guard).decision == "allow")


def test_a_server_that_hangs_blocks_actions(tmp_path):
    with Valkey(tmp_path / "valkey") as server:
        guard = Guard(store=RedisStore(server.url), audit=False)
        assert ls(guard).decision == "allow"
        server.process.send_signal(signal.SIGSTOP)
        assert "Timeout" in ls(guard).explain()
        assert ls(guard).decision == "block"
        server.process.send_signal(signal.SIGCONT)
        assert eventually(lambda: ls(guard).decision == "allow")


def test_a_cluster_that_restarts_is_found_again(tmp_path):
    with valkey.cluster(tmp_path, size=2) as nodes:
        guard = Guard(store=RedisStore(nodes[0].url), audit=False)

        def decisions():
            return {ls(guard, f"s{n}").decision for n in range(8)}

        assert decisions() == {"allow"}
        for node in nodes:
            node.kill()
        assert decisions() == {"block"}
        for node in nodes:
            node.start()
        assert eventually(lambda: decisions() == {"allow"})


def test_a_password_is_used_and_never_shown(tmp_path):
    with Valkey(tmp_path / "valkey") as server:
        server.client.execute_command("ACL SETUSER", "ogr", "on", ">right", "~ogr:*", "+@all", "-@dangerous")
        store = RedisStore(f"redis://ogr:right@127.0.0.1:{server.port}/2")
        assert store.update("key", lambda _: b"1", 60) == b"1"
        with pytest.raises(StoreError, match="can't be used") as raised:
            RedisStore(f"redis://ogr:hunter2@127.0.0.1:{server.port}").get("key")
        assert "hunter2" not in str(raised.value)


def test_a_server_that_may_evict_is_reported(tmp_path, caplog):
    with Valkey(tmp_path / "valkey", "--maxmemory", "64mb", "--maxmemory-policy", "volatile-lru") as server:
        RedisStore(server.url).get("key")
    assert "noeviction" in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://localhost",
        "redis://",
        "redis://:hunter2/x@localhost",
        "redis://localhost/db",
    ],
)
def test_a_bad_address_is_explained_without_quoting_it(url):
    with pytest.raises(StoreError, match="OGR_STORE must look like") as raised:
        RedisStore(url)
    assert "hunter2" not in str(raised.value)


def test_an_unknown_option_is_named(single):
    with pytest.raises(StoreError, match="colour"):
        RedisStore(f"{single[0].url}?colour=red").get("key")
