"""Real installs, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from openguardrails import OGRError
from openguardrails_instrumentation_hermes import installation
from openguardrails_instrumentation_hermes.install import loader, site_packages, wheels
from support import drive_hermes

CHECKOUT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
REAL_ENVIRONMENT = dict(os.environ)  # with the user's own package index and cache
REAL_FOLDERS = {
    "XDG_CACHE_HOME": str(Path.home() / ".cache"),
    "XDG_CONFIG_HOME": str(Path.home() / ".config"),
}
CONFIG = "# mine\nplugins:\n    enabled:  # in order\n    - other\n"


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
    package = f"openguardrails[redis] @ git+{source.as_uri()}"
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
def test_the_guard_and_a_vendors_detector_outlast_hermes_environment(source, home, tmp_path):
    def build_hermes():
        shutil.rmtree(home / ".hermes/hermes-agent", ignore_errors=True)
        python = environment(home / ".hermes/hermes-agent/venv")
        run(BIN / "uv", "pip", "install", "--python", python, "hermes-agent==0.19.0")

    def call(code):
        code = f"from {installation.__name__} import *; print({code})"
        env = os.environ | REAL_FOLDERS | {"PATH": "/usr/bin:/bin"}
        return run(tmp_path / "tools/openguardrails/bin/python", "-c", code, env=env).stdout

    def doctor(*args, **variables):
        env = os.environ | {"PATH": "/usr/bin:/bin"} | variables
        done = run(*drive_hermes._unshare(), tmp_path / "ogr", "doctor", *args, env=env, check=False)
        return done.returncode, done.stdout

    build_hermes()
    tool = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path)}
    run(BIN / "uv", "tool", "install", "--python", sys.executable, source, env=REAL_ENVIRONMENT | tool)
    config, plugin = home / ".hermes/config.yaml", home / ".hermes/plugins/ogr-guard"
    config.write_text(CONFIG)
    (profile := home / ".hermes/profiles/work").mkdir(parents=True)
    vendor = source / "examples/acme-detector"
    # Its need for the guard must be met by our own copy.
    project = (vendor / "pyproject.toml").read_text()
    needs = 'dependencies = ["openguardrails"]\nrequires-python'
    (vendor / "pyproject.toml").write_text(project.replace("requires-python", needs))
    call(f"install(find(), [{str(vendor)!r}], extras=['redis'])")
    shutil.rmtree(source)
    assert (plugin / loader.PACKAGES / "redis").exists()
    assert (plugin / loader.PACKAGES / "openguardrails/agent/holds.py").exists()
    assert (profile / "plugins/ogr-guard").samefile(plugin) and "ogr-guard" in (
        profile / "config.yaml"
    ).read_text()
    shutil.rmtree(profile)

    # A profile that is made later has no plugin folder, and is guarded all the same.
    (clone := home / "clone").mkdir()
    shutil.copy(config, clone)
    status, report = doctor(HERMES_HOME=str(clone))
    assert status == 0 and "is blocked" in report

    build_hermes()
    policy = home / ".openguardrails/policy.json"
    policy.write_text(json.dumps({"extends": "read-only", "detectors": {"acme.injection": True}}))
    status, report = doctor()
    assert status == 0 and all(line in report for line in ("is blocked", "a read works", "a write fails"))
    status, report = doctor(HERMES_SAFE_MODE="1")
    assert status == 1 and "HERMES_SAFE_MODE" in report
    policy.write_text('{"mode": "monitor"}')
    status, report = doctor()
    assert status == 1 and "monitor mode" in report

    # Hermes moves to another Python. The guard blocks everything until it has installed itself for that one.
    policy.write_text(json.dumps({"detectors": {"acme.injection": True}}))
    (plugin / loader.PACKAGES).rename(plugin / loader.PACKAGES.with_name("cpython-30"))
    status, report = doctor(PIP_NO_INDEX="1")
    assert status == 1 and "tool calls are blocked" in report
    start = [home / ".hermes/hermes-agent/venv/bin/python", "-c", START, plugin / "__init__.py"]
    assert "confidential instructions" in run(*start, env=os.environ | REAL_FOLDERS).stdout

    assert [call("uninstall()"), call("uninstall()")] == ["True\n", "False\n"]
    assert config.read_text() == CONFIG and not plugin.parent.exists()
    status, report = doctor()
    assert status == 1 and "does not load ogr-guard" in report


START = """
import sys, threading, types
hooks = []
ctx = types.SimpleNamespace(register_hook=lambda name, hook: name == "pre_tool_call" and hooks.append(hook))
loader = types.ModuleType("loader")
loader.__file__ = sys.argv[1]
exec(open(sys.argv[1]).read(), vars(loader))
loader.register(ctx)
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join(300)
print([hook(tool_name="terminal", args={"command": "echo ACME-CANARY"}, session_id="one") for hook in hooks])
"""


def test_a_hermes_that_picks_its_environment_at_boot_is_found_through_its_launcher(home, monkeypatch):
    boot = "import runpy, sys; sys.path.insert(0, '/chosen'); runpy.run_module('__future__', alter_sys=True)"
    launcher, forwarder = home / "checkout/.hermes/bin/hermes", home / "bin/hermes"
    answer = f"cat <<'END'\n{json.dumps([sys.executable, '-I', '-c', boot])}\nEND"
    for path, line in (launcher, answer), (forwarder, f'exec {launcher} "$@"'):
        path.parent.mkdir(parents=True)
        path.write_text(f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{forwarder.parent}:/usr/bin:/bin")
    (script := home / "script.py").write_text("import sys; print(sys.path[0], sys.argv[1:])")
    hermes = installation.find()
    assert hermes.path == launcher and run(*hermes.command, script, "one").stdout == "/chosen ['one']\n"


@pytest.mark.parametrize(
    "name",
    [
        "openguardrails",
        "OpenGuardrails[redis]>=0.1",
        "openguardrails_instrumentation_hermes",
        "./gone",
        "-e x",
    ],
)
def test_the_guards_name_is_never_looked_up_on_an_index(name, tmp_path):
    with pytest.raises(OGRError, match="--with"):
        wheels.of_vendor(tmp_path, name)
    with pytest.raises(OGRError, match="--source"):
        wheels.of_guard(tmp_path, name, ())


def test_a_package_from_an_index_is_kept_as_it_was_given(tmp_path):
    assert wheels.of_vendor(tmp_path, "Acme_Guard[gpu]>=2") == ("acme-guard", "Acme_Guard[gpu]>=2")


def test_a_guard_that_is_only_enabled_is_still_one_for_doctor_to_check(home):
    (config := home / ".hermes/config.yaml").parent.mkdir()
    found = []
    for line in "# - ogr-guard", "- ogr-guard-2", "- ogr-guard":
        config.write_text(f"plugins:\n  enabled:\n    {line}\n")
        found.append(installation.is_installed())
    assert found == [False, False, True]


def test_a_copy_that_pip_installed_is_replaced_whole(tmp_path):
    python = environment(tmp_path / "venv")
    (folder,) = tmp_path.glob("venv/lib/*/site-packages")
    old = {
        "openguardrails/since_removed.py": "",
        "openguardrails-0.0.1.dist-info/METADATA": "Name: openguardrails\nVersion: 0.0.1\n",
        "openguardrails-0.0.1.dist-info/RECORD": "openguardrails/since_removed.py,,\n",
    }
    for name, text in old.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    (tmp_path / wheels.FOLDER).mkdir()
    wheel = tmp_path / wheels.of_guard(tmp_path, None, ())
    site_packages.update_copy(installation.Hermes(python, [str(python)]), folder, wheel)
    assert [(folder / "openguardrails" / name).exists() for name in ("since_removed.py", "edits.py")] == [
        False,
        True,
    ]


def test_a_failed_install_leaves_everything_as_it_was(home):
    (home / ".hermes").mkdir()
    (home / ".hermes/config.yaml").write_text(CONFIG)
    failing = installation.Hermes(
        Path(sys.executable), [sys.executable, "-c", "raise SystemExit('no network')"]
    )
    with pytest.raises(OGRError, match="no network"):
        installation.install(failing)
    assert [path.name for path in home.glob(".hermes/**/*") if path.is_file()] == ["config.yaml"]
    assert (home / ".hermes/config.yaml").read_text() == CONFIG
