"""Real `ogr serve` processes, and the manual's example."""

import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from openguardrails import Guard
from openguardrails.server.settings import load_tenants
from openguardrails_bench.server import measure
from server.clients import INSTALL, READING, Server, hold_id, refusal
from state.valkey import Valkey, eventually

MANUAL = Path(__file__).parents[2] / "docs" / "fleet.md"


def test_two_servers_on_one_valkey_lose_nothing_when_one_is_killed(tmp_path, monkeypatch, ogr):
    with Valkey(tmp_path / "valkey") as valkey:
        monkeypatch.setenv("OGR_STORE", valkey.url)
        with (
            Server(OGR_HOME=str(tmp_path / "a")) as doomed,
            Server("--workers", 2, OGR_HOME=str(tmp_path / "b")) as survivor,
        ):
            answered_by, halfway = [], threading.Event()

            def ask(send):
                """As a load balancer would, try the other server when one doesn't answer."""
                try:
                    verdict, server = send(doomed), doomed
                except httpx.TransportError:
                    verdict, server = send(survivor), survivor
                answered_by.append(server)
                if len(answered_by) >= 40 and not halfway.is_set():
                    halfway.set()
                    doomed.process.kill()
                return verdict

            def agent(n):
                assert ask(lambda server: server.tell(READING, session_hint=f"s{n}"))["decision"] == "allow"
                return hold_id(ask(lambda server: server.run(f"git reset --hard v{n}", session_hint=f"c{n}")))

            with ThreadPoolExecutor(6) as pool:
                held = list(pool.map(agent, range(40)))

            assert set(answered_by) == {doomed, survivor}
            assert {hold.id for hold in Guard().holds.waiting()} == set(held)
            for n in range(40):
                assert "held" not in refusal(survivor.run(INSTALL, session_hint=f"s{n}"))
            ogr("release", held[0])
            with ThreadPoolExecutor(6) as pool:
                retries = [v["decision"] for v in pool.map(survivor.run, ["git reset --hard v0"] * 6)]
            assert sorted(retries) == ["allow", *["block"] * 5]


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
def test_a_judging_process_that_freezes_or_dies_means_block_and_is_replaced(trail):
    with Server("--deadline", 0.5) as server:
        judging = int(Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text())
        os.kill(judging, signal.SIGSTOP)
        try:
            frozen = server.run("ls")
        finally:
            os.kill(judging, signal.SIGCONT)
        assert "no decision was reached" in refusal(frozen)
        assert eventually(trail)[0]["event_id"] == frozen["event_id"]

        os.kill(judging, signal.SIGKILL)
        assert server.run("rm -rf /")["decision"] == "block"
        assert eventually(lambda: server.run("ls")["decision"] == "allow")


def test_the_benchmark_counts_real_decisions():
    figures = measure(requests=100, rounds=1, connections=4)
    assert figures["audit_records"] == figures["decisions_sent"] >= 100
    assert figures["ratio"] == figures["evaluate"]["per_second"] / figures["guard"]["per_second"]


def test_the_manuals_tenants_file_loads(workspace):
    (workspace / "payments.json").write_text("{}")
    (workspace / "tenants.json").write_text(re.search(r"```json\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    assert list(load_tenants(workspace / "tenants.json", None)) == ["payments", "research"]
