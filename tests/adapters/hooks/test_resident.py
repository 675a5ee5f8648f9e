"""The client and the resident process, as whole processes."""

import json
import marshal
import os
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

import psutil
import pytest

from openguardrails.adapters.hooks import client, resident
from openguardrails.contract import environment
from openguardrails.effects.hosts import catalog

KEY = "cat ~/.ssh/id_rsa"


def test_twenty_sessions_share_one_private_process_each_with_its_own_folder_and_variables(
    hook, home, residents
):
    assert hook().returncode == 0
    [process] = residents()

    def play(number):
        (folder := home / f"project-{number}").mkdir()
        (folder / "job.sh").write_text(KEY if number % 2 else "ls")
        token = f"plain-secret-{number:02}-x7Qp"
        given = {
            "session": str(number),
            "cwd": folder,
            "env": {"SHOP_TOKEN": token, "D": "/" if number % 2 else "build"},
        }
        shown = hook("PostToolUse", tool_response={"stdout": f"got {token}"}, **given).stdout
        statuses = [hook(command=command, **given).returncode for command in ("bash job.sh", "rm -rf $D")]
        return statuses, json.loads(shown)["hookSpecificOutput"]["updatedToolOutput"]["stdout"][:13]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(play, range(20))) == [([n % 2 * 2] * 2, "got [REDACTED") for n in range(20)]
    assert residents() == [process]
    assert stat.S_IMODE((home / ".openguardrails/resident").stat().st_mode) == 0o700


def test_calls_that_are_waiting_when_it_is_killed_still_get_their_verdicts(hook, residents):
    assert (hook().returncode, hook().returncode) == (0, 0)
    [process] = residents()
    process.suspend()
    with ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(hook, command=command) for command in ("ls", KEY)]
        time.sleep(0.5)
        process.kill()
        assert [call.result().returncode for call in waiting] == [0, 2]
    assert hook(command=KEY).returncode == 2 and set(residents()) - {process}


def test_a_session_with_other_settings_never_gets_this_ones_verdicts(hook, workspace):
    (workspace / "lax.json").write_text('{"mode": "monitor"}')
    for _ in range(2):  # judged alone, and then by the resident process
        assert hook(command=KEY, env={"OGR_POLICY": "./lax.json"}).returncode == 0
        assert hook(command=KEY).returncode == 2
    assert {name.encode() for name in catalog.home_variables()} <= set(client.FOLDER_VARIABLES)


def test_a_broken_policy_refuses_until_it_is_mended(hook, home):
    (policy := home / ".openguardrails/policy.json").parent.mkdir()
    policy.write_text("{")
    assert "policy.json" in hook().stderr and hook().returncode == 2
    assert "dummy" not in hook("PostToolUse", tool_response={"stdout": "dummy"}).stdout
    policy.write_text("{}")
    assert hook().returncode == 0


def test_a_home_that_can_hold_no_socket_still_gets_verdicts(hook, home, residents):
    (home / ".openguardrails").mkdir()
    (home / ".openguardrails/resident").write_text("")
    assert (hook().returncode, hook(command=KEY).returncode, residents()) == (0, 2, [])


def test_nonsense_on_the_socket_harms_no_later_call(hook, home, residents):
    hook()
    [process] = residents()
    with chdir(home / ".openguardrails/resident"):
        for nonsense in (b"", b"\xff" * 9, marshal.dumps(7), marshal.dumps(("codex", "release", {}, b"{}"))):
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(process.cmdline()[-1].rpartition("/")[2])
                connection.sendall(nonsense)
                connection.shutdown(socket.SHUT_WR)
                assert connection.makefile("rb").read() == client.GREETING
    assert hook(command=KEY).returncode == 2 and residents() == [process]


def test_it_leaves_when_its_socket_is_taken_away(hook, residents):
    hook()
    [process] = residents()
    assert hook().returncode == 0  # so it has started
    os.unlink(process.cmdline()[-1])
    assert hook(command=KEY).returncode == 2
    while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.1)
    assert len(residents()) == 1


def serving(workspace, monkeypatch, code):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("socket")
    listener.listen()
    monkeypatch.setattr(resident, "_own_folders", lambda: [str(code), str(code / "missing-as-on-debian")])
    return resident.Resident(listener, workspace / "socket")


def test_it_exits_when_idle(workspace, monkeypatch, tmp_path):
    serving(workspace, monkeypatch, tmp_path).serve(idle_seconds=0.05)
    assert not (workspace / "socket").exists()


def test_after_an_upgrade_it_answers_nothing_more(workspace, monkeypatch, tmp_path):
    old = serving(workspace, monkeypatch, tmp_path)
    (tmp_path / "openguardrails-2.dist-info").mkdir()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect("socket")
        old.serve()
        assert connection.recv(1) == b"" and not (workspace / "socket").exists()


def test_a_bare_relative_name_means_the_same_to_the_resident_process(hook, workspace):
    (workspace / "lax").write_text('{"mode": "monitor"}')
    assert [hook(command=KEY, env={"OGR_POLICY": "lax"}).returncode for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("name", "value", "is_relative"),
    [
        (b"OGR_HOME", b"state", True),
        (b"OGR_AUDIT_LOG", b"trail", True),
        (b"OGR_HOME", b"~/state", False),
        (b"OGR_POLICY", b"missing.json", True),
        (b"OGR_POLICY", b"strict", False),
    ],
)
def test_it_runs_in_the_hooks_folder_only_if_a_setting_depends_on_that(name, value, is_relative):
    assert client.base_folder({name: value}) == (os.getcwd() if is_relative else "/")


@pytest.mark.parametrize(("name", "value"), [("OGR_HOME", "~"), ("OGR_HOME", "~root/state"), ("HOME", None)])
def test_the_client_finds_the_same_home_as_the_guard(name, value, monkeypatch):
    monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
    assert client.address(dict(os.environb))[0] == os.fsencode(environment.home() / "resident")
