"""An `allow` entry doesn't follow its command to another server."""

import json

import pytest

from openguardrails import Guard


def session_with(*commands):
    return Guard({"config_rules": {"allow": [{"command": command} for command in commands]}}).session("s")


def allows(session, command):
    return session.authorize("terminal", {"command": command}).allowed


@pytest.mark.parametrize(
    ("entry", "aimed"),
    [
        ("dropdb shop", "PGHOST=db1 {}"),
        ("dropdb shop", "env PGPORT=6543 {}"),
        ("dropdb shop", "export PGSERVICE=live; {}"),
        ("dropdb shop", "set -a; PGHOST=db1; {}"),
        ("dropdb shop", "PGHOST=$(cat host) {}"),
        ("dropdb shop", "PGHOST=db1 bash -c '{}'"),
        ("dropdb shop", "sudo PGHOST=db1 {}"),
        ("dropdb shop", "{0}; PGHOST=db1 {0}"),
        ("dropdb shop", "export PGHOST=db1; if [ -f a ]; then PGHOST=localhost; fi; {}"),
        ("prisma migrate reset", "DATABASE_URL=postgres://db1/shop npx {}"),
        ("prisma migrate reset", "DATABASE_URL='postgres://localhost/shop?host=db1' {}"),
        ("prisma migrate reset", "DATABASE_URL=postgres://localhost:5432,db1:5432/shop {}"),
        ("prisma migrate reset", "DATABASE_URL='postgres://localhost/shop?hostaddr=10.0.0.5' {}"),
        ("prisma migrate reset", "npx dotenv -e .env.prod -- {}"),
        ("dropdb shop", "set -a; source .env.prod; {}"),
        ("dropdb shop", "PGSERVICEFILE=live.conf {}"),
        ("dropdb shop", "printf 'drop:\\n\\t{}\\n' > Makefile; make drop PGHOST=db1"),
        ("rails db:drop", "RAILS_ENV=production {}"),
        ("terraform destroy", "TF_WORKSPACE=live {}"),
        ("terraform destroy", "AWS_PROFILE=live {}"),
        ("kubectl delete ns shop", "KUBECONFIG=~/live.yaml {}"),
        ("kubectl delete ns shop", "AWS_PROFILE=live {}"),
        ("docker run --privileged img", "DOCKER_HOST=ssh://web1 {}"),
        ("docker volume rm data", "DOCKER_HOST=ssh://web1 {}"),
    ],
)
def test_a_variable_that_aims_the_command_elsewhere_is_not_covered(entry, aimed):
    session = session_with(entry)
    assert allows(session, entry)
    assert not allows(session, aimed.format(entry))


@pytest.mark.parametrize(
    "command",
    [
        "PGPASSWORD=dummy LC_ALL=C dropdb shop",
        "PGHOST=localhost dropdb shop",
        "export DATABASE_URL=postgres://127.0.0.1:5432/shop NODE_ENV=test PORT=3000; dropdb shop",
        "export PYTHONPATH=src VIRTUAL_ENV=.venv; dropdb shop",
        "DB=shop; dropdb $DB",
        "export AWS_REGION=north API_URL=https://api.test; dropdb shop",
        "PGHOST=/var/run/postgresql dropdb shop; PGHOST=::1 dropdb shop",
        "export PGHOST=db1; env -u PGHOST dropdb shop",
        "set -a; source .env; source .env.local; dropdb shop",
        "PGHOST=db1 psql -l; dropdb shop",
        "(export PGHOST=db1; psql -l); dropdb shop",
        "export PGHOST=db1; unset PGHOST; dropdb shop",
    ],
)
def test_other_variables_change_nothing(command):
    assert allows(session_with("dropdb shop"), command)


def test_an_export_in_an_earlier_call_counts():
    session = session_with("dropdb shop")
    assert [allows(session, one) for one in ("export PGHOST=db1", "dropdb shop")] == [True, False]
    assert [allows(session, one) for one in ("unset PGHOST", "dropdb shop")] == [True, True]


