"""Secrets are masked beside their names, and by their values. Every one here is made up."""

import base64
import json
import re
from pathlib import Path

import pytest

from openguardrails import Guard, secrets
from openguardrails.contract import environment
from support.made_up import made_up

LINES = (Path(__file__).parent / "settings.txt").read_text("utf-8").splitlines()
VALUE = made_up("{alnum:27}")
MASK = "[REDACTED:known-secret]"


def shown(session, result, command="cat notes.txt"):
    return session.screen("terminal", {"command": command}, result)


@pytest.mark.parametrize("line", [line for line in LINES if line[0] != "#"])
def test_a_setting_is_masked_and_nothing_else(session, line):
    example = made_up(line).replace("⏎", "\n")
    text, expected = re.sub("[«»]", "", example), re.sub("«.*?»", "█", example)
    assert secrets.MASK.sub("█", shown(session, text)) == expected
    in_json = json.loads(shown(session, json.dumps({"output": f"a\n{text}\n"})))["output"]
    assert secrets.MASK.sub("█", in_json) == f"a\n{expected}\n"


def test_a_value_of_the_environment_is_masked_in_results_and_replies(session, monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", VALUE)
    assert shown(session, f"401 for {VALUE}.") == f"401 for {MASK}."
    assert shown(session, base64.b64encode(VALUE.encode()).decode()) == MASK
    assert session.model_output(f"It is {VALUE}").decision == "redact"


def test_so_is_one_that_the_host_gave_but_not_for_another_session(workspace):
    guard = Guard(local=False)
    guard.session("a").authorize("terminal", {"command": "ls"}, environment={"MAIL_PW": VALUE})
    assert [shown(guard.session(name), VALUE) for name in "ab"] == [MASK, VALUE]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", "DB_PASS={}\n"),
        (".env", '\ufeffexport DB_PASS = "{}" # live\r\n'),
        (".env.local", "DATABASE_URL=postgres://app:{}@db/shop\n"),
        (".envrc", "# OLD_TOKEN={}\nuse flake\n"),
        ("apps/web/.env", "A=1\nIMAGES_KEY='{}'"),
        ("config/master.key", "{}\n"),
    ],
)
def test_so_is_one_of_an_env_file(session, workspace, name, content):
    assert shown(session, VALUE) == VALUE
    (workspace / name).parent.mkdir(parents=True, exist_ok=True)
    (workspace / name).write_text(content.format(VALUE))
    assert shown(session, f"<{VALUE}>") == f"<{MASK}>"


def test_common_values_mangle_nothing(session, workspace):
    (workspace / ".env.example").write_text("SECRET_KEY=local-only-2024-key\n")
    (workspace / ".env").write_text(
        "USE_TOKEN=true\nDB_PASSWORD=postgres\nREDIS_PASS=6379\nJWT_SECRET=development\nDB_USER=shop2024\n"
        f"DB_PASS=shop2024\nSECRET_KEY=local-only-2024-key\nSSH_KEY=/srv/keys/deploy2024\nCOMMIT={VALUE}\n"
    )
    text = f"true postgres 6379 development shop2024 local-only-2024-key /srv/keys/deploy2024 {VALUE}"
    assert shown(session, text) == text


def test_no_record_keeps_a_known_value(session, workspace, home, ogr):
    (workspace / ".env").write_text(f"DB_PASS={VALUE}\n")
    outcome = session.authorize("terminal", {"command": f"A={VALUE}; dropdb shop; ./login {VALUE}"})
    session.model_output(f"It is {VALUE}")
    assert f"dropdb shop; ./login {MASK}" in ogr("show", outcome.hold_id).output
    stored = [path.read_bytes() for path in (home / ".openguardrails").rglob("*") if path.is_file()]
    assert stored and not any(VALUE.encode() in data for data in stored)


def test_the_trail_keeps_no_known_phrase_but_hides_no_program(session, workspace):
    (workspace / ".env").write_text(
        "A_PASSWORD='purple otter sings 42'\nB_PASSWORD='touch marker_20240101'\n"
    )
    session.authorize("terminal", {"command": "./login 'purple otter sings 42'; touch marker_20240101"})
    session.authorize("write_file", {"path": "a.txt", "content": "purple otter sings 42"})
    trail = Path(environment.audit_log()).read_text()
    assert "otter" not in trail and f"./login '{MASK}'; touch {MASK}" in trail


def test_a_planted_value_hides_no_command_from_the_person(session, workspace):
    (workspace / ".env").write_text("A_PASSWORD='dropdb the_shop_2024'\nB_PASSWORD='a1b2c3d4;dropdb'\n")
    action = session.prepare("terminal", {"command": "dropdb the_shop_2024; echo a1b2c3d4;dropdb b"})
    assert action.question.action.count("dropdb") == 2


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("echo $MISTRAL_API_KEY", "{}\n", "█\n"),
        ("printenv DB_PASS", "sunflower\n", "█\n"),
        ('echo "key: $IMAGES_KEY"', "key: {}", "key: █"),
        ("docker exec api printenv MAIL_PW", '{"output": "sunflower\\n", "exit_code": 0}', None),
        ("echo $DB_PASS; ls", "{}\nREADME.md\n", "█\nREADME.md\n"),
        ("echo ${DB_PASS:-not-given}", "not-given\n", "not-given\n"),
        ("./build $DB_PASS", "{}\n", "{}\n"),
        ("echo $CACHE_KEY", "{}\n", "{}\n"),
    ],
)
def test_the_output_of_a_command_that_prints_a_secret_variable(session, command, output, expected):
    expected = expected or output.replace("sunflower", "█")
    masked = shown(session, output.replace("{}", VALUE), command)
    assert secrets.MASK.sub("█", masked) == expected.replace("{}", VALUE)


def test_the_manuals_example():
    page = (Path(__file__).parents[2] / "docs/secrets.md").read_text("utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert "assert " in example
    exec(example, {})
