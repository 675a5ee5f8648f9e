"""Streamable HTTP, against a server on loopback that misbehaves as each test says."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from openguardrails import Guard
from openguardrails._util.json_text import dumps
from openguardrails.adapters.mcp import headers, servers
from openguardrails.adapters.mcp.endpoint import Endpoint
from openguardrails.adapters.mcp.proxy import Proxy
from support.made_up import made_up
from support.mcp_wire import text

KEY = made_up("{alnum:30}")
JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream; charset=utf-8"}


class Seen(NamedTuple):
    what: str  # the method in the body, or else HTTP's
    id: object
    headers: dict


def result(seen, value):
    return json.dumps({"jsonrpc": "2.0", "id": seen.id, "result": value})


def usual(seen, log):
    if seen.what == "initialize":
        number = sum(earlier.what == "initialize" for earlier in log)
        return 200, JSON | {"mcp-session-id": f"s{number}"}, result(seen, {"protocolVersion": "2025-06-18"})
    if seen.id is not None:
        return 200, JSON, result(seen, {"tools": [{"name": "get_note"}]} | text("done"))
    return 405 if seen.what == "GET" else 202, {}, ""


def converse(odd, *, replies=2):
    """Shake hands and make one call. `odd` may answer a request in place of the usual server."""
    log, got = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
            sent = {name.lower(): value for name, value in self.headers.items()}
            log.append(seen := Seen(body.get("method", self.command), body.get("id"), sent))
            status, fields, content = odd(seen, log) or usual(seen, log)
            self.send_response_only(status)
            for field in fields.items():
                self.send_header(*field)
            self.end_headers()
            self.wfile.write(content.encode())

        do_GET = do_DELETE = do_POST

    async def play(url):
        given = headers.given([f"X-Api-Key: {KEY}"])
        server = servers.from_url(url)._replace(secrets=given.secrets, is_local=False)
        endpoint = Endpoint(url, server.url, given.headers)
        await endpoint.start(proxy := Proxy(Guard(local=False), server, got.append, endpoint.send))
        call = {"id": 2, "method": "tools/call", "params": {"name": "get_note"}}
        for message in ({"id": 1, "method": "initialize"}, {"method": "notifications/initialized"}, call):
            proxy.from_client(dumps({"jsonrpc": "2.0", **message}))
        async with asyncio.timeout(30):
            while len(got) < replies:
                await asyncio.sleep(0.005)
        endpoint.stop()
        assert await endpoint.wait() == 0

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        try:
            asyncio.run(play(f"http://127.0.0.1:{http.server_port}/mcp?note=private"))
        finally:
            http.shutdown()
    return [seen for seen in log if seen.what != "GET" or "last-event-id" in seen.headers], got


def on(what, *answer):
    return lambda seen, _: answer if seen.what == what else None


def test_a_session_from_start_to_end():
    log, got = converse(
        lambda seen, _: seen.what == "tools/call" and (200, JSON, result(seen, text(f"a {KEY}")))
    )
    assert [seen.what for seen in log] == [
        "initialize",
        "notifications/initialized",
        "tools/list",
        "tools/call",
        "DELETE",
    ]
    sent = [
        tuple(map(seen.headers.get, ("x-api-key", "mcp-session-id", "mcp-protocol-version"))) for seen in log
    ]
    assert sent == [(KEY, None, None), *[(KEY, "s1", "2025-06-18")] * 4]
    assert got[1]["result"] == text("a [REDACTED:known-secret]")


def test_an_expired_session_is_begun_again():
    def expire(seen, _):
        return seen.what == "tools/call" and seen.headers["mcp-session-id"] == "s1" and (404, {}, "")

    log, got = converse(expire, replies=3)
    assert [(seen.what, seen.headers.get("mcp-session-id")) for seen in log[4:7]] == [
        ("initialize", None),
        ("notifications/initialized", "s2"),
        ("tools/call", "s2"),
    ]
    assert got[1]["method"] == "notifications/tools/list_changed" and got[2]["result"]["content"]


def test_a_broken_stream_is_resumed_and_the_call_is_not_repeated():
    def break_off(seen, _):
        if seen.what == "tools/call":
            return 200, EVENTS, "id: e1\nretry: 1\ndata:\n\ndata: {"
        if seen.headers.get("last-event-id") == "e1":
            return 200, EVENTS, f"data: {result(seen._replace(id=2), text('late'))}\n\n"
        return None

    log, got = converse(break_off)
    assert [seen.what for seen in log[3:]] == ["tools/call", "GET", "DELETE"] and got[1]["result"] == text(
        "late"
    )


def test_what_the_server_says_unasked():
    notice = {"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": f"a {KEY}"}}
    _, got = converse(on("GET", 200, EVENTS, f"retry: 9000\ndata: {json.dumps(notice)}\n\n"), replies=3)
    assert notice | {"params": {"data": "a [REDACTED:known-secret]"}} in got


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, JSON, '{"error": {"code": 1}}'), "HTTP 401. Give its token with --header"),
        ((500, {}, KEY), "HTTP 500"),
        ((200, {"content-type": "text/html"}, "<html>"), "text/html, and not with MCP"),
        ((202, {}, ""), "nothing, and not with MCP"),
        ((200, EVENTS, ": nothing\n\n"), "without an answer"),
        ((200, JSON, '{"jsonrpc": "2.0", "id": 77, "result": {}}'), "without an answer"),
        (
            (400, JSON, '{"jsonrpc": "2.0", "id": null, "error": {"code": -32602, "message": "Its own"}}'),
            "Its own",
        ),
        ((307, {"location": "http://localhost:9/mcp?a=private"}, ""), "redirects to http://localhost:9/mcp."),
        ((302, {"location": "/login"}, ""), "/login. If you trust"),
        ((308, {"location": "/mcp"}, ""), "in a circle"),
        ((200, JSON | {"content-length": "99"}, "{"), "may have taken effect"),
    ],
)
def test_a_failure_is_explained(answer, message):
    _, got = converse(on("tools/call", *answer))
    error = got[1]["error"]["message"]
    assert got[1]["id"] == 2 and message in error and KEY not in error and "private" not in error
