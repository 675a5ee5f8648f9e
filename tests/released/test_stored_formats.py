"""What a released version stored opens whole. The folder beside this file was written by commit 571024a."""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path

import pytest

from openguardrails import Guard
from openguardrails.audit import read_records, verify
from openguardrails.contract import environment


@pytest.fixture
def guard(monkeypatch):
    shutil.copytree(Path(__file__).with_name("0.1.0"), environment.home())
    written = datetime.fromisoformat(next(read_records(environment.audit_log()))["timestamp"]).timestamp()
    monkeypatch.setattr(time, "time", lambda: written + 60)
    return Guard(local=False)


def sh(guard, command, session="new"):
    return guard.session(session).authorize("terminal", {"command": command})


def test_the_policy_decides_as_it_did(guard):
    commands = "deploy production", "npm publish", "rm -rf $NOWHERE/*", "cat a.pem", "docker volume rm test-1"
    assert [sh(guard, command).verdict.decision for command in commands] == ["block"] * 4 + ["allow"]
    assert guard.session("new").tool_call("run_on_box", {"script": "dropdb shop"}).stops


def test_the_trail_goes_on_and_can_be_searched_replayed_and_reported(guard, ogr, workspace):
    before = verify(environment.audit_log())
    sh(guard, "ls")
    assert before.records > 10 and verify(environment.audit_log()) == (before.records + 1, [], [])
    assert "deploy production" in ogr("audit", "--rule", "no-prod-deploy").stdout
    replayed = json.loads(ogr("replay", "--json", "--policy", "default").stdout)
    assert [row["action"] for row in replayed["changed"]] == ["deploy production"]
    assert ogr("report", "--out", "report.html").exit_code == 0
    assert "dropdb waiting" in (workspace / "report.html").read_text("utf-8")


def test_a_hold_can_be_read_and_released_and_a_grant_is_good_for_one_run(guard, ogr):
    (waiting,) = guard.holds.waiting()
    assert "dropdb waiting" in ogr("show", waiting.id).stdout
    assert sh(guard, "dropdb waiting").hold_id == waiting.id
    assert ogr("release", waiting.id).exit_code == 0
    for command in ("dropdb waiting", "dropdb released"):
        assert [sh(guard, command).allowed for _ in range(2)] == [True, False]


def test_holds_and_grants_are_listed_and_a_logged_stop_can_be_allowed(guard, ogr):
    waiting, granted = ogr("held").stdout.splitlines()
    assert "dropdb waiting" in waiting and "dropdb released" in granted and "not yet used" in granted
    assert ogr("allow", waiting.split()[0], "--yes").exit_code == 0
    assert sh(guard, "dropdb waiting").allowed and guard.holds.waiting() == []


@pytest.mark.parametrize("session", ["chat", "child"])
def test_labels_keep_their_trust_their_taint_and_their_downloads(guard, session):
    def mails(address):
        return "untrusted-target" not in guard.session(session).tool_call("send_email", {"to": address}).rules

    assert (mails("team@corp.test"), mails("stranger@evil.test")) == (True, False)
    assert "untrusted-action" in sh(guard, "dropdb planted", session).verdict.rules
    assert "pipe-to-shell" in sh(guard, "sh setup.sh", session).verdict.rules


def test_a_pinned_definition_stays_pinned(guard):
    session = guard.session("new")
    assert not session.tool_register("mcp__wiki__search", "Search pages").stops
    assert session.tool_register("mcp__wiki__search", "Search everything").stops
