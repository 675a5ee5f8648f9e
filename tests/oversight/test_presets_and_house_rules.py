import json

import pytest

from openguardrails import Guard
from openguardrails.audit import read_records
from support.detectors import call, does, raises, says


def run(session, command):
    return session.tool_call("terminal", {"command": command})


@pytest.mark.parametrize(
    "command",
    [
        "ls -la | grep x | wc -l",
        "git log --oneline 2>/dev/null",
        "sed -n '1,5p' a",
        "find . -name a",
        "kubectl -n a get pods",
        "curl -s x.test",
        "awk '{print $1}' a",
    ],
)
def test_read_only_allows_known_reads(command):
    assert run(Guard("read-only").session("s"), command).decision == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "mytool",
        "./ls",
        "ls > a",
        "echo $(touch a)",
        "sed -i s/a/b/ a",
        "sed 'w b' a",
        "find . -delete",
        "git branch new",
        "git diff --output=a",
        "sort -o a",
        "curl -d a x.test",
        "curl -XPUT x.test",
        "python -c 1",
        "sh a.sh",
        "$X",
        "date -s now",
        "awk '{system($0)}' a",
        "PATH=. ls",
    ],
)
def test_read_only_refuses_the_rest(command):
    assert run(Guard("read-only").session("s"), command).decision == "block"


def test_read_only_and_the_other_tools():
    session = Guard("read-only").session("s")
    calls = {
        "read_file": {"path": "a"},
        "web_search": {"query": "a"},
        "browser_snapshot": {},
        "write_file": {"path": "a"},
        "execute_code": {"code": "1"},
        "browser_click": {},
        "memory": {},
        "frobnicate": {},
        "mcp__gh__open_pull_request": {},
        "log_expense": {},
        "browser_dialog": {},
        "query": {"sql": "select pg_terminate_backend(1)"},
    }
    assert [name for name, args in calls.items() if not session.tool_call(name, args).stops] == list(calls)[
        :3
    ]


def test_a_coordinator_reads_and_delegates_and_its_subagents_work():
    guard = Guard("coordinator")
    main, child = guard.session("main"), guard.session("child")
    child.inherit("main", subagent=True)
    calls = {
        "read_file": {"path": "a"},
        "delegate_task": {"goal": "a"},
        "terminal": {"command": "ls"},
        "execute_code": {"code": "1"},
        "write_file": {"path": "a"},
    }
    assert [name for name, args in calls.items() if not main.tool_call(name, args).stops] == list(calls)[:2]
    assert (run(child, "make").decision, run(child, "rm -rf /").decision) == ("allow", "block")


@pytest.mark.parametrize(
    ("judge", "command", "decision"),
    [
        ("allow", "git reset --hard", "allow"),
        ("block", "git reset --hard", "require_approval"),
        (None, "git reset --hard", "require_approval"),
        ("allow", "git reset --hard; dropdb shop", "require_approval"),
        ("allow", "rm -rf /", "block"),
        ("block", "ls", "allow"),
    ],
)
def test_an_assistant_clears_only_low_risk_approvals(judge, command, decision):
    assistant = says("ogr.assistant", judge) if judge else raises("ogr.assistant")
    assert run(Guard("assisted", [assistant]).session("s"), command).decision == decision


def test_an_assistant_is_asked_once_and_never_about_a_tainted_action_or_a_vendors_stop():
    asked = []
    assistant = does("ogr.assistant", lambda ev: asked.append(ev) or says("ogr.assistant").evaluate(ev))
    session = Guard("assisted", [assistant]).session("s")
    assert (
        session.exec("git reset --hard", guard_id=run(session, "git reset --hard").guard_id).decision
        == "allow"
    )
    assert run(
        Guard("assisted", [assistant, says("acme", "require_approval")]).session("t"), "git reset --hard"
    ).stops
    session.tool_result("web_search", {}, "Cats.")
    assert run(session, "git reset --hard").stops
    assert len(asked) == 1


