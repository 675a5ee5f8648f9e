"""`ogr serve` refuses to start on bad settings, and says why."""

import subprocess
import sys

import pytest

from openguardrails.server.settings import key_digest, load_tenants


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "must be an object"),
        ('{"tenants": {}}', "tenants: must not be empty"),
        ('{"tenants": {"a": {"key": "s3cret"}}}', 'tenants.a.key: unknown setting; did you mean "keys"?'),
        ('{"tenants": {"a": {"keys": "s3cret"}}}', "tenants.a.keys: must be a list"),
        ('{"tenants": {"a": {"keys": ["s3cret two"]}}}', "tenants.a.keys.0: a key is one word"),
        ('{"tenants": {"a": {"keys": [""]}}}', "a key is one word"),
        ('{"tenants": {"a": {"keys": ["sha256:abc"]}}}', "64 hex digits"),
        ('{"tenants": {"../a": {"keys": ["s3cret"]}}}', "a tenant's name"),
        ('{"tenants": {"a": {"keys": ["s3cret"]}, "b": {"keys": ["s3cret"]}}}', '"a" and "b" share a key'),
        ('{"tenants": {"a": {"keys": ["k"]}, "a": {"keys": ["l"]}}}', "appears twice"),
        ('{"tenants": {"a": {"keys": ["k"], "policy": "gone.json"}}}', "gone.json: no such file"),
        ('{"tenants": {"a": {"keys": ["k"], "requests_per_minute": true}}}', "must be a number"),
        ('{"tenants": {"a": {"keys": ["k"], "workspace": "repo"}}}', "absolute path"),
        ('{"tenants": {"a": {"keys": ["k"], "approvers": {"p": "s3cret"}}}}', "approvers.p: must be a list"),
        ('{"tenants": {"a": {"keys": ["k"], "approvers": {"p\\nq": ["s3cret"]}}}}', "an approver's name"),
        (
            '{"tenants": {"a": {"keys": ["s3cret"], "approvers": {"p": ["s3cret"]}}}}',
            '"a" and the approver "p"',
        ),
        (
            '{"tenants": {"a": {"keys": ["k"], "approvers": {"p": ["s3cret"]}}, "b": {"keys": ["s3cret"]}}}',
            'the approver "p" of "a" and "b" share a key',
        ),
    ],
)
def test_a_bad_tenants_file_is_explained_and_no_key_is_shown(ogr, tmp_path, text, message):
    (tmp_path / "tenants.json").write_text(text)
    result = ogr("serve", "--tenants", tmp_path / "tenants.json")
    assert result.exit_code == 2
    assert message in result.output
    assert "s3cret" not in result.output


def test_a_tenants_file_is_read_as_people_save_it(tmp_path):
    text = '{"_comment": 1, "tenants": {"_comment": 2, "a": {"keys": [" k ",], // ours\r\n}, }}'
    (tmp_path / "tenants.json").write_text(text, "utf-16")
    tenants = load_tenants(tmp_path / "tenants.json", "default")
    assert [(name, t.keys, t.policy) for name, t in tenants.items()] == [("a", [key_digest("k")], "default")]


def test_the_server_does_not_start_without_a_key(ogr):
    result = ogr("serve")
    assert result.exit_code == 2
    assert "OGR_API_KEY" in result.output


@pytest.mark.parametrize(
    ("agents", "approvers", "message"),
    [("k", "k", "share a key"), ("k", "two words", "OGR_APPROVER_KEY: a key is"), ("", "k", "goes with")],
)
def test_an_approvers_key_must_be_its_own(ogr, monkeypatch, agents, approvers, message):
    monkeypatch.setenv("OGR_API_KEY", agents)
    monkeypatch.setenv("OGR_APPROVER_KEY", approvers)
    result = ogr("serve")
    assert result.exit_code == 2 and message in result.output


def test_without_the_extra_there_is_help_and_a_hint():
    code = "import sys; sys.modules['uvicorn'] = None; from openguardrails.cli import main; main()"
    helped, served = (
        subprocess.run([sys.executable, "-c", code, "serve", *more], capture_output=True, text=True)
        for more in (["--help"], [])
    )
    assert (helped.returncode, served.returncode) == (0, 1)
    assert "127.0.0.1" in helped.stdout
    assert "needs the 'server' extra" in served.stderr
