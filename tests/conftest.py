"""Every test gets a home, a workspace and guard state of its own."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from openguardrails import Guard
from openguardrails.cli import main
from openguardrails.policy import machine
from support import drive_hermes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OGR_", "XDG_OGR_", "HERMES_", "OTEL_", "TERMINAL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_OGR_AGENT", "")  # so that a test's own mark is undone after it
    monkeypatch.delenv("XDG_OGR_AGENT")
    home = tmp_path / "home"
    (home / "project" / ".git").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(machine, "FILE", tmp_path / "etc" / "openguardrails" / "policy.json")
    monkeypatch.chdir(home / "project")
    return home


@pytest.fixture
def workspace(home):
    return home / "project"


@pytest.fixture
def machine_policy(home):
    """Write the machine's policy, as this process sees it: a dict, or text."""

    def write(policy):
        machine.FILE.parent.mkdir(parents=True, exist_ok=True)
        draft = machine.FILE.with_name("draft")
        draft.write_text(policy if isinstance(policy, str) else json.dumps(policy))
        return draft.replace(machine.FILE)

    return write


@pytest.fixture
def session(workspace):
    return Guard().session("test", cwd=workspace)


@pytest.fixture
def ogr():
    """Run the command line: `ogr("check", "ls").exit_code`."""
    return lambda *args, input=None: CliRunner().invoke(
        main, list(map(str, args)), input, catch_exceptions=False
    )


@pytest.fixture
def hermes(tmp_path):
    """Run the real Hermes against a scripted model. Runs within one test share their state."""
    binary = Path(sys.executable).with_name("hermes")
    if not (binary.exists() and drive_hermes.available()):
        pytest.skip("needs Hermes and network namespaces")
    with tempfile.TemporaryDirectory() as short:  # Hermes makes sockets there, whose paths are limited

        def run(*args, env=None, root=tmp_path / "hermes", **options):
            return drive_hermes.run(binary, *args, env={"TMPDIR": short, **(env or {})}, root=root, **options)

        yield run


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests with real agents often wait."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI every real part must be there, so a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report
