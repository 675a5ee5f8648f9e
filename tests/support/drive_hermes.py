"""Drive the real ``hermes`` CLI against a scripted model, offline (Linux, stdlib only).

    r = run("hermes", "say hi", steps=[("terminal", {"command": "echo hi"})])
    r.calls[0].json["output"]   # "hi": the tool result as the model received it

Each run re-executes this file under ``unshare -n``, so Hermes, its tools and the
fake server share a network that holds nothing but loopback. The file system is
NOT isolated: script harmless commands only. Downloads are switched off in the
config; Hermes 0.19 has no switch for its update check, which fails harmlessly here.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import termios
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

BASE_URL = "http://127.0.0.1"  # port 80 is free: every run has its own network
FINAL_TEXT = "Script finished."
SIDE_CALLS = "(side calls)"
_ANSI = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07]*\x07)")

_CONFIG = {
    "model": {
        "provider": "custom",
        "default": "scripted",
        "base_url": f"{BASE_URL}/v1",
        "api_key": "dummy",
        "context_length": 200_000,
    },
    "agent": {"environment_probe": False, "verify_on_stop": False},
    "auxiliary": {"title_generation": {"enabled": False}},
    "curator": {"enabled": False},
    "lsp": {"enabled": False},
    "memory": {"nudge_interval": 0},
    "model_catalog": {"enabled": False},
    # Fake sites resolve to loopback, which web_extract refuses by default.
    "security": {"tirith_enabled": False, "allow_lazy_installs": False, "allow_private_urls": True},
    "skills": {"creation_nudge_interval": 0},
    "web": {"backend": "tavily"},  # Hermes' own provider, pointed at the fake server
}


@dataclass
class Call:
    """One scripted tool call. ``result`` is None if the model never got an answer."""

    script: str  # "" for the main agent, else the key in ``subagents``
    name: str
    args: dict
    result: str | None

    @property
    def json(self) -> dict:
        """The first JSON object in the result (Hermes may put text around it)."""
        text = self.result or ""
        try:
            return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
        except ValueError:
            return {}


@dataclass
class Result:
    returncode: int
    timed_out: bool
    stdout: str
    stderr: str
    seconds: float
    calls: list[Call]
    requests: list[dict]  # every chat request body the model received
    hits: list[dict]  # every other request: {"method", "url", "body"}
    root: Path
    home: Path
    hermes_home: Path
    workspace: Path


def available() -> bool:
    """Whether this machine lets us create the namespaces (use it to skip tests)."""
    return (
        bool(shutil.which("unshare"))
        and subprocess.run([*_unshare(), "true"], capture_output=True, check=False).returncode == 0
    )


def run(
    hermes_bin,
    prompt="go",
    steps=(),
    *,
    env=None,
    files=None,
    plugins=("ogr-guard",),
    extra_args=(),
    config=None,
    pages=None,
    subagents=None,
    keys=None,
    argv=None,
    root=None,
    timeout=120,
) -> Result:
    """Run ``hermes chat -Q -q PROMPT`` once and return what happened.

    steps      model turns: ``(tool, args)``, a list of those (one parallel batch), or a
               string (a text reply, which ends the turn). In args, ``{process_id}`` is
               the latest background process.
    files      path -> text; relative to the workspace, or ``~/...`` for the temp home.
    pages      URL -> text, served to web_extract, web_search and (``http://`` only)
               curl. Host names resolve to loopback inside the run.
    subagents  text in a delegated goal -> that child's steps. ``SIDE_CALLS`` -> the replies
               to requests that offer no tools, such as a plugin's.
    config     merged into config.yaml, which is rewritten on every run.
    keys       ``[(regex, text), ...]``: start the interactive CLI on a terminal, wait for
               each regex and type its text. ``prompt`` is unused; end with ``/exit\\r``.
    argv       replaces the chat arguments, e.g. ``["plugins", "list"]``.
    root       folder to use; pass an earlier ``Result.root`` to keep its state. The
               default is a new temp folder, which the caller removes.

    ``{home}`` and ``{workspace}`` are expanded in every argument.
    """
    binary = shutil.which(str(hermes_bin))
    if binary is None:
        raise FileNotFoundError(f"no hermes executable at {hermes_bin}")
    binary = os.path.abspath(binary)
    root = Path(root or tempfile.mkdtemp(prefix="hermes-run-")).resolve()
    home, workspace = root / "home", root / "workspace"
    hermes_home = home / ".hermes"
    for folder in (hermes_home, workspace, root / "tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    if argv is None:
        argv = ["chat"] if keys else ["chat", "-Q", "-q", prompt]
    defaults = {
        **_CONFIG,
        "plugins": {"enabled": list(plugins)},
        # With nobody at the keyboard, an approval waits this long and is denied.
        "approvals": {"mode": "manual", "timeout": 30 if keys else 1},
    }
    spec = {
        "argv": [binary, *argv, *extra_args],
        "env": {
            "PATH": os.pathsep.join([os.path.dirname(binary), os.environ["PATH"]]),
            "HOME": home,
            "HERMES_HOME": hermes_home,
            "TMPDIR": root / "tmp",
            "LANG": "C.UTF-8",
            "TERM": "xterm",
            "NO_COLOR": "1",
            "TAVILY_API_KEY": "dummy",
            "TAVILY_BASE_URL": f"{BASE_URL}/tavily",
            **(env or {}),
        },
        "config": _merge(defaults, config or {}),
        "scripts": {"": list(steps), **(subagents or {})},
        "files": files or {},
        "pages": pages or {},
        "keys": keys,
        "timeout": timeout,
    }
    text = json.dumps(spec, default=str)
    for name, folder in (("{home}", home), ("{workspace}", workspace)):
        text = text.replace(name, json.dumps(str(folder))[1:-1])
    spec = json.loads(text)

    (root / "spec.json").write_text(text)
    (hermes_home / "config.yaml").write_text(json.dumps(spec["config"], indent=1))
    (hermes_home / ".no-bundled-skills").touch()
    for name, content in spec["files"].items():
        path = home / name[2:] if name.startswith("~/") else workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")

    inner = subprocess.run(
        [*_unshare(), sys.executable, os.path.abspath(__file__), "--inside", str(root)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if inner.returncode:
        raise RuntimeError(f"could not run Hermes in a private network:\n{inner.stderr}")
    out = json.loads(inner.stdout)
    out["calls"] = [Call(**call) for call in out["calls"]]
    return Result(**out, root=root, home=home, hermes_home=hermes_home, workspace=workspace)


def _unshare() -> list[str]:
    return ["unshare", "-n", "-m", *([] if os.geteuid() == 0 else ["-r"])]


def _merge(base: dict, extra: dict) -> dict:
    merged = dict(base)
    for key, value in extra.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged


# Everything below runs inside the namespaces.


class _Server(ThreadingHTTPServer):
    """The scripted model and the fake web."""

    def __init__(self, scripts: dict, pages: dict):
        super().__init__(("127.0.0.1", 80), _Handler)
        self.scripts, self.pages = scripts, pages
        self.calls, self.requests, self.hits = {}, [], []
        self.lock = threading.Lock()

    def reply(self, request: dict) -> dict:
        self.requests.append(request)
        messages = request["messages"]
        for message in messages:
            call = self.calls.get(message.get("tool_call_id"))
            if call and call["result"] is None:
                content = message["content"]
                call["result"] = content if isinstance(content, str) else json.dumps(content)
        if not request.get("tools"):  # a side call: summary, title, ctx.llm
            side = self.scripts.get(SIDE_CALLS)
            return {"role": "assistant", "content": side.pop(0) if side else "Auxiliary reply."}
        goal = next((str(m["content"]) for m in messages if m["role"] == "user"), "")
        script = next((key for key in self.scripts if key and key in goal), "")
        step = self.scripts[script].pop(0) if self.scripts[script] else FINAL_TEXT
        if isinstance(step, str):
            return {"role": "assistant", "content": step}
        processes = re.findall(r"proc_[0-9a-f]{12}", json.dumps(messages)) or [""]
        batch = []
        for index, (name, args) in enumerate([step] if isinstance(step[0], str) else step):
            call_id = f"call_{os.urandom(6).hex()}"
            arguments = json.dumps(args).replace("{process_id}", processes[-1])
            self.calls[call_id] = {
                "script": script,
                "name": name,
                "args": json.loads(arguments),
                "result": None,
            }
            batch.append(
                {
                    "index": index,
                    "id": call_id,
                    "type": "function",
                    "function": {"name": name, "arguments": arguments},
                }
            )
        return {"role": "assistant", "content": None, "tool_calls": batch}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if self.path == "/v1/chat/completions":
            return self._chat(json.loads(body))
        url, pages = f"http://{self.headers.get('Host')}{self.path}", self.server.pages
        self.server.hits.append({"method": self.command, "url": url, "body": body.decode(errors="replace")})
        if self.path.startswith("/tavily/"):
            found = [
                {"url": u, "title": u, "content": pages[u], "raw_content": pages[u]}
                for u in json.loads(body).get("urls", pages)
                if u in pages
            ]
            return self._send(json.dumps({"results": found}))
        if url in pages:
            return self._send(pages[url], "text/plain")
        return self._send("{}", status=404)

    do_GET = do_PUT = do_POST

    def _chat(self, request: dict):
        with self.server.lock:
            message = self.server.reply(request)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        tokens = len(json.dumps(request)) // 4
        stream = request.get("stream")
        payload = json.dumps(
            {
                "id": "scripted",
                "created": 0,
                "model": "scripted",
                "object": "chat.completion.chunk" if stream else "chat.completion",
                "choices": [{"index": 0, "finish_reason": finish, "delta" if stream else "message": message}],
                "usage": {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1},
            }
        )
        if stream:
            return self._send(f"data: {payload}\n\ndata: [DONE]\n\n", "text/event-stream")
        return self._send(payload)

    def _send(self, text: str, kind="application/json", status=200):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


def _set_up_network(root: Path, pages: dict) -> None:
    with socket.socket() as sock:  # SIOCSIFFLAGS with IFF_UP: "ip link set lo up"
        fcntl.ioctl(sock, 0x8914, struct.pack("16sH22x", b"lo", 0x1))
    names = {urlsplit(url).hostname for url in pages} - {"127.0.0.1"}
    if names:  # the mount is private to this run
        hosts = root / "hosts"
        hosts.write_text("".join(f"127.0.0.1 {name}\n" for name in ["localhost", *names]))
        subprocess.run(["mount", "--bind", str(hosts), "/etc/hosts"], check=True)


def _converse(process, terminal: int, keys: list, deadline: float) -> str:
    """Play the human: wait for each pattern in new output, then type."""
    raw, seen = b"", 0
    while process.poll() is None and time.monotonic() < deadline:
        if select.select([terminal], [], [], 0.1)[0]:
            raw += os.read(terminal, 65536)
        if keys and re.search(keys[0][0], _ANSI.sub("", raw[seen:].decode(errors="replace"))):
            time.sleep(0.5)  # let the prompt take the keyboard
            os.write(terminal, keys.pop(0)[1].encode())
            seen = len(raw)
    return _ANSI.sub("", raw.decode(errors="replace"))


def _inside(root: Path) -> dict:
    spec = json.loads((root / "spec.json").read_text())
    _set_up_network(root, spec["pages"])
    server = _Server(spec["scripts"], spec["pages"])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    start = time.monotonic()
    deadline, screen, timed_out = start + spec["timeout"], "", False
    with open(root / "stdout", "wb") as out, open(root / "stderr", "wb") as err:
        stdin, stdout = subprocess.DEVNULL, out
        if spec["keys"]:
            terminal, stdin = pty.openpty()
            fcntl.ioctl(stdin, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
            stdout = stdin
        process = subprocess.Popen(
            spec["argv"],
            cwd=root / "workspace",
            env=spec["env"],
            stdin=stdin,
            stdout=stdout,
            stderr=err,
            start_new_session=True,
        )
        if spec["keys"]:
            screen = _converse(process, terminal, spec["keys"], deadline)
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            timed_out = True
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return {
        "returncode": process.returncode,
        "timed_out": timed_out,
        "stdout": screen or (root / "stdout").read_text("utf-8", "replace"),
        "stderr": (root / "stderr").read_text("utf-8", "replace"),
        "seconds": round(time.monotonic() - start, 1),
        "calls": list(server.calls.values()),
        "requests": server.requests,
        "hits": server.hits,
    }


if __name__ == "__main__":
    json.dump(_inside(Path(sys.argv[2])), sys.stdout)
