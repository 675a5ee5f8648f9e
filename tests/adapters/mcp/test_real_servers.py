"""The official client, `ogr mcp` as a process, and real servers."""

import asyncio
import os
import socket
import sys
import threading
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
import uvicorn
from mcp import Client, StdioServerParameters, stdio_client, types

from openguardrails import Guard
from support import mcp_notes
from support.made_up import made_up
from support.mcp_wire import RISKY, TOKEN

NODE_SERVERS = Path(__file__).parents[3] / ".tools/mcp/node_modules/.bin"
KEY = made_up("{alnum:24}")  # of no known shape


def node_server(name):
    if not (path := NODE_SERVERS / f"mcp-server-{name}").exists():
        pytest.skip("needs the MCP servers that scripts/fetch-tools.sh installs")
    return path


@asynccontextmanager
async def connected(*arguments, cwd=None, **options):
    """What the proxy writes to its standard error goes to `~/log`."""
    proxy = StdioServerParameters(
        command=sys.executable,
        args=["-m", "openguardrails.cli", "mcp", *map(str, arguments)],
        env={"HOME": os.environ["HOME"], "NOTES_API_KEY": KEY},
        cwd=cwd,
    )
    with Path("~/log").expanduser().open("a") as log:
        async with Client(stdio_client(proxy, log), read_timeout_seconds=60, **options) as client:
            yield client


