"""What a person reads counts an action once, and says what is still open."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from openguardrails import Guard
from openguardrails.audit import read_records
from openguardrails.contract import environment
from openguardrails.oversight import digest
from openguardrails.oversight.report import tally
from openguardrails.state import open_store


def sh(command, session="s", guard=None, ask=None):
    return (guard or Guard()).session(session).authorize("terminal", {"command": command}, ask=ask)


def test_the_listing_the_report_and_replay_count_an_action_once(ogr, workspace):
    (workspace / "a.sh").write_text("dropdb shop")
    sh("ls")
    held = sh("sh a.sh")
    ogr("release", held.hold_id)
    sh("touch ~/.openguardrails/doctor-probe", "ogr-doctor")

    listed = ogr("audit", "--decision", "stop", "--session", "s").stdout.splitlines()
    assert len(listed) == 1 and listed[0].endswith(f"sh a.sh  destroy-data (held {held.hold_id})")
    assert len(ogr("audit").stdout.splitlines()) == 4
    assert len(ogr("audit", "--guard-id", listed[0].split()[1]).stdout.splitlines()) == 4
    assert tally(read_records(environment.audit_log())).decisions == {"allow": 1, "require_approval": 1}
    (workspace / "new.json").write_text('{"config_rules": {"builtin_rules": {"destroy-data": "off"}}}')
    replayed = json.loads(ogr("replay", "--policy", "new.json", "--json").stdout)
    assert (replayed["judged"], [row["action"] for row in replayed["changed"]]) == (2, ["sh a.sh"])
    assert "Stopped: 1 (destroy-data 1)" in ogr("digest").stdout


def test_held_lists_grants_and_tenants_and_a_wrong_id_releases_nothing(ogr):
    granted, waiting = sh("dropdb one").hold_id, sh("dropdb two").hold_id
    sh("dropdb three", guard=Guard(store=open_store("blue")))
    assert ogr("release", waiting, "wrong").exit_code == 1
    assert "Tell the agent to try again" in ogr("release", granted).stdout
    lines = ogr("held").stdout.splitlines()
    assert lines[0].startswith(waiting) and lines[1].startswith(granted) and "not yet used" in lines[1]
    assert lines[2:] == ["1 held for a tenant: `ogr held --tenant blue`"]
    for options, ids in (([], [waiting]), (["--released"], [granted])):
        assert [row["id"] for row in json.loads(ogr("held", "--json", *options).stdout)] == ids
    ogr("drop", waiting)
    assert f"Needs you: {granted} is released but hasn't run" in ogr("digest").stdout


@pytest.fixture
def run_job(home):
    """Leaves what Hermes leaves of a job's run, and returns the ids of its session and of a subagent's."""
    (home / ".hermes/cron").mkdir(parents=True)
    jobs, now = {}, datetime.now().astimezone()
    with closing(sqlite3.connect(home / ".hermes/state.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE sessions (id, source, started_at, message_count, parent_session_id)")

        def run(name, number=1):
            jobs[name] = {"id": name, "last_run_at": now.isoformat(), "last_status": "ok"}
            (home / ".hermes/cron/jobs.json").write_text(json.dumps({"jobs": list(jobs.values())}))
            own, child, started = f"cron_{name}_20270101_00000{number}", f"{name}-{number}", time.time()
            rows = [(own, "cron", started, 4, None), (child, "subagent", started, 4, own)]
            db.executemany("INSERT INTO sessions VALUES (?, ?, ?, ?, ?)", rows)
            return own, child

        yield run


def test_the_digest_tells_which_jobs_had_actions_held_or_no_guard(ogr, run_job):
    sh("ls", run_job("fine")[0])
    run_job("bare")
    sh("dropdb one", run_job("mended", 1)[0])
    sh("ls", run_job("mended", 2)[0])
    sh("dropdb two")
    held = sh("dropdb two", run_job("stuck")[1]).hold_id
    lines = ogr("digest").stdout.splitlines()
    assert lines[1:4] == [
        "Ran: fine, mended (an earlier run had actions held)",
        f"Ran with actions held: stuck ({held})",
        "Ran with no guard loaded: bare",
    ]
    assert "'bare' ran with no guard loaded" in lines[-1]
    assert "hermes cron run stuck" in ogr("release", held).stdout


def test_an_announcement_that_nobody_confirmed_shows_after_a_while(ogr, monkeypatch):
    Guard().note("notify", "announced", hold_id="abc", receivers=2)
    Guard().note("notify", "delivered", hold_id="abc", receiver=1)
    assert "Needs you: nothing" in ogr("digest").stdout
    monkeypatch.setattr(digest, "_DELIVERY_TIME", timedelta(0))
    assert (
        "Not announced: abc to notify address 2 (its delivery was never confirmed)\n" in ogr("digest").stdout
    )
