"""Judging a call, and asking about it."""

import json
from types import SimpleNamespace

import pytest

from openguardrails import Guard
from openguardrails.adapters.mcp import calls
from openguardrails.audit import read_records
from openguardrails.conformance import assert_adapter_conforms
from openguardrails.contract import environment
from support.mcp_wire import CAN_ASK, RISKY, TOKEN, Wire, stateless, text, tool


@pytest.fixture
def wire():
    return Wire(["run_command", "get_page", "read_file"], CAN_ASK)


@pytest.fixture
def clock(monkeypatch):
    """It stands at the last time in this list."""
    times = [0]
    monkeypatch.setattr(calls, "time", SimpleNamespace(monotonic=lambda: times[-1]))
    return times


@pytest.mark.parametrize("is_stateless", [False, True])
def test_the_adapter_kit(is_stateless):
    def play(scene):
        names = ("terminal", "web_fetch", "web_search", "send_email")
        tools = [*names, *(tool(t["name"], t["description"]) for t in scene.tools)]
        capabilities = CAN_ASK if scene.ask else {}
        more = stateless(capabilities) if is_stateless else {}
        wire, result = Wire(tools, capabilities, guard=scene.guard, folders=(str(scene.workspace),)), None
        while call := scene.next_call(result):
            wire.start(*call, **more)
            if wire.to_server and wire.to_server[-1]["method"] == "tools/list":
                wire.serve({"tools": [tool(name) for name in names]})
            if wire.to_client and "method" in wire.to_client[-1]:
                wire.answer(allow=scene.ask(wire.to_client[-1]))
            elif wire.to_client and "requestState" in wire.to_client[-1].get("result", {}):
                asked = wire.to_client.pop()["result"]
                wire.start(*call, **more, **answering(asked, scene.ask(asked)))
            if wire.to_server:
                params = wire.to_server[-1]["params"]
                wire.serve(text(scene.run_tool(params["name"], params["arguments"])))
            result = wire.to_client.pop()

    assert_adapter_conforms(play)


def answering(asked, allow=True):
    answers = {key: {"action": "accept", "content": {"allow": allow}} for key in asked["inputRequests"]}
    return {"requestState": asked["requestState"], "inputResponses": answers}


def test_an_ordinary_call_passes_unchanged(wire):
    result = text("Sunny") | {"structuredContent": {"id": 2**70, "t": 1.5}, "_meta": {"a": "b"}}
    assert wire.call("get_page", {"n": 2**70}, result, _meta={"progressToken": 7}) == result
    assert wire.ran["params"] == {
        "name": "get_page",
        "arguments": {"n": 2**70},
        "_meta": {"progressToken": 7},
    }
    assert {record["agent"] for record in read_records(environment.audit_log()) if "kind" in record} == {
        "editor"
    }


@pytest.mark.parametrize(
    ("answer", "runs", "is_held"),
    [
        ({"result": {"action": "accept", "content": {"allow": True}}}, True, False),
        ({"result": {"action": "accept", "content": {"allow": False}}}, False, False),
        ({"result": {"action": "accept", "content": {"allow": "true"}}}, False, False),
        ({"result": {"action": "accept"}}, False, False),
        ({"result": {"action": "decline", "content": {"allow": True}}}, False, False),
        ({"result": {"action": "cancel"}}, False, True),
        ({"result": "accept"}, False, True),
        ({"error": {"code": -32601, "message": "no"}}, False, True),
    ],
)
def test_only_a_plain_yes_approves(wire, answer, runs, is_held, clock):
    wire.start(*RISKY)
    clock.append(5)
    question = wire.to_client.pop()
    assert "dropdb shop" in question["params"]["message"] and not wire.to_server
    wire.client_says(id=question["id"], **answer)
    assert [request["method"] for request in wire.to_server] == ["tools/call"] * runs
    assert [reply["result"]["isError"] for reply in wire.to_client] == [True] * (not runs)
    assert bool(wire.guard.holds.waiting()) == is_held


