"""Real Valkey servers on loopback."""

import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

SLOTS = 16384


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, tolerating=()):
    """The first true result of `check`."""
    give_up = time.monotonic() + 60
    while time.monotonic() < give_up:
        with suppress(*tolerating):
            if result := check():
                return result
        time.sleep(0.03)
    pytest.fail("what the test waited for never happened")


class Valkey:
    def __init__(self, folder, *options):
        self.binary = shutil.which("valkey-server") or pytest.skip("needs valkey-server")
        self.folder, self.options, self.port = folder, options, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, retry=Retry(NoBackoff(), 0))

    def start(self):
        self.folder.mkdir(exist_ok=True)
        command = [self.binary, "--bind", "127.0.0.1", "--port", self.port, "--save", "", *self.options]
        self.process = subprocess.Popen(list(map(str, command)), cwd=self.folder, stdout=subprocess.DEVNULL)
        eventually(self.client.ping, [redis.RedisError])
        return self

    def kill(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, kill


@contextmanager
def cluster(folder, size=3):
    """Primaries that share the slots."""
    with ExitStack() as stack:
        nodes, buses = [], []
        for number in range(size):
            buses.append(free_port())
            options = "--cluster-enabled", "yes", "--cluster-port", buses[-1], "--appendonly", "yes"
            nodes.append(node := stack.enter_context(Valkey(folder / str(number), *options)))
            first, last = SLOTS * number // size, SLOTS * (number + 1) // size - 1
            node.client.execute_command("CLUSTER ADDSLOTSRANGE", first, last)
            node.client.execute_command("CLUSTER SET-CONFIG-EPOCH", number + 1)
            for other, bus in zip(nodes[:-1], buses, strict=False):
                node.client.execute_command("CLUSTER MEET", "127.0.0.1", other.port, bus)
        eventually(
            lambda: all(n.client.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for n in nodes)
        )
        yield nodes
