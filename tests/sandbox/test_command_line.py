"""`ogr sandbox run` and `allow`, the starter block and the benchmark."""

import json
import os
import signal
import subprocess
import sys

import pytest

from openguardrails import load_policy

RUN = [sys.executable, "-m", "openguardrails.cli", "sandbox", "run"]


def test_run_passes_the_streams_and_status_and_says_how_to_allow_a_host(srt, ogr, site, workspace):
    argv = [*RUN, "--", "sh", "-c", f"cat; curl -sf --noproxy '' -o page {site.url}"]
    denied = subprocess.run(argv, input="typed", capture_output=True, text=True)
    assert (denied.stdout, denied.returncode) == ("typed", 22)
    advice = denied.stderr.splitlines()[-1].partition("run: ogr ")[2]
    assert ogr(*advice.split()).exit_code == 0
    assert subprocess.run(argv, input=b"").returncode == 0 and (workspace / "page").exists()


def test_run_ends_its_command_when_it_is_ended(srt):
    argv = [*RUN, "sh", "-c", "echo ready; exec sleep 600"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert process.communicate(timeout=60)[0] == ""  # the pipe only closes once `sleep` has gone
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '// { mine\n{"sandbox": {}}',
        '{"sandbox": {\n  // mine\n  "deny_read": ["x"],\n}}',
        '{"config_rules": {"egress_allowlist": []}, "sandbox": {"egress_allowlist": [ /* mine */ ]}}',
        '{"sandbox": {"egress_allowlist": [\n  "old.test" // mine\n]}}',
        '{"extends": "fleet"}',
    ],
)
def test_allow_adds_the_host_and_changes_nothing_else(ogr, tmp_path, text):
    path = tmp_path / "policy.json"
    path.write_text(text)
    expected = load_policy(path).to_json()
    expected["sandbox"]["egress_allowlist"].append("new.test:8080")
    for _ in range(2):
        assert ogr("sandbox", "allow", "NEW.test:8080", "--policy", path).exit_code == 0
    assert load_policy(path).to_json() == expected
    assert path.read_text().count("mine") == text.count("mine")


@pytest.mark.parametrize("args", [["https://a.test/"], ['a.test", "b.test'], ["a.test", "--policy", "fleet"]])
def test_allow_refuses_bad_hosts_and_presets(ogr, args):
    assert ogr("sandbox", "allow", *args).exit_code == 2
    assert (
        "a.test" not in load_policy().sandbox.egress_allowlist + load_policy("fleet").sandbox.egress_allowlist
    )


def test_allow_says_what_srt_cannot_reach(ogr):
    assert "stays unreachable" in ogr("sandbox", "allow", "db").output
    assert "ranges are unsupported" in ogr("sandbox", "allow", "10.0.0.0/8").output


def test_init_offers_the_users_own_indexes(ogr, home, workspace, monkeypatch):
    (home / ".pip").mkdir()
    (home / ".pip/pip.conf").write_text(
        "[global]\nindex-url = https://me:dummy@py.test/simple\n# index-url = https://old.test\n"
        "extra-index-url =\n  https://one.test/simple\n  http://two.test:8080/simple\n"
    )
    (home / ".npmrc").write_text("@team:registry=https://js.test/\n//js.test/:_authToken=dummy\n")
    (workspace / ".npmrc").write_text("registry=https://project.test/\n")
    monkeypatch.setenv("PIP_INDEX_URL", "https://env.test/simple")

    def offered(*args):
        path = home / f"policy{len(os.listdir(home))}.json"
        ogr("init", path, *args)
        assert "dummy" not in path.read_text()
        return [
            host for host in json.loads(path.read_text())["sandbox"]["egress_allowlist"] if ".test" in host
        ]

    assert offered() == ["env.test", "js.test", "one.test", "py.test", "two.test:8080"]
    assert offered("--extends", "fleet") == offered("--extends", "read-only") == []


def test_the_benchmark_measures_every_way(srt):
    pytest.importorskip("tools.environments.local", reason="needs Hermes")
    from openguardrails_bench.sandbox import measure

    figures = measure(runs=1, pause=0, loops=1)
    assert {"srt_cli_ms", "back_to_back_speedup", "paused_speedup", "execs_confined_ms"} <= set(figures)
    assert min(figures.values()) > 0
