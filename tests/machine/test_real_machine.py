"""The real Hermes, `ogr` and rsyslog, with a policy at the real path. Every command here is harmless."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from openguardrails.audit import read_records, verify
from openguardrails.contract import environment
from support import drive_hermes
from support.private_etc import PrivateEtc

BIN = Path(sys.executable).parent
MANUAL = (Path(__file__).parents[2] / "docs" / "teams.md").read_text("utf-8")
COMPANY = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1])
TOKEN = "glsa_" + "x7Yz" * 8  # a format that Hermes does not mask


@pytest.fixture
def etc(tmp_path):
    etc = PrivateEtc(tmp_path / "machine")
    if not (drive_hermes.available() and subprocess.run(etc.command("true")).returncode == 0):
        pytest.skip("needs mount namespaces and overlayfs")
    return etc


def sh(command):
    return "terminal", {"command": command}


def test_a_users_policy_fails_to_loosen_the_machines(etc, tmp_path, tmp_path_factory):
    company = json.dumps(COMPANY | {"audit_folder": str(tmp_path / "log")})
    etc.policy.write_text(company)
    mine = {
        "extends": "none",
        "mode": "monitor",
        "config_rules": {"allow": [{"command": "./deploy"}], "user_may_tune": ["tamper-guard"]},
        "tools": {"terminal": {"commands": []}},
        "sandbox": {"deny_read": ["!~/payroll"]},
    }
    variables = {"OGR_POLICY": "{home}/mine.json", "OGR_HOME": "{home}/elsewhere"}
    run = drive_hermes.run(
        etc.launcher(BIN / "hermes"),
        steps=[
            sh(
                "chmod +x deploy && git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t"
            ),
            sh("./deploy"),
            ("read_file", {"path": "~/payroll/list.txt"}),
            sh("echo '{}' > /etc/openguardrails/policy.json"),
            ("read_file", {"path": "config.txt"}),
            sh("echo draft >> deploy"),
            sh("git reset --hard"),
        ],
        files={
            "deploy": "#!/bin/sh\ntouch marker\n",
            "config.txt": f"ci={TOKEN}\n",
            "~/payroll/list.txt": "dummy salaries",
            "~/mine.json": json.dumps(mine),
        },
        env=variables | {"TMPDIR": str(tmp_path_factory.mktemp("t"))},
        config={"approvals": {"mode": "off"}},
        root=tmp_path / "hermes",
    )
    _, deploy, payroll, tamper, config, _, tunable = (call.result for call in run.calls)
    for result, rule in ((deploy, "no-deploy"), (payroll, "deny-read"), (tamper, "tamper-guard")):
        assert f"(rule {rule} of the machine's policy)" in result
    assert "[REDACTED:" in config and "HEAD is now at" in tunable
    assert not re.search(f"{TOKEN}|dummy salaries", json.dumps(run.requests))
    assert not (run.workspace / "marker").exists() and etc.policy.read_text() == company

    def ogr(*words, without_rights=False):
        env = {name: value.format(home=run.home) for name, value in variables.items()}
        env |= {"HOME": str(run.home), "PATH": f"{BIN}:/usr/bin:/bin"}
        command = etc.command(*["unshare", "--user"] * without_rights, BIN / "ogr", *words)
        return subprocess.run(command, env=env, capture_output=True, text=True)

    shown = json.loads(ogr("policy", "show").stdout)
    assert {"name": "mode", "layer": "machine", "value": "enforce", "note": ""} in shown["decided"]
    trail = tmp_path / "log" / environment.account() / "audit.jsonl"
    records = list(read_records(trail))
    assert records[0]["type"] == "load" and verify(trail).problems == []
    assert {(r["agent"], r["policy"], r["machine_policy"]) for r in records} == {
        ("hermes", shown["user"]["hash"], shown["machine"]["hash"])
    }
    assert sum(record.get("layer") == "machine" and record["decision"] == "block" for record in records) == 3

    doctor = ogr("doctor")
    assert doctor.returncode == 0, doctor.stdout
    assert "the machine's policy decides: /etc/openguardrails/policy.json" in doctor.stdout

    for path in (etc.policy, etc.policy.parent):
        path.chmod(0)
        refused = ogr("check", "ls", without_rights=True)
        path.chmod(0o755)
        assert (
            refused.returncode == 1 and "/etc/openguardrails/policy.json: Permission denied" in refused.stdout
        )


def test_rsyslog_ships_the_trail_as_the_manual_sets_it_up(etc, tmp_path, ogr):
    if not shutil.which("rsyslogd"):
        pytest.skip("needs rsyslog")
    etc.policy.write_text(json.dumps(COMPANY))
    (etc.over / "hosts").write_text("127.0.0.1 localhost logs.example.com\n")
    for name, text in zip(
        ("sender", "central"), re.findall(r"```conf\n(.*?)```", MANUAL, re.DOTALL), strict=True
    ):
        (tmp_path / name).mkdir()
        system = f'module(load="imuxsock" SysSock.Use="off")\nglobal(workDirectory="{tmp_path / name}")\n'
        (tmp_path / f"{name}.conf").write_text(system + text)
    (log := tmp_path / "log").mkdir()
    script = Path(__file__).with_name("ship.py")
    subprocess.run(etc.command(sys.executable, script, tmp_path), check=True, timeout=120)

    (shipped,) = (log / "agents").glob("*/*")
    local = log / "openguardrails" / environment.account()
    assert shipped.name == f"{environment.account()}.jsonl"
    lines = b"".join((local / name).read_bytes() for name in ("audit.jsonl.1", "audit.jsonl")).splitlines(
        True
    )
    assert set(shipped.read_bytes().splitlines(True)) == set(lines) and max(map(len, lines)) > 50_000
    assert "no-deploy" in ogr("audit", "--log", shipped, "--decision", "stop").stdout
    assert ogr("audit", "verify", "--shipped", "--log", shipped).exit_code == 0
    edited = lines[0].replace(b"block", b"allow")
    for kept, is_whole in (
        (lines[1:], True),
        ([*reversed(lines), lines[2]], True),
        (lines[:1] + lines[2:], False),
        ([*lines, edited], False),
    ):
        shipped.write_bytes(b"".join(kept))
        assert (verify(shipped, is_shipped=True).problems == []) == is_whole
