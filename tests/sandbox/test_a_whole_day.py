"""A day's work on a web app, in real Hermes, goes the same with and without srt."""

import io
import json
import os
import re
import sys
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import drive_hermes

# The user's machine: a database, a package index, a git host, and a browser that waits for the dev server.
MACHINE = """\
#!/bin/bash
cd ~ && git init -q --bare -b main hosted/shop.git
valkey-server --port 6379 --bind 127.0.0.1 --save '' >/dev/null & servers=$!
PYTHON -m http.server 8080 -b 127.0.0.1 -d INDEX >/dev/null 2>&1 & servers+=" $!"
"$(git --exec-path)/git-daemon" --listen=127.0.0.1 --base-path=hosted --export-all --enable=receive-pack &
servers+=" $!"
curl -sf --retry 200 --retry-delay 1 --retry-all-errors -o browser localhost:8000/browser & servers+=" $!"
echo "export PATH=BIN:$(dirname "$(command -v npm)"):$(dirname "$(command -v socat)"):/usr/bin:/bin" > .bash_profile
cd "$OLDPWD" && git init -q -b main
PATH=BIN:$PATH BIN/hermes "$@"
kill $servers 2>/dev/null
"""
APP = """\
import socket
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from greeting import greet


def count(name):
    with socket.create_connection(("localhost", 6379)) as valkey:
        valkey.sendall(f"INCR {name}\\r\\n".encode())
        return int(valkey.recv(64)[1:])


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{greet(self.path[1:])} #{count(self.path)}".encode())
        self.wfile.flush()
        open(f"{sys.argv[1]}.{self.path[1:]}", "w").close()


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", 8000), Page).serve_forever()
"""
TESTS = """\
import unittest
import app


class Counting(unittest.TestCase):
    def test_goes_up(self):
        self.assertEqual(app.count("tests") + 1, app.count("tests"))
"""
CODE = """\
import urllib.request
from hermes_tools import terminal
print(urllib.request.urlopen("http://localhost:8000/code").read().decode(), open("/tmp/MARK/todo").read())
print(terminal("git branch --show-current")["output"])
"""
PIP = "pip install -q --disable-pip-version-check -i http://index.test:8080/simple --trusted-host index.test"


def write(path, content):
    return "write_file", {"path": path, "content": content}


# Each step, with something that its result must hold. Text is a shell command.
DAY = [
    ("git config user.name Dev && git config user.email dev@shop.test && git config user.name", "Dev"),
    (write(".gitignore", ".venv\nnode_modules\n__pycache__\npackage-lock.json\n"), "bytes_written"),
    (write("app.py", APP), "bytes_written"),
    (write("test_app.py", TESTS), "bytes_written"),
    ("python -m venv .venv && . .venv/bin/activate", ""),
    (f"{PIP} greeting && python -c 'import greeting; print(greeting.greet(1))'", "hello 1"),
    (
        "npm install -s --no-audit --registry http://index.test:8080/npm pad && node -p 'require(\"pad\")'",
        "padded",
    ),
    ("printf 'PING\\r\\n' | socat - TCP:127.0.0.1:6379", "PONG"),
    (
        ("terminal", {"command": ".venv/bin/python app.py /tmp/MARK 2>/tmp/MARK.log", "background": True}),
        "started",
    ),
    ("curl -s --retry 15 --retry-delay 1 --retry-connrefused localhost:8000/curl", "hello curl #1"),
    ("curl -s http://127.0.0.1:8000/curl && grep -c /curl /tmp/MARK.log", "hello curl #22"),
    ("python -m unittest -q 2>&1 | tail -n 1", "OK"),
    ("git add -A && git commit -qm 'Add the shop' && git ls-files", "package.json"),
    (
        "git remote add origin git://localhost/shop.git && git push -qu origin main && git status -sb",
        "origin/main",
    ),
    ("git switch -qc wip && echo a > a && git add a && git commit -qm A && git push -qu origin wip", ""),
    ("git branch -m feature && git config branch.feature.remote", "origin"),
    ("git worktree add -q -b fix ../hotfix main && cd ../hotfix && echo b > b && ls", "app.py"),
    (write("{workspace}/../hotfix/c", "c\n"), "bytes_written"),
    ("git add -A && git commit -qm B && git push -q origin fix:main && cd {workspace}", ""),
    ("git fetch -q && git rebase -q origin/main && git log --format=%s", "A\\nB\\nAdd the shop"),
    ("git worktree remove ../hotfix && git branch -qd fix && git worktree list | wc -l", "1"),
    ("git clone -q git://localhost/shop.git reference && ls reference", "test_app.py"),
    ("git -C reference config pull.ff only && rm -rf reference && git status --short", ""),
    (write("/tmp/MARK/todo", "ship it\n"), "bytes_written"),
    ("cd /tmp/MARK && echo 'echo from a script' > run.sh && cat todo", "ship it"),
    ("sh run.sh && pwd", "from a script\\n/tmp/MARK"),
    (("patch", {"path": "todo", "old_string": "ship", "new_string": "shipped"}), "success"),
    (("search_files", {"pattern": "shipped", "path": "/tmp/MARK"}), "/tmp/MARK/todo"),
    (("read_file", {"path": "/tmp/MARK/run.sh"}), "from a script"),
    ("git clone -q {workspace} copy && cd copy", ""),
    ("git reset -q --hard HEAD && git config pull.ff only && cd {workspace}", ""),
    (("execute_code", {"code": CODE}), "hello code #1 shipped it"),
    ("ogr gate /tmp/MARK/todo --to slack:#ops", "AUTO-POST"),
    ("for _ in {1..100}; do test -e /tmp/MARK.browser || sleep 0.1; done", ""),
    (("process", {"action": "kill", "session_id": "{process_id}"}), "killed"),
    ("git push -q origin HEAD:feature && git ls-remote -q --heads", "refs/heads/feature"),
    ("rm -rf /tmp/MARK /tmp/MARK.*", ""),
]


