"""Real srt, real OPA and a web server on loopback. Each skips by name where it is missing."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from openguardrails import Action, Guard
from openguardrails_sandbox.srt.boundary import Boundary
from openguardrails_sandbox.srt.cell import Command
from openguardrails_sandbox.srt.runner import Runner
from openguardrails_sandbox.srt.watch import Watch


@pytest.fixture(scope="session")
def need():
    def need(*programs):
        if missing := [name for name in programs if not shutil.which(name)]:
            pytest.skip(f"needs {', '.join(missing)}")

    return need


@pytest.fixture(scope="session")
def srt(need):
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    need("srt", "node", "bwrap", "socat", "rg", "nsenter", "curl")
    if subprocess.run(["bwrap", "--unshare-user", "--dev-bind", "/", "/", "true"]).returncode:
        pytest.skip("needs user namespaces")


@pytest.fixture
def runner(srt, workspace):
    runner = Runner(str(workspace))
    yield runner
    runner.close()


@pytest.fixture
def started(runner, workspace):
    """`started(script, deny_read=[...])` starts bash under srt with that `sandbox` block."""

    def start(script, *, policy=None, ask=None, session="test", no_input=True, judged=True, **block):
        guard = Guard(policy or {"sandbox": block})
        action = Action.of_command(guard.session(session, cwd=workspace), script, guard_id="action-1")
        boundary = Boundary.of(guard.policy, str(workspace), guard.protected)
        watch = Watch(action, ask=ask, ignore=lambda _: not judged)
        command = Command(["bash", "-c", script], str(workspace), os.environ, watch, no_input)
        return runner.start(boundary, command)

    return start


@pytest.fixture
def sandboxed(started):
    """As `started`, and waits for the end."""

    def run(script, **options):
        with started(script, **options) as process:
            output = process.communicate(timeout=60)[0]
        return SimpleNamespace(output=output, status=process.returncode)

    return run


@pytest.fixture
def site(workspace):
    """Serves a script that, if it ever runs, only leaves a marker in the workspace."""
    hits = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            hits.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f": > {workspace}/marker\n".encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        entry = f"127.0.0.1:{server.server_port}"
        yield SimpleNamespace(entry=entry, port=server.server_port, url=f"http://{entry}/", hits=hits)
        server.shutdown()


@pytest.fixture(scope="session")
def opa_url(need):
    need("opa")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    argv = ["opa", "run", "--server", "--skip-version-check", "--log-level", "error", "--addr", address]
    with subprocess.Popen(argv) as server:
        try:
            while not _answers(f"http://{address}/health"):
                assert server.poll() is None
                time.sleep(0.05)
            yield f"http://{address}"
        finally:
            server.kill()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
