"""Real installs, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from openguardrails_instrumentation_hermes import installation
from support import drive_hermes

CHECKOUT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
REAL_ENVIRONMENT = dict(os.environ)  # with the user's own package index and cache


def run(*argv, env=REAL_ENVIRONMENT, check=True):
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def environment(folder):
    run(BIN / "uv", "venv", "--python", sys.executable, folder)
    return folder / "bin" / "python"


@pytest.fixture
def source(tmp_path):
    """The working tree, as a repository of its own."""
    copy = tmp_path / "source"
    for name in run("git", "-C", CHECKOUT, "ls-files", "-co", "--exclude-standard").stdout.splitlines():
        if (CHECKOUT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    for args in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "all"],
    ):
        run("git", "-C", copy, *args)
    return copy


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_install_runs_the_self_test(source, tmp_path, form):
    package = installation.requirement(f"git+{source.as_uri()}", ["redis"])
    if form == "wheel":
        run(BIN / "uv", "build", "--wheel", "--out-dir", tmp_path, source)
        (package,) = tmp_path.glob("*.whl")
    python = environment(tmp_path / "venv")
    run(BIN / "uv", "pip", "install", "--python", python, package)
    assert "4 of 4" in run(python, "-m", "openguardrails_instrumentation_hermes.selftest").stdout
    installed = next(python.parents[1].glob("lib/*/site-packages/openguardrails_detectors"))
    assert (
        "tamper-guard"
        in run(
            python.with_name("ogr"), "check", f"rm -r {installed}", env=dict(os.environ), check=False
        ).stdout
    )


@pytest.mark.skipif(not drive_hermes.available(), reason="needs network namespaces")
def test_install_puts_the_guard_into_hermes_own_environment_and_doctor_proves_it(source, home):
    python = environment(home / ".hermes/hermes-agent/venv")
    run(BIN / "uv", "pip", "install", "--python", python, "hermes-agent==0.19.0")
    assert sysconfig.get_path("purelib") not in run(python, "-c", "import sys; print(sys.path)").stdout

    def doctor(*args, **variables):
        env = os.environ | {"PATH": "/usr/bin:/bin"} | variables
        done = run(*drive_hermes._unshare(), BIN / "ogr", "doctor", *args, env=env, check=False)
        return done.returncode, done.stdout

    assert doctor() == (1, f"FAIL  the guard is not installed in {python}. Run `ogr install hermes`.\n")
    code = f"from {installation.__name__} import *; install(hermes_python(), {str(source)!r}, ['redis'])"
    private = {"HERMES_HOME": str(home / ".hermes"), "PATH": f"{python.parent}:{BIN}:/usr/bin:/bin"}
    run(sys.executable, "-c", code, env=REAL_ENVIRONMENT | private)
    run(python, "-c", "import redis")

    status, report = doctor("--policy", "read-only")
    assert status == 0 and all(line in report for line in ("is blocked", "a read works", "a write fails"))
    status, report = doctor(HERMES_SAFE_MODE="1")
    assert status == 1 and "HERMES_SAFE_MODE" in report
    (home / ".openguardrails/policy.json").write_text('{"mode": "monitor"}')
    status, report = doctor()
    assert status == 1 and "monitor mode" in report
