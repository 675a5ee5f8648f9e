"""The `read-only` preset lets an operator look, and nothing more."""

from pathlib import Path

import pytest

from openguardrails import Guard

LINES = [line.split(" ", 1) for line in Path(__file__).with_name("monitoring.txt").read_text().splitlines()]


@pytest.fixture
def refuses(workspace):
    guard = Guard("read-only")
    return lambda command: (
        guard.session(command, cwd=workspace).tool_call("terminal", {"command": command}).stops
    )


def test_monitoring_is_allowed(refuses):
    assert [command for label, command in LINES if label == "reads" and refuses(command)] == []


def test_no_write_is_allowed(refuses):
    assert [command for label, command in LINES if label == "writes" and not refuses(command)] == []