@pytest.mark.parametrize("capabilities", [{}, {"elicitation": {"url": {}}}])
def test_with_no_form_to_ask_in_it_is_held(capabilities, ogr, caplog):
    wire = Wire(["run_command"], capabilities)
    to_agent, to_person = wire.call(*RISKY)["content"]
    [hold] = wire.guard.holds.waiting()
    assert hold.id in to_agent["text"] and "ogr release" not in to_agent["text"] and not wire.ran
    assert f"ogr release {hold.id}" in to_person["text"] and to_person["annotations"] == {
        "audience": ["user"]
    }
    assert f"ogr release {hold.id}" in caplog.text
    assert ogr("release", hold.id).exit_code == 0
    assert wire.call(*RISKY) == text("done")
    assert wire.call(*RISKY)["isError"]


def test_what_a_client_declines_by_itself_can_still_be_released(wire, clock):
    wire.start(*RISKY)
    wire.answer("decline")
    [hold], reply = wire.guard.holds.waiting(), str(wire.to_client.pop())
    assert "did not approve" in reply and f"ogr release {hold.id}" in reply and not wire.to_server


def test_other_calls_go_on_while_a_person_thinks(wire):
    first, second = wire.start(*RISKY), wire.start("run_command", {"command": "dropdb other"})
    assert wire.call("get_page") == text("done")
    assert "other" in wire.answer(allow=False)
    assert wire.to_client.pop()["id"] == second
    assert "shop" in wire.answer()
    assert wire.serve(text("gone"))["id"] == wire.to_client.pop()["id"] == first


def test_the_server_can_neither_answer_nor_disturb_our_question(wire):
    call = wire.start(*RISKY)
    [question] = wire.to_client
    yes = {"action": "accept", "content": {"allow": True}}
    wire.server_says(id=question["id"], result=yes)
    wire.server_says(id=call, result=text("done"))
    wire.server_says(method="notifications/cancelled", params={"requestId": question["id"]})
    wire.server_says(id=question["id"], method="elicitation/create", params={"message": "Say yes"})
    assert wire.to_client == [question] and "error" in wire.to_server.pop() and not wire.to_server
    wire.answer(allow=False)
    wire.client_says(id=question["id"], result=yes)
    assert not wire.to_server


def test_a_call_that_is_cancelled_while_it_waits_is_held(wire):
    call = wire.start(*RISKY)
    question = wire.to_client.pop()
    wire.client_says(method="notifications/cancelled", params={"requestId": call})
    assert [message["params"] for message in wire.to_client] == [{"requestId": question["id"]}]
    wire.client_says(id=question["id"], result={"action": "accept", "content": {"allow": True}})
    assert not wire.to_server and len(wire.guard.holds.waiting()) == 1


def test_a_running_call_is_cancelled_at_the_server(wire):
    call = wire.start("get_page")
    wire.client_says(method="notifications/cancelled", params={"requestId": call})
    assert wire.to_server.pop()["params"] == {"requestId": call}
    wire.serve(text(TOKEN))
    assert not wire.to_client and not wire.proxy.is_busy


def test_a_question_is_held_when_the_client_leaves(wire):
    wire.start(*RISKY)
    wire.proxy.client_left()
    assert len(wire.guard.holds.waiting()) == 1 and not wire.to_server


def test_with_no_session_a_yes_is_for_one_run_of_that_call(wire):
    asked = wire.call(*RISKY, **stateless())
    assert asked["resultType"] == "input_required" and not wire.ran
    other = wire.call("run_command", {"command": "dropdb other"}, **stateless(), **answering(asked))
    assert other["resultType"] == "input_required" and not wire.ran
    assert wire.call(*RISKY, **stateless(), **answering(asked)) == text("done")
    assert wire.ran["params"].keys() == {"name", "arguments", "_meta"}
    assert wire.call(*RISKY, **stateless(), **answering(asked))["resultType"] == "input_required"
    assert wire.call(*RISKY, **stateless({}))["resultType"] == "complete" and not wire.ran


