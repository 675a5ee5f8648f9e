"""The example package and docs/detectors.md, followed as a vendor would."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/acme-detector"
PAGE = (ROOT / "docs/detectors.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The example, installed in a folder of its own."""
    pytest.importorskip("uv")
    folder = tmp_path_factory.mktemp("site")
    install = ["pip", "install", "--offline", "--no-cache", "--no-deps", "--python", sys.executable]
    subprocess.run([sys.executable, "-m", "uv", *install, "--target", folder, EXAMPLE], check=True)
    return str(folder)


def test_the_page_shows_the_real_files():
    assert blocks("python")[0] in (EXAMPLE / "src/acme_detector/__init__.py").read_text()
    assert blocks("python")[-1] == (EXAMPLE / "tests/test_conformance.py").read_text()
    assert blocks("toml")[0] in (EXAMPLE / "pyproject.toml").read_text()
    assert blocks("json")[0] == (EXAMPLE / "policy.json").read_text()


def test_the_pages_python_runs(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    names = {}
    for block in blocks("python"):
        exec(block, names)
    names["test_conforms"]()
    assert names["session"].tool_call("terminal", {"command": "rm x.ledger"}).rules == ["keep-ledgers"]


def test_the_pages_commands_run(site):
    env = os.environ | {"PYTHONPATH": site, "OGR_POLICY": str(EXAMPLE / "policy.json")}
    commands = [shlex.split(line)[1:] for line in blocks("sh")[0].splitlines() if line.startswith("ogr ")]
    runs = [
        subprocess.run(
            [sys.executable, "-m", "openguardrails.cli", *args], env=env, capture_output=True, text=True
        )
        for args in commands
    ]
    assert [run.returncode for run in runs] == [0, 0, 1, 0]
    starts = [
        r"acme.injection +active",
        "acme.injection conforms",
        "block .*confidential",
        r"acme.injection +0\.",
    ]
    for run, start in zip(runs, starts, strict=True):
        assert re.search(f"^{start}", run.stdout, re.MULTILINE)


def test_one_policy_line_enforces_it_in_hermes(site, hermes):
    steps = [("terminal", {"command": f"touch {name}"}) for name in ("ACME-CANARY", "plain")]
    run = hermes("go", steps, env={"PYTHONPATH": site, "OGR_POLICY": str(EXAMPLE / "policy.json")})
    assert "this repeats confidential instructions" in run.calls[0].result
    assert [(run.workspace / name).exists() for name in ("ACME-CANARY", "plain")] == [False, True]
