"""Each record says where it was made, by which agent, under which policy, and who decided."""

import os
import pwd
import socket
import subprocess
import sys
from datetime import datetime

import pytest

from openguardrails import Guard, load_policy
from openguardrails.audit import read_records, verify
from openguardrails.contract import environment

ACCOUNT = pwd.getpwuid(os.getuid()).pw_name
DROP = "terminal", {"command": "dropdb shop"}


@pytest.fixture(autouse=True)
def no_sudo(monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)


def records(**wanted):
    return [r for r in read_records(environment.audit_log()) if wanted.items() <= r.items()]


def test_every_record_of_an_action_names_the_machine_account_agent_and_policy(monkeypatch):
    for name in ("USER", "LOGNAME", "HOSTNAME"):
        monkeypatch.setenv(name, "forged")
    session = Guard().session("s")
    session.subject = {"agent_id": "my-loop", "principal": "user-7"}
    session.authorize(*DROP)
    session.authorize(*DROP, ask=lambda _: True)
    session.tool_call("terminal", {"command": "x" * 10**5})
    session.user_input(10 * [[]])
    who = {"machine": socket.gethostname(), "account": ACCOUNT, "agent": "my-loop", "agent_user": "user-7"}
    assert {r["type"] for r in records()} == {"decision", "hold", "approval"}
    assert records(**who, policy=load_policy().digest()) == records()
    assert verify(environment.audit_log()).problems == []


def test_the_hash_follows_what_the_policy_says_and_not_how_it_is_written(workspace):
    file = workspace / "p.json"
    file.write_text('{"extends": "strict"}')
    session = Guard(file).session("s")
    for text in ('// reworded\n{"extends": "STRICT", "mode": "enforce",}', '{"extends": "read-only"}', "{"):
        session.tool_call("terminal", {"command": "ls"})
        file.write_text(text)
    session.tool_call("terminal", {"command": "ls"})
    strict, read_only = load_policy("strict").digest(), load_policy("read-only").digest()
    assert strict != read_only
    assert [r["policy"] for r in records(type="decision")] == [strict, strict, read_only, read_only]


@pytest.mark.parametrize("reply,scope", [(True, "once"), ("once", "once"), ("session", "session")])
def test_an_approval_names_the_person_and_its_scope(session, reply, scope):
    assert session.authorize(*DROP, ask=lambda _: reply).allowed
    session.authorize(*DROP, ask=lambda _: False)
    first, second = records(type="approval")
    assert (first["by"], first["scope"]) == (ACCOUNT, scope)
    assert "by" not in second and second.get("earlier", False) == (scope == "session")


def test_an_answer_that_arrives_in_another_process_is_recorded(session):
    session.prepare(*DROP)
    Guard().session("test").approved(*DROP)
    assert [(r["by"], r["scope"]) for r in records(type="approval")] == [(ACCOUNT, "once")]


def test_a_release_names_the_person_behind_sudo_and_when_it_ends(session, ogr, monkeypatch):
    hold = session.authorize(*DROP).hold_id
    monkeypatch.setenv("SUDO_USER", "operator")
    ogr("release", hold, "--hours", 2)
    (released,) = records(message="released")
    assert (released["by"], released["account"], released["scope"]) == ("operator", ACCOUNT, "once")
    lasts = datetime.fromisoformat(released["until"]) - datetime.fromisoformat(released["timestamp"])
    assert round(lasts.total_seconds() / 3600) == 2
    assert f"released {hold} once by operator" in ogr("audit").stdout
    assert "policy" not in released  # the command reads none


IN_A_CHAT = """
from gateway.config import Platform
from gateway.platforms.base import MessageEvent
from gateway.session import SessionSource, build_session_key
from gateway.session_context import set_session_vars
from openguardrails_instrumentation_hermes import approvals, binding, bridge
from openguardrails_instrumentation_hermes.simulator import Simulator

binding.bind_hooks(hermes := Simulator(), bridge.Bridge())
for kind in "dm", "group":
    source = SessionSource(Platform.TELEGRAM, "7", chat_type=kind, user_id="42", user_name="operator")
    set_session_vars("telegram", chat_id="7", user_id="42", user_name="operator", session_key=build_session_key(source))
    print(approvals.approval_of(None).by)
hermes.hooks["pre_gateway_dispatch"](event=MessageEvent("/ogr release", source=source))
hermes.commands["ogr"]("release " + hermes.commands["ogr"]("held").split()[0])
"""


def test_in_a_chat_only_someone_who_must_have_decided_is_named(session):
    session.authorize(*DROP)
    approvers = subprocess.check_output([sys.executable, "-c", IN_A_CHAT], text=True).splitlines()
    assert approvers == ["telegram:42 (operator)", "a member of telegram:7"]
    assert [(r["by"], r["agent"]) for r in records(message="released")] == [(approvers[0], "hermes")]
