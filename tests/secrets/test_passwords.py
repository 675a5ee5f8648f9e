import json
import re
import shlex
from pathlib import Path

import pytest

from openguardrails import secrets
from openguardrails.contract import environment

LINES = (Path(__file__).parent / "passwords.txt").read_text("utf-8").splitlines()
EXAMPLES = [line.replace("⏎", "\n") for line in LINES if line[0] != "#"]
SIMPLE = [line for line in EXAMPLES if not re.search(r"[|$`\n]|<<|&&|;reboot|; (reboot|ssh)", line)]


def typed(example):
    return re.sub("[«»]", "", example)


def hidden(text):
    return re.sub(rf"«.*?»|{secrets.MASK.pattern}", "█", text)


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_password_is_masked_and_nothing_else(example):
    masked = secrets.mask(typed(example))
    assert hidden(masked) == hidden(example)
    assert secrets.mask(masked) == masked
    assert "«" not in example or secrets.may_hold_secret(json.dumps(f"\n{typed(example)}").encode())


@pytest.mark.parametrize("example", SIMPLE)
def test_so_it_is_in_an_argv(example):
    masked = secrets.mask_data({"argv": shlex.split(typed(example))})["argv"]
    assert list(map(hidden, masked)) == shlex.split(hidden(example))


@pytest.mark.parametrize("example", [line for line in EXAMPLES if "«hunter»" in line])
def test_no_record_of_an_action_keeps_its_password(session, ogr, example):
    command = f"dropdb shop; {typed(example)}"
    outcome = session.authorize("terminal", {"command": command})
    argv = shlex.split(typed(example)) if example in SIMPLE else ["bash", "-c", command]
    shown = ogr("show", outcome.hold_id).output
    records = [shown, ogr("held").output, *outcome.verdict.reasons, *session.exec(argv).reasons]
    assert "dropdb shop" in shown and "REDACTED" in shown
    assert "hunter" not in "".join([*records, Path(environment.audit_log()).read_text()])


def test_the_model_still_sees_a_manual_whole():
    assert secrets.find("mongosh -p hunter") == []


def test_a_url_is_not_taken_for_the_program_of_its_scheme():
    assert not secrets.may_hold_secret(b'"web_extract https://a.test/b http://c.test"')
    assert "hunter2xq" not in secrets.mask("https -a bob:hunter2xq https://a.test")