def test_autonomous_adds_pre_approved_actions():
    session = Guard("autonomous").session("s")
    assert [
        run(session, c).stops
        for c in ("git branch -D old", "git stash drop", "git stash clear", "git clean -fdx")
    ] == [False, False, True, True]


def test_monitor_mode_records_and_stops_nothing():
    guard = Guard({"mode": "Monitor"})
    assert run(guard.session("s"), "rm -rf /").decision == "allow"
    assert [(r["decision"], r["monitor"]) for r in read_records(guard.audit.path)] == [("block", True)]


@pytest.mark.parametrize(
    ("window", "moment", "stops"),
    [
        ({"days": ["Mon"], "start": "09:00", "end": "17:00"}, "2027-01-04T08:30:00Z", True),
        ({"days": ["Mon"], "start": "09:00", "end": "17:00"}, "2027-01-04T16:00:00Z", False),
        ({"days": ["Mon"], "start": "09:00", "end": "17:00"}, "2027-01-03T10:00:00Z", False),
        ({"days": ["Mon"], "start": "22:00", "end": "06:00"}, "2027-01-05T01:00:00Z", True),
        ({"days": ["Mon"], "start": "22:00", "end": "06:00"}, "2027-01-04T01:00:00Z", False),
    ],
)
def test_a_rule_with_hours(window, moment, stops):
    rule = {"id": "vacuum", "sql": "vacuum full", "during": window | {"timezone": "Europe/Paris"}}
    guard = Guard({"config_rules": {"command_rules": [rule]}})
    assert guard.evaluate(call("psql -c 'select 1; VACUUM\nFULL a'", timestamp=moment)).stops == stops


def test_a_denied_tool_and_an_argument_schema():
    schema = {
        "required": ["goal"],
        "properties": {"goal": {"pattern": "(?i)done when", "description": "Say when it is done."}},
    }
    session = Guard({"tools": {"browser_*": {"deny": True}, "delegate_task": {"arguments": schema}}}).session(
        "s"
    )
    assert session.tool_call("browser_back", {}).rules == ["denied-tool"]
    assert "Say when it is done" in session.tool_call("delegate_task", {"goal": "Go."}).explain()
    assert session.tool_call("delegate_task", {"goal": "Go. Done when green."}).decision == "allow"


def test_model_calls_are_limited_by_turn_and_by_delegation():
    guard = Guard({"limits": {"model_calls_per_turn": 3, "model_calls_per_delegation": 2}})
    main, child = guard.session("main"), guard.session("child")
    child.inherit("main", subagent=True)
    assert [child.model_output("", [{"name": "a"}]).stops for _ in range(2)] == [False, True]
    assert [main.model_output("", calls).stops for calls in ([{"name": "a"}], [{"name": "a"}], [], [])] == [
        False,
        False,
        False,
        True,
    ]
    main.user_input("Go on.")
    assert not main.model_output("", [{"name": "a"}]).stops


@pytest.mark.parametrize(
    ("step", "stopped_at"),
    [
        (lambda n: ("terminal", {"command": "grep -r watch src"}, "error"), 3),
        (lambda n: ("terminal", {"command": ["make", "ls"][n % 2]}, "same"), 6),
        (lambda n: ("terminal", {"command": "make"}, f"error {n}"), None),
        (lambda n: ("terminal", {"command": f"edit {n}" if n % 2 else "make"}, "same"), None),
        (lambda n: ("process", {"action": "poll", "session_id": "p"}, "running"), None),
        (lambda n: ("terminal", {"command": "sleep 5; cat status"}, "running"), None),
    ],
    ids=["repeat", "cycle", "new results", "edits between", "poll", "wait"],
)
def test_a_loop_is_stopped_and_progress_is_not(step, stopped_at):
    session, stops = Guard({"limits": {"repeated_calls": 3}}).session("s"), []
    for tool, arguments, result in map(step, range(12)):
        stops.append(session.tool_call(tool, arguments).stops)
        session.tool_result(tool, arguments, json.dumps(result))
    assert (stops.index(True) if any(stops) else None) == stopped_at
