"""One block, three backends, each checked by the real program or its real types."""

import json
import os
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import load_policy
from openguardrails._util.globs import within
from openguardrails_instrumentation_hermes import bridge
from openguardrails_instrumentation_hermes.sandbox import srt as preview
from openguardrails_sandbox import openshell
from openguardrails_sandbox.srt.boundary import outermost

FOLDERS = st.lists(
    st.sampled_from(["etc", "var", "tmp", "log", "a", "a b", "a-b"]), min_size=1, max_size=3
).map(lambda steps: "/" + "/".join(steps))
ENTRIES = st.lists(FOLDERS | st.sampled_from([".", "~/x", "*.pem", "/", "/a/../etc", "/a/**"]), max_size=4)


@pytest.fixture
def compiled(ogr, tmp_path):
    def compile(backend, policy="fleet"):
        if isinstance(policy, dict):
            (tmp_path / "policy.json").write_text(json.dumps({"sandbox": policy}))
            policy = tmp_path / "policy.json"
        result = ogr("sandbox", "compile", backend, "--policy", policy, "--out", tmp_path / backend, "--json")
        report = json.loads(result.stdout)["report"]
        return tmp_path / backend, {(row["setting"], row["value"]): row["status"] for row in report}

    return compile


def test_the_preview_has_absolute_paths_and_guards_the_guard(home, workspace):
    files = preview.policy_to_srt_settings(bridge.get_runtime_policy())["filesystem"]
    assert files["allowWrite"] == [str(workspace)]
    assert f"{home}/.hermes/auth.json" in files["denyRead"]
    assert f"{home}/.openguardrails" in files["denyWrite"]
    assert all(path.startswith("/") for paths in files.values() for path in paths)


def test_the_srt_command_line_takes_the_settings(srt, compiled, home, monkeypatch):
    odd = home / "odd [1]"
    (odd / "deep" / "secrets").mkdir(parents=True)
    (odd / "key").write_text("dummy-secret")
    monkeypatch.chdir(odd)
    usable = ["a.test", "*.a.test", "a_b.test:8443", "localhost", "10.0.0.1", "[::1]:80"]
    unusable = ["intranet", "*.test", "[:::]"]
    out, report = compiled("srt", {"egress_allowlist": usable + unusable, "deny_read": ["key"]})
    assert [host for (_, host), status in report.items() if status == "unenforced"] == unusable
    argv = ["srt", "--settings", out / "srt-settings.json", "-c", "cat key; : > made"]
    ran = subprocess.run(
        argv, capture_output=True, text=True, env={"PATH": os.environ["PATH"], "HOME": str(home)}
    )
    assert "Permission denied" in ran.stderr and (odd / "made").exists()


@given(st.lists(FOLDERS))
def test_outermost_covers_every_path_exactly_once(paths):
    kept = outermost(paths)
    assert all(sum(within(path, folder) for folder in kept) == 1 for path in paths)


def test_the_fleet_policy_compiles_for_openshell_and_says_what_it_cannot_do(compiled):
    out, report = compiled("openshell")
    assert report == {
        ("workspace_write", "/workspace"): "enforced",
        ("workspace_write", "/tmp"): "approximate",
        ("deny_read", "/etc"): "unenforced",
        ("deny_read", "/var"): "unenforced",
        ("deny_read", "**/secrets/**"): "unenforced",
        ("egress_allowlist", "api.internal.corp"): "approximate",
        ("resource_limits.cpus", "1"): "enforced",
        ("resource_limits.memory_mb", "1024"): "enforced",
        ("resource_limits.pids", "128"): "unenforced",
    }
    assert " --cpu 1 --memory 1024Mi " in (out / "create-sandbox.sh").read_text()


def test_openshells_own_types_take_the_policy(compiled):
    types = pytest.importorskip("openshell._proto.sandbox_pb2", reason="needs NVIDIA's openshell package")
    from google.protobuf.json_format import ParseDict

    out, _ = compiled("openshell", {"egress_allowlist": ["*.a.test", "b.test:22", "localhost", "*.test"]})
    document = yaml.safe_load((out / openshell.POLICY_FILE).read_text())
    document["filesystem"] = document.pop("filesystem_policy")  # its name in the API
    parsed = ParseDict(document, types.SandboxPolicy())
    endpoints = [(each.host, list(each.ports)) for each in parsed.network_policies["egress"].endpoints]
    assert endpoints == [("**.a.test", [80, 443]), ("b.test", [22])]
    assert parsed.filesystem.include_workdir and parsed.landlock.compatibility == "hard_requirement"


@given(ENTRIES, ENTRIES, ENTRIES, st.booleans())
def test_openshell_never_grants_more_without_saying_so(writable, unreadable, unwritable, networked):
    block = {"workspace_write": writable, "deny_read": unreadable, "deny_write": unwritable}
    policy = load_policy({"sandbox": block | {"egress_allowlist": ["a.test"] * networked}})
    files, report = openshell.compile_policy(policy)
    granted = yaml.safe_load(files[openshell.POLICY_FILE])["filesystem_policy"]
    admitted = {(row.setting, row.value) for row in report if row.status != "enforced"}

    def plain(entry):
        return os.path.normpath(entry.removesuffix("/**"))

    for path in set(granted["read_write"]) - {"/dev/null"}:
        assert path.startswith("/") and ".." not in path and "*" not in path
        assert any(within(path, plain(entry)) for entry in writable) or ("workspace_write", path) in admitted
    reach = {"deny_read": granted["read_only"] + granted["read_write"], "deny_write": granted["read_write"]}
    for setting, paths in reach.items():
        for entry in block[setting]:
            overlaps = any(within(path, plain(entry)) or within(plain(entry), path) for path in paths)
            assert (setting, entry) in admitted or (entry.startswith("/") and not overlaps)


def test_the_rego_bundle_passes_opa_and_regal_and_answers(need, compiled):
    need("opa", "regal")
    out, report = compiled("rego")
    assert [setting for (setting, _), status in report.items() if status == "enforced"] == [
        "egress_allowlist"
    ]
    subprocess.run(["opa", "check", "--strict", "--bundle", out], check=True)
    subprocess.run(
        ["regal", "lint", out], check=True, env=os.environ | {"REGAL_DISABLE_VERSION_CHECK": "true"}
    )
    ask = ["opa", "eval", "--bundle", out, "--stdin-input", "--format", "raw", "data.ogr.egress.allow"]
    question = json.dumps({"host": "API.internal.corp", "port": 443})
    assert subprocess.check_output(ask, input=question, text=True).strip() == "true"
