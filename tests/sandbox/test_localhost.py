"""One localhost for a session, joined to the user's only port by port."""

import socket
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from openguardrails import Guard, load_policy
from openguardrails.contract import environment
from openguardrails.policy import policy_in_force
from openguardrails_sandbox.srt.guard_ports import guard_ports

SERVER = """
import socket, sys, threading
def echo(listener):
    while True:
        with listener.accept()[0] as client, client.makefile("rb") as request:
            client.sendall(b"inside:" + request.read())
for port in sys.argv[1:]:
    threading.Thread(target=echo, args=[socket.create_server(("", int(port)))], daemon=True).start()
print("up", flush=True)
sys.stdin.read()
"""


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


@contextmanager
def serving(started, workspace, *ports, **options):
    (workspace / "server.py").write_text(SERVER)
    script = f"{sys.executable} -I -S server.py {' '.join(map(str, ports))}"
    with started(script, no_input=False, **options) as server:
        assert server.stdout.readline() == "up\n"
        yield
        server.communicate(timeout=60)


def from_outside(port, data=b"hello", address="127.0.0.1"):
    with suppress(ConnectionRefusedError), socket.create_connection((address, port), 30) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as reply:
            return reply.read()
    return None


def once_published(port):
    deadline = time.monotonic() + 30
    while (reply := from_outside(port)) is None and time.monotonic() < deadline:
        time.sleep(0.05)
    return reply


def test_a_server_is_reached_by_later_commands_and_by_the_user(
    started, sandboxed, workspace, site, monkeypatch
):
    port, guards = free_ports(2)
    monkeypatch.setenv("OGR_JUDGE_URL", f"http://localhost:{guards}/v1")
    with serving(started, workspace, port, guards, site.port):
        assert once_published(port) == b"inside:hello"
        large = bytes(range(256)) * 20_000
        assert from_outside(port, large) == b"inside:" + large
        assert from_outside(port, address="127.0.0.2") is None  # so not on every address, as it is inside
        assert from_outside(guards) is None
        assert from_outside(site.port, b"GET / HTTP/1.0\r\n\r\n").startswith(b"HTTP")
        later = sandboxed(f"for p in {port} {site.port}; do echo $p | socat - TCP:localhost:$p; done").output
        assert later.startswith(f"inside:{port}\ninside:{site.port}\n")
        assert f"port {site.port} is taken" in later and f"port {port} is taken" not in later
        assert sandboxed(f"false localhost:{port}").output == ""
        sandboxed("true", publish_ports=False)
        assert from_outside(port) is None
    sandboxed("true")
    assert from_outside(port) is None


def test_only_the_allowed_ports_of_the_user_are_open(sandboxed, started, workspace, site):
    def reaches(*allowed, **block):
        script = (
            f"exec 3<>/dev/tcp/localhost/{site.port} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3"
        )
        return "marker" in sandboxed(script, egress_allowlist=list(allowed), **block).output

    for entry in site.entry, f"localhost:{site.port}", "localhost":
        assert reaches(entry, watch_execs=False) and not reaches(watch_execs=False)
    for entry in f"localhost:{site.port + 1}", f"db.test:{site.port}", f"[::1]:{site.port}":
        assert not reaches(entry)
    assert len(site.hits) == 3
    [unused] = free_ports(1)
    with serving(started, workspace, unused, egress_allowlist=[f"localhost:{unused}"]):
        assert once_published(unused) == b"inside:hello"


def test_a_closed_port_is_asked_about_only_if_the_user_has_a_server_there(sandboxed, site, monkeypatch):
    asked, [unused] = [], free_ports(1)

    def agree(question):
        asked.append(str(question))
        return True

    assert (
        sandboxed(f"curl -s localhost:{unused}; : > /dev/udp/127.0.0.1/{site.port}", ask=agree).output == ""
    )
    assert sandboxed(f"curl -sf {site.url}a {site.url}b", ask=agree).status == 0
    assert len(asked) == 1 and f"localhost:{site.port}" in asked[0]
    held = sandboxed(f"curl -sf {site.url}c")
    [hold] = Guard().holds.waiting()
    assert held.status == 7 and hold.id in held.output
    monkeypatch.setenv("OGR_JUDGE_URL", site.url)
    assert sandboxed(f"curl -sf {site.url}d", ask=agree).status == 7
    assert site.hits == ["/a", "/b"] and len(asked) == 1


def test_a_failure_for_want_of_an_earlier_commands_process_is_explained(sandboxed):
    [unused] = free_ports(1)
    assert "as a background process" in sandboxed(f"h=127.0.0; : 2>/dev/null > /dev/tcp/$h.1/{unused}").output
    assert "only its own processes" in sandboxed("kill -0 4000000").output
    assert sandboxed("false skill x").output == ""


def test_no_unix_socket_of_the_user_can_be_reached(sandboxed, monkeypatch, workspace):
    environment.home().mkdir()
    monkeypatch.chdir(environment.home())  # a socket's path is short
    code = """
import socket, sys
for make in (lambda: socket.socket(socket.AF_UNIX)), (lambda: socket.socketpair()[0]):
    for name in "judge.sock", "\\0ogr-test-judge":
        try:
            make().connect(name)
        except OSError:
            print("refused")
"""
    (workspace / "dial.py").write_text(code)
    with socket.socket(socket.AF_UNIX) as named, socket.socket(socket.AF_UNIX) as abstract:
        for server, name in (named, "judge.sock"), (abstract, "\0ogr-test-judge"):
            server.bind(name)
            server.listen()
        script = (
            f"cd {environment.home()} && test -S judge.sock && {sys.executable} -I -S {workspace}/dial.py"
        )
        assert sandboxed(script, watch_execs=False).output.split() == ["refused"] * 4


def test_the_guards_own_ports_are_found_in_its_settings(monkeypatch):
    monkeypatch.setenv("OGR_STORE", "redis://:dummy@localhost/0")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:8118")
    monkeypatch.setenv("API_URL", "http://localhost:3000")
    policy = load_policy({"detectors": {"ogr.opa": {}, "ogr.http": {"url": "http://[::1]:9000/judge"}}})
    host = {"model": {"base_url": "http://localhost:11434/v1"}, "other": "https://localhost.test:4000"}
    found = guard_ports(policy, host)
    assert found >= {6379, 8118, 8181, 9000, 11434} and not found & {3000, 4000}


@pytest.mark.parametrize("layer", ["machine", "user"])
@pytest.mark.parametrize(
    ("settings", "port"),
    [
        (
            {
                "clearing": {
                    "intent": {"backend": "openai", "model": "m", "base_url": "http://127.0.0.1:8080/v1"}
                }
            },
            8080,
        ),
        ({"notify": ["http://localhost:8090/dummy"]}, 8090),
        ({"notify": ["json://user:dummy@LOCALHOST:8091"]}, 8091),
        ({"detectors": {"team": {"use": "ogr.opa"}}}, 8181),
        ({"composition": {"x.team": {"providers": ["ogr.opa"]}}}, 8181),
        ({"detectors": {"ogr.http": {"url": "http://judge.localhost:9001"}}}, 9001),
    ],
)
def test_every_server_that_either_layer_trusts_keeps_its_port(machine_policy, layer, settings, port):
    machine_policy(settings if layer == "machine" else {})
    assert port in guard_ports(policy_in_force(settings if layer == "user" else {"extends": "none"}), None)
