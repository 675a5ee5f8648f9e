"""`ogr mcp` as a process: how it starts, and how it ends."""

import json
import os
import signal
import subprocess
import sys

import pytest

from support.made_up import made_up

PROXY = [sys.executable, "-m", "openguardrails.cli", "mcp", "--", sys.executable, "-S", "-c"]
ECHO = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    tools = {"tools": [{"name": "echo"}]}
    result = tools if request["method"] == "tools/list" else {"structuredContent": request["params"]["arguments"]}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
sys.exit(3)
"""
PING = b'{"jsonrpc":"2.0","id":1,"method":"ping"}\n'


def started(script):
    return subprocess.Popen(
        [*PROXY, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_large_calls_from_a_file_are_all_answered_before_it_ends(workspace):
    arguments = {"text": "é word " * 30_000}
    call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "echo", "arguments": arguments}}
    (workspace / "calls").write_text("\r\n\n".join(json.dumps(call | {"id": id}) for id in range(4)))
    with (workspace / "calls").open() as calls:
        done = subprocess.run([*PROXY, ECHO], stdin=calls, capture_output=True, timeout=60)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(r["id"], r["result"]["structuredContent"]) for r in replies] == [
        (id, arguments) for id in range(4)
    ]
    assert (done.returncode, done.stderr) == (3, b"")


def test_when_the_server_dies_the_client_is_told_and_its_last_words_are_masked():
    body = made_up("{alnum:64}")
    lines = [
        "-----BEGIN OPENSSH PRIVATE KEY-----\n",
        f"{body}\n",
        "-----END OPENSSH PRIVATE KEY-----\n",
        "Bye",
    ]
    script = f"import os, time\ninput()\nfor line in {lines}: os.write(2, line.encode()); time.sleep(0.05)\n"
    with started(f"{script}os.kill(os.getpid(), 9)") as proxy:
        proxy.stdin.write(PING)
        proxy.stdin.flush()
        assert "signal 9" in json.loads(proxy.stdout.read())["error"]["message"]
        errors = proxy.stderr.read().decode()
        assert proxy.wait(60) == 137 and errors.endswith("Bye") and body not in errors


def test_a_signal_reaches_the_server_and_one_that_ignores_it_is_killed():
    script = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: print("not yet", file=sys.stderr, flush=True))
print(os.getpid(), file=sys.stderr, flush=True)
time.sleep(60)
"""
    with started(script) as proxy:
        server = int(proxy.stderr.readline())
        proxy.send_signal(signal.SIGTERM)
        assert proxy.stderr.readline() == b"not yet\n" and proxy.wait(60) == 137
    with pytest.raises(ProcessLookupError):
        os.kill(server, 0)


def test_a_server_that_cannot_start():
    done = subprocess.run(
        [*PROXY[:5], "no-such-server"], input="", capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (1, "") and "can't start 'no-such-server'" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give the server's command"),
        (["--url", "http://127.0.0.1:9", "--", "server"], "not both"),
        (["--url", "localhost/mcp"], "https://HOST/PATH"),
        (["--url", "http://127.0.0.1:port"], "https://HOST/PATH"),
        (["--header", "A: b", "server"], "needs --url"),
        (["--url", "http://127.0.0.1:9", "--header", "Bearer hunter2"], "header 1"),
        (["--url", "http://127.0.0.1:9", "--header", "A: hunter2\nB: c"], "can't carry"),
        (["--url", "http://127.0.0.1:9", "--header", "A: ${NOT_SET}"], "NOT_SET is not set"),
        (["--name", "__", "server"], "letters"),
        (["--policy", "missing.json", "server"], "missing.json"),
    ],
)
def test_bad_usage(ogr, arguments, message):
    result = ogr("mcp", *arguments)
    assert result.exit_code == 2 and message in result.output and "hunter2" not in result.output
