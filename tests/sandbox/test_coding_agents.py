"""The settings compiled for Claude Code and Codex, in the real programs. Each does what its report says."""

import json
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest

from openguardrails import load_policy
from openguardrails_sandbox import claude_code, codex
from support import drive_hosts

BLOCK = {
    "workspace_write": [".", "~/extra"],
    "deny_read": ["private", "*.pem", "**/secrets/**", "~/keys/*/id"],
    "deny_write": ["prod.env", "absent.env", "*.lock"],
    "egress_allowlist": ["127.0.0.1", "*.corp.test", "db.test:5432"],
    "pass_env": ["NPM_*"],
    "pass_credentials": ["~/.netrc"],
    "resource_limits": {"pids": 64},
}
READABLE = ["plain", "prod.env", "~/.netrc"]
UNREADABLE = ["~/.ssh/id", "~/.codex/auth.json", "private/a.pem", "a/b.pem", "a/secrets/x", "~/keys/a/id"]
WRITABLE = ["new", "a/later.lock", "~/extra/new", "$TMPDIR/new"]
UNWRITABLE = ["prod.env", "absent.env", "a/old.lock", ".git/config", ".git/hooks/x", ".mcp.json", "~/outside"]
SECRETS = {"MY_TOKEN": "withheld-dummy", "NPM_TOKEN": "passed-dummy"}


@pytest.fixture
def root():
    """The hosts make sockets below it, whose paths are limited."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def compiled(srt, ogr, root, tmp_path, monkeypatch):
    """Lay out a project where the host will run, and compile a block for it."""
    home, workspace = root / "home", root / "workspace"
    for name in (*READABLE, *UNREADABLE, "a/old.lock", ".mcp.json", "~/extra/old"):
        path = home / name[2:] if name.startswith("~/") else workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"note": "dummy"}' if name.endswith(".json") else "dummy")
    subprocess.run(["git", "init", "-q", workspace], check=True)
    for name, value in {**SECRETS, "HOME": str(home), "TMPDIR": str(root / "tmp")}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(workspace)

    def compile(backend, block, out):
        (tmp_path / "policy.json").write_text(json.dumps({"sandbox": block}))
        result = ogr(
            "sandbox", "compile", backend, "--policy", tmp_path / "policy.json", "--out", out, "--json"
        )
        return {row["value"]: row["status"] for row in json.loads(result.stdout)["report"]}

    return root, compile


def probe(host, root, args):
    """What a command can read and write, which secrets it has, and what each host answers."""
    if not (drive_hosts.BIN_DIR / host).exists():
        pytest.skip(f"needs {host}")
    script = [f'grep -qs dummy {path} && echo "read {path}"' for path in READABLE + UNREADABLE]
    script += [f"(echo >> {path}) 2>/dev/null && echo 'wrote {path}'" for path in WRITABLE + UNWRITABLE]
    (root / "workspace/probe.sh").write_text("\n".join([*script, "echo $MY_TOKEN $NPM_TOKEN"]))
    places = [f"127.0.0.1:{drive_hosts.PORT}/listed", f"localhost:{drive_hosts.PORT}/unlisted"]
    commands = ["bash probe.sh", *(f"curl -s --noproxy '' {place}" for place in places)]
    commands.append(f"curl -s --noproxy '*' 127.0.0.1:{drive_hosts.PORT}/direct")
    steps = [drive_hosts.shell(host, command) for command in commands]
    result = drive_hosts.run(host, "go", steps, args=args, env=SECRETS, root=root)
    assert result.calls, result.stderr
    lines = result.calls[0].result.splitlines()
    read, wrote = (
        [line.split()[1] for line in lines if line.startswith(f"{verb} ")] for verb in ("read", "wrote")
    )
    assert "passed-dummy" in lines
    return read, wrote, [request["path"] for request in result.requests if "/v1/" not in request["path"]]


def test_claude_code_enforces_its_settings(compiled):
    root, compile = compiled
    args = ["--settings", str(root / claude_code.SETTINGS_FILE), "--allowedTools", "Bash"]
    report = compile("claude-code", BLOCK, root)
    assert probe("claude", root, args) == (READABLE, WRITABLE, ["/listed"])
    enforced = [".", "~/extra", "private", "prod.env", "absent.env", "*.corp.test", "db.test:5432"]
    assert [value for value, status in report.items() if status == "enforced"] == enforced
    assert report["64"] == "unenforced"
    compile("claude-code", BLOCK | {"workspace_write": [], "egress_allowlist": []}, root)
    assert probe("claude", root, args) == (READABLE, ["$TMPDIR/new"], [])


def test_codex_enforces_its_profile(compiled):
    root, compile = compiled
    args = ["--profile", codex.PROFILE]
    report = compile("codex", BLOCK, root / "home/.codex")
    assert probe("codex", root, args) == (READABLE, WRITABLE, ["/listed"])
    enforced = ["private", "prod.env", "127.0.0.1", "*.corp.test"]
    assert [value for value, status in report.items() if status == "enforced"] == enforced
    one_port = f"127.0.0.1:{drive_hosts.PORT + 1}"
    report = compile(
        "codex", BLOCK | {"workspace_write": [], "egress_allowlist": [one_port]}, root / "home/.codex"
    )
    assert probe("codex", root, args) == (READABLE, ["$TMPDIR/new"], [])
    assert report[one_port] == "unenforced"


def test_odd_names_stay_text_in_a_profile(workspace):
    name = 'a"\n[features]\\\x7f😀'
    files, _ = codex.compile_policy(load_policy({"sandbox": {"deny_read": [f"{name}/x"]}}))
    profile = tomllib.loads(files[codex.SETTINGS_FILE])
    assert profile["features"] == {"network_proxy": True}
    assert profile["permissions"]["ogr"]["filesystem"][f"{workspace}/{name}/x"] == "deny"


def test_a_passed_store_is_not_reopened_over_a_denial(home):
    block = {"pass_credentials": ["~/.ssh", "~/.aws", "~/.netrc"], "deny_read": ["~/.ssh/id", "**/.netrc"]}
    files, _ = claude_code.compile_policy(load_policy({"sandbox": block}))
    assert json.loads(files[claude_code.SETTINGS_FILE])["sandbox"]["filesystem"]["allowRead"] == [
        f"{home}/.aws"
    ]
