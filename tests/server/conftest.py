import json
import socket
import threading

import httpx
import pytest
import uvicorn

from openguardrails.contract import environment
from openguardrails.server.app import create_app
from openguardrails.server.process import Judging
from openguardrails.server.settings import Settings, load_tenants
from server.clients import KEY, Client


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Start a server on threads, and return its client. Those of one test share their store."""
    running = []

    def start(policy=None, tenants=None, **limits):
        monkeypatch.setenv("OGR_API_KEY", KEY)
        if isinstance(policy, dict):
            (tmp_path / "policy.json").write_text(json.dumps(policy))
            policy = str(tmp_path / "policy.json")
        limits = {"requests_per_minute": 10_000, "body_bytes": 1 << 20, "deadline_seconds": 60} | limits
        settings = Settings(tenants=load_tenants(tenants, policy), **limits)

        def launch(line):
            judging = threading.Thread(target=Judging(settings, line).serve, daemon=True)
            judging.start()
            return judging.join

        app = create_app(settings, launch)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        listener = socket.create_server(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        http = httpx.Client(base_url=address, trust_env=False, verify=False, timeout=60)
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        running.append((server, http))
        http.get("/v1/health")
        return Client(http)

    yield start
    for server, http in running:
        http.close()
        server.should_exit = True


@pytest.fixture
def client(serve):
    return serve()


@pytest.fixture
def trail():
    """The records of the audit trail so far."""

    def read(name="audit.jsonl"):
        path = environment.home() / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    return read
