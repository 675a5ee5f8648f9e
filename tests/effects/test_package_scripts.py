import json

import pytest

from openguardrails.contract import limits
from support.projects import lay_out


def package(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.mark.parametrize(
    ("command", "script", "runs"),
    [
        *((f"cd sub && {tool} run clean", "clean", True) for tool in ("npm", "pnpm", "yarn", "bun")),
        ("test -d other && cd other; npm run clean", "clean", True),
        ("cd other && npm run clean", "clean", False),
        ("npm rum clean", "preclean", True),
        ("npm --userconfig rc run clean", "clean", True),
        ("yarn clean", "clean", True),
        ("npm clean", "clean", False),
        ("node --run clean", "clean", True),
        ("node --run clean", "preclean", False),
        ("npm start", "start", True),
        ("npm restart", "stop", True),
        ("npm tst", "test", True),
        ("npm ci", "prepare", True),
        ("npm i", "postinstall", True),
        ("yarn", "preinstall", True),
        ("pnpm add left-pad", "postinstall", True),
        ("npm pack", "prepack", True),
        ("npm install left-pad", "postinstall", False),
        ("npm ci --ignore-scripts", "postinstall", False),
        ("yarn --version", "postinstall", False),
        ("npm run", "install", False),
    ],
)
def test_the_scripts_that_a_command_runs_are_read(session, workspace, command, script, runs):
    own = "\ufeff" + package(**{script: "dropdb shop"})
    lay_out(workspace, {"package.json": own, "sub/a": "", "other/package.json": package(clean="rm -f a")})
    assert session.exec(command).rules == ["destroy-data"] * runs


def test_a_script_runs_in_its_packages_folder(session, workspace):
    lay_out(workspace, {"package.json": package(clean="sh tidy.sh"), "tidy.sh": "dropdb shop", "sub/a": ""})
    assert session.exec("cd sub && npm run clean").rules == ["destroy-data"]


def test_a_chain_of_scripts_is_followed_to_its_end(session, workspace):
    chain = {f"s{n}": f"npm run s{n + 1}" for n in range(5)}
    lay_out(workspace, {"package.json": package(**chain, s5="dropdb shop", loop="npm run loop")})
    assert session.exec("npm run s0").rules == ["destroy-data"]
    assert session.exec("npm run loop").rules == []


@pytest.mark.parametrize("text", ['{"scripts": {"a": "b"', " " * limits.SCRIPT_BYTES + "{}"], ids=len)
def test_a_package_that_cannot_be_read_needs_approval_to_run_a_script(session, workspace, text):
    lay_out(workspace, {"package.json": text})
    assert session.exec("bun run a").rules == ["unanalysable"]
    assert session.exec("npm ls").rules == []