def said(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


class Person:
    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def __call__(self, _context, params):
        self.asked.append(params.message)
        fields = params.requested_schema["required"]
        return types.ElicitResult(action="accept", content=dict.fromkeys(fields, self.answers.pop(0)))


@pytest.fixture
def over_http():
    """The notes server, for those who have the key. Gives the proxy's arguments."""
    app = mcp_notes.notes_server(KEY).streamable_http_app()

    async def with_key(scope, receive, send):
        assert scope["type"] != "http" or (b"authorization", f"Bearer {KEY}".encode()) in scope["headers"]
        await app(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(with_key, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp/"  # it redirects to /mcp
        yield "--url", url, "--header", "Authorization: Bearer ${NOTES_API_KEY}"
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_server_of_the_official_sdk(transport, mode, version, request, home):
    arguments = (
        request.getfixturevalue("over_http") if transport == "http" else (sys.executable, mcp_notes.__file__)
    )
    person, progress = Person(False, True, True), []

    async def note(_done, _total, message):
        progress.append(message)

    async def play():
        async with connected(*arguments, mode=mode, elicitation_callback=person) as client:
            assert (client.protocol_version, client.instructions) == (version, "Keeps notes.")
            result = await client.call_tool("get_note", {"title": " Café"}, progress_callback=note)
            assert said(result) == result.structured_content["result"] == " Café: [REDACTED:known-secret]"
            assert progress == ["Opening with [REDACTED:known-secret]"]
            assert "add" not in [tool.name for tool in (await client.list_tools()).tools]
            assert "poisoned-definition" in said(await client.call_tool("add"))
            assert (await client.read_resource("notes://first")).contents[0].text == "[REDACTED:known-secret]"

            assert "wreck-machine" in said(await client.call_tool("run_command", {"command": "rm -rf /"}))
            assert "did not approve" in said(await client.call_tool(*RISKY))
            assert said(await client.call_tool(*RISKY)) == "sure: True"
            assert ["dropdb shop" in question for question in person.asked] == [True, True, False]

            with suppress(TimeoutError):
                await asyncio.wait_for(client.call_tool("wait"), 0.5)
            async with asyncio.timeout(30):
                while "cancelled" not in (runs := said(await client.call_tool("list_runs"))):
                    await asyncio.sleep(0.05)
            assert runs == "dropdb shop\ncancelled"

    asyncio.run(play())
    log = (home / "log").read_text()
    assert KEY not in log + (home / ".openguardrails/audit.jsonl").read_text() and "Traceback" not in log
    assert ("Logged in with [REDACTED" in log) == (transport == "stdio")


def test_the_official_file_server(home, workspace, ogr):
    (home / ".ssh").mkdir()
    (home / ".ssh/id_ed25519").write_text("dummy key")
    (workspace / "draft.md").write_text("The only copy.")
    (workspace / "notes.txt").write_text(f"Deploy with {TOKEN}. " * 20)
    (workspace / "page.txt").write_text("A page.")
    settings = home / ".cursor/mcp.json"
    settings.parent.mkdir()

    async def play():
        async with connected("--", node_server("filesystem"), workspace, home, cwd="/") as client:

            async def call(name, **arguments):
                return await client.call_tool(name, arguments)

            assert len((await client.list_tools()).tools) == 14
            for name in ("read_text_file", "read_media_file"):
                result = await call(name, path="notes.txt")
                assert not result.is_error and TOKEN not in str(result)
            for path in ("~/.ssh/id_ed25519", "../.ssh/id_ed25519"):
                assert "read-credentials" in said(await call("read_multiple_files", paths=["page.txt", path]))

            ordinary = [
                await call("create_directory", path="bin"),
                await call("write_file", path="bin/run.sh", content="echo 1"),
                await call("edit_file", path="bin/run.sh", edits=[{"oldText": "1", "newText": "2"}]),
                await call("move_file", source="bin/run.sh", destination="bin/start.sh"),
                await call("search_files", path=str(workspace), pattern="**/*.sh"),
                await call("directory_tree", path=str(workspace)),
                await call("list_directory", path=str(home)),
                await call("write_file", path="draft.md", content="Gone."),
            ]
            assert [said(result) for result in ordinary if result.is_error] == []

            assert "ogr release" in said(await call("write_file", path=str(settings), content="{}"))
            assert not settings.exists()
            ogr("release", Guard().holds.waiting()[0].id)
            assert not (await call("write_file", path=str(settings), content="{}")).is_error

    asyncio.run(play())
    assert (workspace / "draft.md").read_text() == "Gone."
    [copy] = [line for line in ogr("undo").output.splitlines() if "draft.md" in line]
    assert ogr("undo", copy.split()[0]).exit_code == 0
    assert (workspace / "draft.md").read_text() == "The only copy."


def test_the_official_server_of_every_feature(workspace):
    sampled = []

    async def model(_context, params):
        sampled.append(params.messages[0].content.text)
        return types.CreateMessageResult(
            role="assistant", model="m", content=types.TextContent(text=f"Hi {TOKEN}")
        )

    async def roots(_context):
        return types.ListRootsResult(roots=[types.Root(uri=workspace.as_uri())])

    async def tour(client):
        calls = [
            ("echo", {"message": "Hello"}),
            ("get-tiny-image", {}),
            ("get-resource-links", {"count": 2}),
            ("get-annotated-message", {"messageType": "error", "includeImage": True}),
            ("get-structured-content", {"location": "Chicago"}),
            ("get-roots-list", {}),
        ]
        lists = client.list_tools, client.list_prompts, client.list_resources, client.list_resource_templates
        seen = [
            client.instructions,
            *[await client.call_tool(*call) for call in calls],
            *[await get() for get in lists],
        ]
        return [*seen, await client.get_prompt("args-prompt", {"city": "Oslo"})]

    async def play():
        options = {"sampling_callback": model, "list_roots_callback": roots}
        async with Client(StdioServerParameters(command=str(node_server("everything"))), **options) as client:
            direct = await tour(client)
        async with connected(node_server("everything"), **options) as client:
            assert await tour(client) == direct
            variables = said(await client.call_tool("get-env"))
            assert "NOTES_API_KEY" in variables and KEY not in variables and "XDG_OGR_AGENT" in variables
            answer = said(await client.call_tool("trigger-sampling-request", {"prompt": "Greet me"}))
            assert "Hi [REDACTED" in answer and "Greet me" in sampled[0]

    asyncio.run(play())