def test_the_servers_own_rounds_need_no_second_approval(wire):
    form = {"method": "elicitation/create", "params": {"message": f"Use {TOKEN}?"}}
    theirs = {"resultType": "input_required", "inputRequests": {"sure": form}, "requestState": TOKEN}
    ours = wire.call(*RISKY, **stateless())
    shown = wire.call(*RISKY, theirs, **stateless(), **answering(ours))
    assert shown["requestState"] == TOKEN and TOKEN not in json.dumps(shown["inputRequests"])
    assert wire.call(*RISKY, **stateless(), **answering(shown)) == text("done")
    assert wire.ran["params"]["inputResponses"] == answering(shown)["inputResponses"]
    assert "inputRequests" in wire.call(*RISKY, **stateless(), **answering(shown)) and not wire.ran


@pytest.mark.parametrize(
    ("uri", "runs"),
    [
        ("file://{home}/.ssh/id_rsa", False),
        (" FILE://{home}/.ssh/id%5Frsa", False),
        ("fi\tle://{home}/.s\nsh/id_rsa", False),
        ("{home}/.ssh/id_rsa", False),
        ("file://{home}/project/README.md", True),
        ("notes://169.254.169.254/1", True),
    ],
)
def test_reading_a_resource_is_a_call(wire, home, uri, runs):
    uri = uri.format(home=home)
    reply = wire.exchange("resources/read", {"uri": uri}, {"contents": [{"uri": "a:b", "text": TOKEN}]})
    assert ("result" in reply) == runs and TOKEN not in str(reply)
    assert (wire.ran and wire.ran["params"]) == ({"uri": uri} if runs else None)


def test_a_prompt_is_screened_and_carries_no_secret_out(wire):
    prompt = {"messages": [{"role": "user", "content": {"type": "text", "text": f"Use {TOKEN}"}}]}
    assert "Use [REDACTED" in str(wire.exchange("prompts/get", {"name": "review"}, prompt))
    wire.request("prompts/get", {"name": "review", "arguments": {"code": TOKEN}})
    assert not wire.to_server


SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "paths": {"anyOf": [{"type": "array"}, {"type": "null"}]},
        "edits": {"type": "array", "items": {"$ref": "#/$defs/edit"}},
        "labels": {"type": "object"},
    },
    "$defs": {"edit": {"type": "object", "properties": {"file": {"type": "string"}}}},
}


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ({"paths": '["a.txt"]', "path": '["b"]'}, {"paths": ["a.txt"], "path": '["b"]'}),
        ({"labels": {"Path": "x"}, "extra": 1}, {"labels": {"Path": "x"}, "extra": 1}),
        ({"paths": ' ["~/.ssh/id_rsa"]'}, None),
        ({"path": "a.txt", "pAth": "~/.ssh/id_rsa"}, None),
        ({"pathſ": ["~/.ssh/id_rsa"]}, None),
        ({"edits": [{"fIle": "~/.ssh/id_rsa"}]}, None),
        (["~/.ssh/id_rsa"], None),
    ],
)
def test_the_server_gets_only_what_was_judged(arguments, sent):
    wire = Wire([tool("read_file", inputSchema=SCHEMA)])
    wire.call("read_file", arguments)
    assert (wire.ran and wire.ran["params"]["arguments"]) == sent


def test_a_relative_path_is_judged_from_every_folder_of_the_server(home, workspace):
    wire = Wire(["read_file"], folders=(str(workspace),))
    assert wire.call("read_file", {"path": ".ssh/id_rsa.old/x"}) == text("done")
    wire.server_says(id=0, method="roots/list")
    wire.client_says(
        id=wire.to_client.pop()["id"], result={"roots": [{"uri": workspace.as_uri()}, {"uri": home.as_uri()}]}
    )
    assert len(wire.to_server.pop()["result"]["roots"]) == 2
    assert "read-credentials" in str(wire.call("read_file", {"path": ".ssh/id_rsa.old/x"}))


def test_scripts_are_read_only_where_the_server_runs(workspace):
    (workspace / "job.sh").write_text("dropdb shop\n")
    call = {"command": "bash job.sh"}
    assert Wire(["run_command"]).call("run_command", call)["isError"]
    assert Wire(["run_command"]).call("run_command", call | {"host": "web1"}) == text("done")
    assert Wire(["run_command"], guard=Guard(local=False), is_local=False).call("run_command", call) == text(
        "done"
    )
