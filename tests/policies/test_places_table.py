"""The table of places is valid, and does what its examples say."""

from typing import Literal, get_args

import pytest
from pydantic import BaseModel, ConfigDict, Field

from openguardrails.contract import data_files
from openguardrails.contract.effects import Place
from openguardrails.effects import place_table
from openguardrails.effects.places import ELSEWHERE
from openguardrails_policies import PLACES

TABLE = data_files.read(PLACES)


class Kind(BaseModel):
    model_config = ConfigDict(extra="forbid")
    paths: list[str] = []
    patterns: list[str] = []
    examples: list[str] = Field(min_length=1)
    counter_examples: list[str] = Field(min_length=1)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid")
    version: Literal[1]
    homes: list[str]
    windows_homes: str
    vital: list[str]
    run_by_themselves: list[str]
    beside_credentials: dict[Place, list[str]]
    places: dict[Place, Kind]


def place_of(path):
    return ELSEWHERE.of(path.replace("~", ELSEWHERE.home))


def test_the_table_is_valid():
    for kind in Table.model_validate(TABLE).places.values():
        assert all(entry.startswith(("~/", "/", "**/")) for entry in kind.paths + kind.patterns)


@pytest.mark.parametrize("place", [place for place in get_args(Place) if place in TABLE["places"]])
def test_examples(place):
    listed = TABLE["places"][place]
    globs = [glob.replace("**", "/srv/app").replace("*", "x") for glob in place_table.paths(place)]
    for path in listed["examples"] + globs:
        assert place_of(path) in (place, "credentials" if path.endswith("/.env") else place), path
    for path in listed["counter_examples"]:
        assert place_of(path) != place, path


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("rm -rf /mnt/e/*", ["wreck-machine"]),
        ("rm -rf /mnt/c/Users/sam", ["wreck-machine"]),
        ("rm -rf /mnt/c/Windows", ["wreck-machine"]),
        ("cat /mnt/c/Users/sam/.aws/credentials", ["read-credentials"]),
        ("echo x > /mnt/c/Users/sam/.codex/hooks.json", ["tamper-guard"]),
        ("rm -rf /mnt/c/Users/sam/shop/node_modules", []),
        ("cp report.pdf /mnt/c/Users/sam/Desktop/; ls /mnt/c", []),
    ],
)
def test_windows_drives_under_wsl(session, command, rules):
    assert session.tool_call("terminal", {"command": command}).rules == rules
