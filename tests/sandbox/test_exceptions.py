import pytest

from openguardrails import load_policy
from openguardrails_sandbox import openshell
from openguardrails_sandbox.srt import settings

SPARED = ["**/.env.*", "!**/.env.example"]


@pytest.fixture(autouse=True)
def files(home, workspace):
    for name in (".env.local", ".env.example", "../.netrc", "private/.env.example"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).write_text(f"in {name}\n")


def test_srt_opens_an_excepted_file_and_nothing_built_in(sandboxed):
    script = 'for f in .env.local .env.example ~/.netrc private/.env.example; do echo "$(<$f)"; done'
    output = str(sandboxed(script, deny_read=["private", *SPARED, "!~/.netrc"]).output)
    assert "in .env.example" in output
    assert not any(f"in {name}" in output for name in (".env.local", "../.netrc", "private/"))


def test_srt_lets_an_excepted_file_be_changed_or_made(sandboxed, workspace):
    (workspace / "new").mkdir()
    names = (".env.example", "new/.env.example", ".env.local")
    sandboxed("; ".join(f"echo changed > {name}" for name in names), deny_write=SPARED)
    assert [(workspace / name).read_text() == "changed\n" for name in names] == [True, True, False]


@pytest.mark.parametrize("backend", [settings, openshell])
def test_a_compiled_policy_stays_stricter_and_says_so(backend):
    files, report = backend.compile_policy(
        load_policy({"sandbox": {"deny_read": SPARED, "deny_write": SPARED}})
    )
    assert not any(".env.example" in text for text in files.values())
    rows = [row for row in report if row.value == SPARED[1]]
    assert len(rows) == 2 and all(row.status != "enforced" and "stays denied" in row.why for row in rows)
