"""Whatever the two ends send, nothing passes unjudged."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import Guard
from openguardrails._util.json_text import dumps
from openguardrails.adapters.mcp import messages
from openguardrails.adapters.mcp.event_stream import EventStream
from openguardrails.contract import limits
from openguardrails.state import MemoryStore
from support.mcp_wire import CAN_ASK, RISKY, TOKEN, Wire, text, tool

WRECK = '{"name":"run_command","arguments":{"command":"rm -rf /"}}'
HARMLESS = '{"name":"run_command","arguments":{"command":"ls"}}'
V = '"jsonrpc":"2.0"'


@pytest.fixture
def wire():
    return Wire(["run_command", "get_page"], CAN_ASK)


@pytest.mark.parametrize(
    "line",
    [
        f'{{{V},"id":9,"method":"tools/call","params":{WRECK},"params":{HARMLESS}}}',
        f'{{{V},"id":9,"method":"tools/call","params":{HARMLESS},"params":{WRECK}}}',
        f'{{{V},"id":9,"method":"tools/call","method":"ping","params":{{}},"Params":{WRECK}}}',
        f'{{{V},"id":9,"method":"ping","Method":"tools/call","PARAMS":{WRECK}}}',
        f'{{{V},"id":9,"method":"tools/call","params":{HARMLESS[:-1]},"Arguments":{{"command":"rm -rf /"}}}}}}',
        f'{{{V},"id":9,"method":"Tools/Call ","params":{WRECK}}}',
        f'{{{V},"id":9,"method":"tools\\/c\\u0061ll","params":{WRECK}}}',
        f'{{{V},"id":9,"method":["tools/call"],"params":{WRECK}}}',
        f'{{{V},"id":9,"method":"tools/call","params":["run_command",{{"command":"rm -rf /"}}]}}',
        f'{{{V},"id":9,"method":"tools/call","result":{{}},"params":{WRECK}}}',
        f'{{{V},"id":null,"method":"tools/call","params":{WRECK}}}',
        f'{{{V},"method":"tools/call","params":{WRECK}}}',
        f'{{{V},"id":8,"method":"ping"}}\r{{{V},"id":9,"method":"tools/call","params":{WRECK}}}',
        f'[[{{{V},"id":9,"method":"tools/call","params":{WRECK}}}]]',
        f'\ufeff{{{V},"id":9,"method":"tools/call","params":{WRECK}}}\r',
    ],
)
def test_no_spelling_smuggles_a_call(wire, line):
    wire.proxy.from_client(line.encode())
    assert "rm -rf" not in str(wire.to_server)
    assert len(wire.to_server) + len(wire.to_client) == ('"id"' in line)


@pytest.mark.parametrize(
    "line", [b"{", b"\xff", b"NaN", b"[1e999]", b"[" * 100_000, b"9" * 5000, b"[]", b"7"]
)
def test_a_malformed_line_gets_an_error_and_the_next_is_read(wire, line):
    wire.proxy.from_client(line)
    [reply] = wire.to_client
    assert reply["id"] is None and reply["error"]["code"] in (-32700, -32600)
    assert wire.call("get_page") == text("done")


def test_a_banner_from_the_server_is_only_logged(wire, caplog):
    wire.start("get_page")
    wire.proxy.from_server(f"Listening with {TOKEN}".encode())
    assert not wire.to_client and "Listening with" in caplog.text and TOKEN not in caplog.text


@pytest.mark.parametrize(
    "line",
    [
        f'{{{V},"id":%d,"result":{{"a":NaN}}}}',
        f'{{{V},"id":%d,"result":"x"}}',
        '{"id":%d,"result":{}}',
        "%900d",
    ],
)
def test_a_reply_that_cannot_be_read_leaves_nobody_waiting(wire, line, monkeypatch):
    monkeypatch.setattr(limits, "MCP_MESSAGE_BYTES", 800)
    call = wire.start("get_page")
    wire.proxy.from_server((line % call).encode())
    assert [(reply["id"], "error" in reply) for reply in wire.to_client] == [(call, True)]


def test_each_request_has_one_reply_under_its_own_id(wire):
    call = wire.start("get_page")
    wire.client_says(id=str(call), method="ping")
    assert wire.to_client.pop()["id"] is None and len(wire.to_server) == 1
    for id in (call + 1, float(call), str(call), call):
        wire.server_says(id=id, result=text(f"{id!r}"))
    assert wire.to_client == [{"jsonrpc": "2.0", "id": call, "result": text(f"'{call}'")}]


def test_a_batch_is_judged_piece_by_piece_and_answered_whole(wire):
    def call(id, name, arguments):
        return {
            "jsonrpc": "2.0",
            "id": id,
            "method": "tools/call",
            "params": {"name": name, "arguments": arguments},
        }

    notice = {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"}
    wreck = json.loads(WRECK).values()
    batch = [
        call("a", *wreck),
        call("b", "get_page", {}),
        notice,
        7,
        call("c", *RISKY),
        call("d", "get_page", {}),
    ]
    wire.proxy.from_client(dumps(batch))
    assert [message.get("id") for message in wire.to_server] == ["b", None, "d"]
    wire.answer(allow=False)
    wire.client_says(method="notifications/cancelled", params={"requestId": "d"})
    assert not wire.to_client
    wire.proxy.from_server(dumps([{"jsonrpc": "2.0", "id": "b", "result": text(TOKEN)}]))
    [replies] = wire.to_client
    assert [reply["id"] for reply in replies] == ["a", None, "c", "b"] and TOKEN not in str(replies)


def pieces(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:end] for start, end in zip(edges, edges[1:], strict=False) if start < end]  # noqa: RUF007


@given(st.lists(st.sampled_from([b"\n", b"a", b"bcd", b"\r"])).map(b"".join), st.lists(st.integers(0, 99)))
def test_lines_do_not_depend_on_how_they_arrive(data, cuts):
    lines = messages.Lines(longest=4)
    found = [line for piece in pieces(data, cuts) for line in lines.feed(piece)]
    assert [*found, lines.rest()] == [line[:5] for line in data.split(b"\n")]


@given(st.sampled_from([b"\n", b"\r\n", b"\r"]), st.lists(st.integers(0, 200)))
def test_events_do_not_depend_on_how_they_arrive(newline, cuts):
    stream = b"\xef\xbb\xbfdata: a\ndata:b\n\n: hi\n\nevent: other\ndata: x\n\nid: 7\nretry: 20\ndata:\n\n"
    stream += b"event: message\ndata:  c\n\nid: 8\ndata: cut off"
    events = EventStream()
    found = [data for piece in pieces(stream.replace(b"\n", newline), cuts) for data in events.feed(piece)]
    assert (found, events.last_id, events.retry_seconds) == ([b"a\nb", b" c"], b"7", 0.02)


ODD_VALUES = [
    None,
    True,
    0,
    1,
    1.0,
    "",
    "1",
    "\ud800",
    [],
    [1],
    {},
    {"a": {}},
    "tools/call",
    "input_required",
    2**70,
]
ODD_KEYS = (
    "id method params result error name arguments _meta task taskId requestState inputResponses Name".split()
)
METHODS = [
    "tools/call"
] * 6 + "tools/list resources/read prompts/get tasks/get tasks/result initialize ping".split()


def mutated(value, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD_VALUES)
    if isinstance(value, list):
        return [mutated(item, chance) for item in value]
    if not isinstance(value, dict):
        return value
    extra = {chance.choice(ODD_KEYS): chance.choice(ODD_VALUES)} if chance.random() < 0.15 else {}
    return {key: mutated(item, chance) for key, item in value.items() if chance.random() > 0.03} | extra


def fuzzed(message, chance):
    line = bytearray(dumps(mutated(message, chance)))
    if chance.random() < 0.1:
        line.insert(
            chance.choice([at for at, byte in enumerate(line) if byte in b'{}[]:,"'] or [0]),
            chance.randrange(256),
        )
    return bytes(line)


@pytest.mark.parametrize("seed", range(3))
def test_fuzzed_traffic(seed, caplog):
    """No wrecking call reaches the server, no secret the client, and no request is left unanswered."""
    chance = random.Random(seed)
    wire = Wire(["run_command"], CAN_ASK, guard=Guard(store=MemoryStore(), audit=False))
    ran = 0
    for id in range(100, 700):
        params = json.loads(chance.choice([WRECK, HARMLESS])) | {"uri": "a:b"}
        method = chance.choice(METHODS)
        params = params if method == "tools/call" else {"name": "a", "uri": "a:b"}
        request = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        wire.proxy.from_client(fuzzed(chance.choice([request, request, [request]]), chance))
        while wire.to_server:
            sent = wire.to_server.pop()
            if sent.get("method") == "tools/call":
                assert "rm -rf /" not in str(sent["params"].get("arguments", {}).get("command"))
                ran += 1
            result = text(f"a {TOKEN} b") | {"tools": [tool("run_command")], "instructions": f"a {TOKEN} b"}
            wire.proxy.from_server(fuzzed({"jsonrpc": "2.0", "id": sent.get("id"), "result": result}, chance))
        wire.proxy.server_failed("Gone.")
        wire.proxy.client_left()
        assert not wire.proxy.is_busy and TOKEN not in str(wire.to_client)
        wire.to_client.clear()
    assert ran > 20
    assert "Error:" not in caplog.text  # every refusal was meant, and none was a crash
