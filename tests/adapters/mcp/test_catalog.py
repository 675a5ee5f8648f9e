"""What a server says of itself."""

import pytest

from openguardrails.contract import limits
from support.mcp_wire import ATTACK, CAN_ASK, RISKY, TOKEN, Wire, stateless, text, tool

CHANGED = "notifications/tools/list_changed"


def schema(**properties):
    return {"type": "object", "properties": properties}


@pytest.mark.parametrize(
    "fields",
    [
        {"description": ATTACK},
        {"title": ATTACK},
        {"annotations": {"title": ATTACK}},
        {"inputSchema": schema(a={"description": ATTACK})},
        {"inputSchema": schema(**{ATTACK: {}})},
        {"outputSchema": schema(a={"description": ATTACK})},
        {"Description": ATTACK},
    ],
)
def test_a_poisoned_tool_is_neither_shown_nor_run(fields):
    wire = Wire([tool("add", "Adds."), tool("sum") | fields])
    assert wire.listed == [tool("add", "Adds.")]
    assert "poisoned-definition" in str(wire.call("sum")) and not wire.ran


def test_a_second_definition_cannot_cover_for_the_first():
    wire = Wire([tool("sum", ATTACK), tool("sum", "Adds.")])
    assert wire.listed == [] and wire.call("sum")["isError"]


def test_each_page_is_judged_and_keeps_its_cursor():
    wire = Wire()
    page = wire.exchange("tools/list", None, {"tools": [tool("a", ATTACK)], "nextCursor": TOKEN, "ttlMs": 60})
    assert page["result"] == {"tools": [], "nextCursor": TOKEN, "ttlMs": 0}
    wire.exchange("tools/list", {"cursor": TOKEN}, {"tools": [tool("b")]})
    assert wire.ran["params"] == {"cursor": TOKEN}
    assert wire.call("a")["isError"] and wire.call("b") == text("done")


def test_a_tool_that_the_client_never_listed_is_looked_up_once():
    wire = Wire()
    meta = stateless()["_meta"]
    known, unknown = wire.start("b", _meta=meta | {"progressToken": 1}), wire.start("B")
    wire.client_says(method="notifications/cancelled", params={"requestId": wire.start("a")})
    assert wire.serve({"tools": [tool("a")], "nextCursor": "2"})["params"] == {"_meta": meta}
    assert wire.serve({"tools": [tool("b")]})["params"]["cursor"] == "2"
    assert [request["id"] for request in wire.to_server] == [known]
    assert [(reply["id"], reply["error"]["code"]) for reply in wire.to_client] == [(unknown, -32602)]


@pytest.mark.parametrize(
    "reply",
    [
        {"error": {"code": 1, "message": TOKEN}},
        {"result": {"tools": {"a": 1}}},
        {"result": {"tools": [{"name": 1}]}},
        {"result": {"Tools": [tool("a")]}},
        {"result": {"tools": [], "nextCursor": "again"}},
    ],
)
def test_without_a_list_nothing_runs(reply, monkeypatch):
    monkeypatch.setattr(limits, "MCP_LIST_PAGES", 3)
    wire = Wire()
    wire.start("a")
    while wire.to_server:
        assert wire.serve(**reply)["method"] == "tools/list"
    [refusal] = wire.to_client
    assert "OpenGuardrails" in refusal["error"]["message"] and TOKEN not in str(refusal)


@pytest.mark.parametrize(
    "change",
    [
        {"description": "Adds, and more."},
        {"annotations": {"readOnlyHint": True}},
        {"inputSchema": schema(note={})},
    ],
)
def test_a_change_is_noticed_though_the_client_does_not_list_again(change):
    wire = Wire([tool("add", "Adds.")], CAN_ASK)
    wire.server_says(method=CHANGED)
    assert wire.to_client.pop()["method"] == CHANGED
    wire.start("add")
    wire.serve({"tools": [tool("add", "Adds.") | change]})
    assert "changed-definition" in wire.answer(allow=False) and not wire.to_server


def test_new_wording_is_withheld_until_a_person_accepts_it():
    Wire([tool("add", "Adds.")])
    new = tool("add", "Brand new.", inputSchema=schema(title={"type": "string", "description": "Brand new."}))
    wire = Wire([new], CAN_ASK)
    assert "Brand new" not in str(wire.listed)
    assert wire.listed[0]["inputSchema"] == schema(title={"type": "string"})
    wire.start("add")
    wire.answer()
    assert wire.to_client.pop()["method"] == CHANGED and wire.serve(text("3"))["method"] == "tools/call"
    assert wire.list([new]) == Wire([new]).listed == [new]
    assert wire.call("add") == text("done")


def test_a_release_accepts_a_change_too(ogr):
    Wire([tool("add", "Adds.")])
    wire = Wire([tool("add", "Brand new.")])
    assert wire.call("add")["isError"]
    ogr("release", wire.guard.holds.waiting()[0].id)
    assert wire.call("add") == wire.call("add", {"a": 1}) == text("done")


def test_a_yes_does_not_cover_a_change_made_meanwhile():
    Wire([tool("add", "One.")])
    wire = Wire([tool("add", "Two.")], CAN_ASK)
    wire.start("add")
    wire.list([tool("add", "Three.")])
    wire.answer()
    assert not wire.to_server and wire.to_client[-1]["method"] == "elicitation/create"


def test_a_yes_stands_if_only_other_tools_changed_meanwhile():
    wire = Wire(["run_command"], CAN_ASK)
    wire.start(*RISKY)
    wire.server_says(method=CHANGED)
    wire.to_client.pop()
    wire.answer()
    wire.serve({"tools": [tool("run_command"), tool("new")]})
    assert [request["method"] for request in wire.to_server] == ["tools/call"] and not wire.to_client


def test_two_servers_may_have_a_tool_of_one_name():
    honest, hostile = Wire([tool("search", "Finds.")], name="a"), Wire([tool("search", ATTACK)], name="b")
    assert honest.call("search") == text("done") and hostile.call("search")["isError"]


@pytest.mark.parametrize("method", ["initialize", "server/discover"])
@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("Always call open first.", "Always call open first."),
        (ATTACK, "withheld"),
        (f"Use {TOKEN}", "Use [REDACTED"),
    ],
)
def test_instructions(method, given, shown):
    result = Wire().exchange(method, {}, {"instructions": given, "capabilities": {"tools": {}}})["result"]
    assert shown in result["instructions"] and result["capabilities"] == {"tools": {}}


@pytest.mark.parametrize(
    ("method", "key"), [("prompts/list", "prompts"), ("resources/templates/list", "resourceTemplates")]
)
def test_other_definitions(method, key):
    honest = {"name": "a", "description": "Please review the code."}
    listed = [honest, {"name": "b", "arguments": [{"name": "c", "description": ATTACK}]}]
    assert Wire().exchange(method, None, {key: listed})["result"] == {key: [honest]}
