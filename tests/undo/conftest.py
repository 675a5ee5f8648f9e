import json
import os
import subprocess

import pytest

from openguardrails.agent.undo import limits


@pytest.fixture(autouse=True)
def repository(workspace):
    subprocess.run(["git", "init", "--quiet", workspace], check=True)


@pytest.fixture
def run(session, workspace):
    """Authorize a harmless command, approving any question, and really run it."""

    def run(command):
        outcome = session.authorize("terminal", {"command": command}, ask=lambda _: True)
        assert outcome.allowed, outcome.message
        subprocess.run(["bash", "-c", command], cwd=workspace, check=True)

    return run


@pytest.fixture
def kept(ogr):
    return lambda: json.loads(ogr("undo", "--json").output)


@pytest.fixture
def large(workspace):
    """A file that is too large to be copied where a link would do."""
    path = workspace / "large.txt"
    path.write_bytes(b"x" * (limits.SMALL_BYTES + 1))
    os.utime(path, (0, 0))
    return path