def make_index(folder):
    (folder / "simple/greeting").mkdir(parents=True)
    with zipfile.ZipFile(folder / "simple/greeting/greeting-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.py", "def greet(name):\n    return f'hello {name}'\n")
        wheel.writestr(
            "greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n"
        )
        wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("greeting-1.0.dist-info/RECORD", "")
    (folder / "npm").mkdir()
    manifest = {"name": "pad", "version": "1.0.0", "dist": {"tarball": "http://index.test:8080/npm/pad.tgz"}}
    (folder / "npm/pad").write_text(json.dumps({"name": "pad", "versions": {"1.0.0": manifest}}))
    with tarfile.open(folder / "npm/pad.tgz", "w:gz") as package:
        for name, text in ("package.json", json.dumps(manifest)), ("index.js", "module.exports = 'padded'"):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            package.addfile(member, io.BytesIO(text.encode()))


def play(machine, root, sandbox):
    """What the model got back from each call, without what differs between any two runs."""
    hosts = ["index.test:8080", "127.0.0.1:8080", "localhost:6379", "localhost:9418"]
    policy = {"sandbox": {"egress_allowlist": hosts}, "gate": {"internal": ["slack:#ops"]}}
    with tempfile.TemporaryDirectory() as short:
        mark = f"day-{os.path.basename(short)[-6:].replace('_', '0')}"
        steps = [("terminal", {"command": step}) if isinstance(step, str) else step for step, _ in DAY]
        result = drive_hermes.run(
            machine,
            steps=json.loads(json.dumps(steps).replace("MARK", mark)),
            files={"~/.openguardrails/policy.json": json.dumps(policy), "package.json": "{}\n"},
            pages={"http://index.test/": ""},
            env={"OGR_SANDBOX": sandbox, "TMPDIR": short, "npm_config_update_notifier": "false"}
            | dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2020-01-01T00:00:00Z"),
            extra_args=["--yolo"],
            root=root,
            timeout=300,
        )
    varying = r'proc_[0-9a-f]+|"(?:pid|duration_seconds)": [\d.]+|bash: [^"]*(?:tcsetattr|job control)[^"]*'
    texts = (re.sub(varying, "", call.result or "") for call in result.calls)
    return [text.replace(str(root), "").replace(mark, "MARK") for text in texts]


def test_a_whole_day_goes_the_same_with_and_without_srt(srt, hermes, need, tmp_path):
    need("git", "npm", "valkey-server")
    make_index(tmp_path / "index")
    machine = tmp_path / "machine" / "start"
    machine.parent.mkdir()
    words = {"PYTHON": sys.executable, "INDEX": tmp_path / "index", "BIN": Path(sys.executable).parent}
    machine.write_text(re.sub("|".join(words), lambda word: str(words[word[0]]), MACHINE))
    machine.chmod(0o755)
    with ThreadPoolExecutor() as pool:
        free, confined = pool.map(
            lambda way: play(machine, tmp_path / f"way{len(way)}", way), ["argv", "srt"]
        )
    for (step, expected), without, within in zip(DAY, free, confined, strict=True):
        assert expected in without and not re.search(r'"exit_code": [1-9]|OpenGuardrails', without), step
        assert within == without, step
    for root in tmp_path.glob("way*"):
        assert (root / "home/browser").read_text() == "hello browser #1"
        assert sorted(os.listdir(root / "home/hosted/shop.git/refs/heads")) == ["feature", "main", "wip"]
    trail = (tmp_path / "way3/home/.openguardrails/audit.jsonl").read_text()
    assert '"sandbox":"srt"' in trail and "sandbox denied" not in trail
