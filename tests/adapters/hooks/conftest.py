import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from openguardrails.adapters.hooks.hosts import HOSTS


def residents_of(home):
    """The resident processes that a test's hooks have started."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if "openguardrails.adapters.hooks.resident" in words and words[-1].startswith(f"{home}/"):
            found.append(process)
    return found


@pytest.fixture
def residents(home):
    return lambda: residents_of(home)


@pytest.fixture(autouse=True)
def _no_host_settings(home, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "CODEX_", "GEMINI_", "COPILOT_")):
            monkeypatch.delenv(name)
    folders = [folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/claude")]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))  # `ogr install` would start it, with a network
    yield
    for process in residents_of(home):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGKILL)


@pytest.fixture
def hook(workspace):
    """Run Claude Code's hook as a whole process."""

    def run(event="PreToolUse", command="ls", *, env=None, session="s", cwd=workspace, **fields):
        data = {
            "session_id": session,
            "cwd": str(cwd),
            "tool_name": "Bash",
            "tool_input": {"command": command},
        }
        return subprocess.run(
            ["/bin/sh", "-c", HOSTS["claude-code"].command(event)],
            input=json.dumps(data | fields),
            env=os.environ | (env or {}),
            cwd=cwd,
            capture_output=True,
            text=True,
        )

    return run
