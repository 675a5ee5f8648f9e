"""One Node process that holds srt's library and its proxy, so that no command pays to start them."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from openguardrails._util.lock import Lock
from openguardrails._util.recent import Recent
from openguardrails_sandbox.srt.denials import NOT_LISTED, Denial
from openguardrails_sandbox.srt.installation import START_SECONDS, Installation, SandboxError
from openguardrails_sandbox.srt.threads import in_thread

_INHERITED = re.compile(r"HOME|(?:https?|no|all)_proxy|NODE_EXTRA_CA_CERTS", re.IGNORECASE)
_CONNECTION = re.compile(r"deny network-outbound (\S+):(\d+) \((.*)\)")
_MACOS_WRITE = re.compile(r"deny\(\d+\) file-write\S* (/.*)")


class Sidecar:
    def __init__(
        self,
        installation: Installation,
        folder: Path,
        scratch: Path,
        may_connect: Callable[[str, Denial], bool],
        proxy_is_up: Callable[[int], None],
    ) -> None:
        """`folder` is removed when we go. srt runs in an empty folder within it, and `scratch` is TMPDIR.

        `may_connect` is asked about a sandbox's connection to an unlisted host, which waits for the answer.
        """
        self._may_connect, self._proxy_is_up, self._proxy = may_connect, proxy_is_up, 0
        self._programs = programs = installation.programs
        home = folder / "srt"
        env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
        env |= {"PATH": "/usr/bin:/bin", "TMPDIR": str(home), "CLAUDE_CODE_TMPDIR": str(scratch)}
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(START_SECONDS)
        self._replies = self._channel.makefile("rb")
        self._reports, writer = os.pipe()
        os.set_blocking(self._reports, False)
        self._errors = tempfile.TemporaryFile(dir=home)  # noqa: SIM115
        self._denials: Recent[str, list[Denial]] = Recent(256)
        self._asking, self._sending, self._reading = (
            Lock("the line to srt", SandboxError, 2 * START_SECONDS) for _ in range(3)
        )
        self._closed = False
        script = Path(__file__).with_suffix(".mjs")
        questions, asker = os.pipe()
        in_thread(partial(self._listen, questions))
        with theirs, open(writer, "wb"), open(asker, "wb"):
            self.process = subprocess.Popen(
                [programs["node"], *map(str, (script, installation.library, writer, asker, folder))],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._errors,
                pass_fds=[writer, asker],
                cwd=home,
                env=env,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return not self._closed and self.process.poll() is None

    def wrap(self, settings: dict[str, Any], command: str, id: str) -> str:
        """srt's own shell command for a fresh sandbox. Call `ended` once that sandbox is gone."""
        programs = self._programs
        if "bwrap" in programs:
            paths = {"bwrapPath": programs["bwrap"], "socatPath": programs["socat"]}
            settings = settings | paths | {"ripgrep": {"command": programs["rg"]}}
        with self._asking:
            try:
                self._send({"settings": settings, "command": command, "shell": programs["bash"], "id": id})
                reply = json.loads(self._replies.readline())
            except (OSError, ValueError):
                reply = {"error": self._last_words()}
                self.kill()
            if "proxy" in reply and not self._proxy:
                self._proxy = reply["proxy"]
                self._proxy_is_up(self._proxy)
        if "error" in reply:
            raise SandboxError(
                f"srt failed ({reply['error']}); check that `srt -c true` works, or reinstall it"
            )
        return str(reply["command"])

    def ended(self) -> None:
        with suppress(OSError):
            self._send({"ended": True})

    def denials(self, id: str) -> list[Denial]:
        """What srt has stopped in one sandbox since the last call."""
        with self._reading:
            data = b""
            with suppress(BlockingIOError):
                while not self._closed and (chunk := os.read(self._reports, 1 << 16)):
                    data += chunk
            for line in data.splitlines():
                with suppress(ValueError):
                    owner, text = json.loads(line)
                    self._denials.put(owner, [*(self._denials.get(owner) or ()), *_parse(text)])
            found = self._denials.get(id) or []
            if found:
                self._denials.put(id, [])
            return found

    def close(self) -> None:
        """Let it tidy up and go."""
        with suppress(OSError, subprocess.TimeoutExpired):
            self._channel.shutdown(socket.SHUT_WR)
            self.process.wait(5)
        self.kill()

    def kill(self) -> None:
        with self._reading:
            if self._closed:
                return
            self._closed = True
            os.close(self._reports)
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)  # its relay too
        self.process.wait()
        for file in self._replies, self._channel, self._errors:
            file.close()

    def _listen(self, questions: int) -> None:
        with open(questions, "rb") as lines:
            for line in lines:
                in_thread(partial(self._answer, *json.loads(line)))

    def _answer(self, number: int, id: str, host: str, port: int) -> None:
        allow = False
        try:
            allow = self._may_connect(id, _connection(host, port, NOT_LISTED))
        finally:
            self._send({"answers": number, "allow": allow, "reason": NOT_LISTED})

    def _send(self, request: dict[str, Any]) -> None:
        with self._sending:
            self._channel.sendall(json.dumps(request).encode() + b"\n")

    def _last_words(self) -> str:
        lines = (
            []
            if self._closed
            else os.pread(self._errors.fileno(), 1 << 16, 0).decode(errors="replace").splitlines()
        )
        return next((line.strip() for line in lines if "Error" in line), "it stopped answering")


def _connection(host: str, port: int, why: str) -> Denial:
    host = host.lower().removesuffix(".")
    return Denial(f"[{host}]" if ":" in host and host[0] != "[" else host, port, why)


def _parse(line: str) -> list[Denial]:
    if match := _CONNECTION.fullmatch(line):
        return [_connection(match[1], int(match[2]), match[3])]
    return [Denial(match[1])] if (match := _MACOS_WRITE.search(line)) else []