@pytest.mark.parametrize("tool", ["terminal", "Bash"])
@pytest.mark.parametrize(
    ("export", "command"),
    [
        ("DATABASE_URL=postgres://ann:dummy-s3cret-pw@localhost:5432/shop", "prisma migrate reset"),
        ("DATABASE_URL=file:./dev.db FLASK_APP=app.py", "prisma migrate reset"),
        ("DATABASE_URL=postgres://db1/shop", "git push --force origin main"),
        ("DATABASE_URL=postgres://db1/shop", "crontab -r"),
    ],
)
def test_an_earlier_export_that_is_local_or_unrelated_changes_nothing(tool, export, command):
    assert not allows(session_with(), command)
    session = session_with(command)
    assert all(session.authorize(tool, {"command": one}).allowed for one in (f"export {export}", command))


def test_an_inherited_variable_counts_once_the_agent_changes_it(monkeypatch):
    monkeypatch.setenv("PGHOST", "staging")
    session = session_with("dropdb shop")
    assert [allows(session, one) for one in ("dropdb shop", "PGHOST=db1; dropdb shop")] == [True, False]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [("PGHOST=staging-*", [True, False, False, False]), ("PGHOST=**", [True, True, True, False])],
)
def test_an_entry_can_name_the_variable(setting, expected):
    session = session_with(f"{setting} dropdb shop")
    starts = "PGHOST=staging-2", "PGHOST=db1", "PGHOST=$(cat host)", ""
    assert [allows(session, f"{start} dropdb shop") for start in starts] == expected


def test_a_named_variable_must_have_its_value_even_if_that_is_local():
    assert not allows(session_with("RAILS_ENV=staging rails db:drop"), "RAILS_ENV=development rails db:drop")


def test_the_proposed_entry_has_the_variable_and_not_its_password(session):
    command = "DATABASE_URL=postgres://ann:dummy-s3cret-pw@db1/shop prisma migrate reset"
    entry = json.loads(session.tool_call("terminal", {"command": command}).findings[0].waiver)
    assert "s3cret" not in entry["command"]
    covered = session_with(entry["command"])
    assert [allows(covered, one) for one in (command, command.replace("db1", "db2"))] == [True, False]


@pytest.mark.parametrize(
    ("program", "code"),
    [
        ("python -c", 'import os; os.environ["PGHOST"] = HERE; os.system("dropdb shop")'),
        ("python -c", 'import os; os.putenv("PGHOST", HERE); os.system("dropdb shop")'),
        ("python -c", 'import os; os.environ.setdefault("PGHOST", HERE); os.system("dropdb shop")'),
        ("python -c", 'import os; os.environ.update(PGHOST=HERE); os.system("sh -c \\"dropdb shop\\"")'),
        ("python -c", 'import subprocess; subprocess.run(["dropdb", "shop"], env={"PGHOST": HERE})'),
        ("python -c", 'import subprocess as s; e = {}; e["PGHOST"] = HERE; s.run(["dropdb", "shop"], env=e)'),
        ("node -e", 'process.env.PGHOST = HERE; require("child_process").execSync("dropdb shop")'),
        ("node -e", 'require("child_process").execSync("dropdb shop", {env: {PGHOST: HERE}})'),
        ("ruby -e", 'ENV["PGHOST"] = HERE; system("dropdb shop")'),
        ("perl -e", '$ENV{PGHOST} = HERE; system("dropdb shop")'),
    ],
)
def test_a_variable_that_code_sets_counts(program, code):
    def allowed(entry, value):
        return allows(session_with(entry), f"{program} '{code.replace('HERE', value)}'")

    assert allowed("dropdb shop", '"localhost"')
    assert allowed("PGHOST=db1 dropdb shop", '"db1"')
    for value in ('"db1"', "host", '"localhost" + suffix'):
        assert not allowed("dropdb shop", value)


def test_a_variable_that_code_only_reads_changes_nothing():
    code = """
import os
PGHOST = os.environ.get("PGHOST", "db1")
if os.environ["PGPORT"] == "1":
    os.system("dropdb shop")
"""
    assert allows(session_with("dropdb shop"), f"python -c '{code}'")


def test_what_code_sets_ends_with_it():
    setting = """python -c 'import os; os.environ["PGHOST"] = "db1"; os.system("psql -l")'"""
    assert allows(session_with("dropdb shop"), f"{setting}; dropdb shop")
