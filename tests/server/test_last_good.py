"""After a broken edit, every worker enforces the same last good policy."""

import json

import pytest

from openguardrails import PolicyError
from openguardrails.contract import environment
from openguardrails.server.last_good import WorkerGuard
from server.clients import refusal

HOOK = "https://hooks.corp.test/T0123456789abcdef"


def blocks(program):
    window = {"timezone": "Europe/Paris", "start": "00:00"}
    rule = {"id": f"no-{program}", "program": program, "decision": "block", "during": window}
    return json.dumps({"config_rules": {"command_rules": [rule]}, "notify": [HOOK]})


def blocked_by(guard):
    session = guard.session("s")
    return [name for name in "abc" if session.tool_call("terminal", {"command": name}).stops]


def test_a_worker_that_missed_the_good_edit_and_one_that_starts_later_agree_with_the_rest(serve, tmp_path):
    file = tmp_path / "p.json"
    file.write_text(blocks("first"))
    busy, idle = serve(str(file)), serve(str(file))
    file.write_text(blocks("second"))
    assert "no-second" in refusal(busy.run("second"))
    file.write_text("{ broken")
    workers = idle, serve(str(file)), busy
    assert [[w.run(name)["decision"] for name in ("first", "second")] for w in workers] == [
        ["allow", "block"]
    ] * 3
    file.write_text(blocks("first"))
    assert [[w.run(name)["decision"] for name in ("first", "second")] for w in workers] == [
        ["block", "allow"]
    ] * 3


@pytest.mark.parametrize("breakage", ["{", '{"detectors": {"acme": true}}', None])
@pytest.mark.parametrize("edited", ["policy.json", "base.json"])
def test_however_and_wherever_it_breaks(breakage, edited):
    home = environment.home()
    home.mkdir()
    (home / "policy.json").write_text('{"extends": "base.json"}')
    (home / "base.json").write_text(blocks("a"))
    WorkerGuard("", None, is_first=True)
    busy, idle = WorkerGuard("", None), WorkerGuard("", None)
    (home / "base.json").write_text(blocks("b"))
    assert blocked_by(busy) == ["b"]
    (home / edited).write_text(breakage) if breakage else (home / edited).unlink()
    assert [blocked_by(guard) for guard in (idle, WorkerGuard("", None), busy)] == [["b"]] * 3
    assert [address.get_secret_value() for address in idle.policy.notify] == [HOOK]
    assert HOOK.encode() not in b"".join(busy.store.scan("").values())


def test_a_server_starts_only_on_what_is_on_the_disk_and_tenants_keep_their_own(tmp_path):
    file = tmp_path / "p.json"
    file.write_text(blocks("a"))
    WorkerGuard("red", str(file), is_first=True)
    file.write_text("{")
    for tenant, is_first in (("red", True), ("blue", False)):
        with pytest.raises(PolicyError):
            WorkerGuard(tenant, str(file), is_first=is_first)
    file.write_text(blocks("c"))
    assert blocked_by(WorkerGuard("red", str(file))) == ["c"]
