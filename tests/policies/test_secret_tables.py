"""The tables of secrets' names, formats and files are valid, and do what their examples say."""

import json
import re
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

from openguardrails import secrets
from openguardrails._util.regex import compile_regex
from openguardrails.contract import data_files
from openguardrails.effects import folders
from openguardrails.effects.places import ELSEWHERE
from openguardrails_policies import SECRET_FILES, SECRET_FORMATS, SECRET_NAMES
from support.made_up import made_up

NAMES, FORMATS, FILES = map(data_files.read, (SECRET_NAMES, SECRET_FORMATS, SECRET_FILES))


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Shown(Strict):
    examples: list[str] = Field(min_length=1)
    counter_examples: list[str] = Field(min_length=1)


class Format(Shown):
    name: str = Field(pattern="^[a-z-]+$")
    prefix: str
    rest: str
    keeps_prefix: bool = False
    owners: list[Literal[tuple(FORMATS["services"])]] = []


class Service(Strict):
    variables: list[str]
    hosts: list[str]  # with none, only the service's own program may use the token unasked


class Formats(Strict):
    version: Literal[1]
    services: dict[str, Service]
    formats: list[Format]


class Files(Shown):
    version: Literal[1]
    patterns: list[re.Pattern]
    template_words: list[str]


class Names(Strict):
    version: Literal[1]
    words: dict[Literal["password", "secret"], list[str]]
    short_words: dict[Literal["password", "key"], list[str]]
    harmless_after: dict[str, list[str]]
    public_words: list[str]
    describing_words: list[str]
    examples: dict[Literal["password", "secret", "key", "unsure"], list[str]]
    counter_examples: list[str]


def test_the_tables_are_valid():
    Names.model_validate(NAMES)
    Files.model_validate(FILES)
    for entry in Formats.model_validate(FORMATS).formats:
        assert compile_regex(entry.prefix + entry.rest).groups == entry.keeps_prefix
        assert list(secrets.owners_of(entry.name)) == entry.owners


def test_names():
    for kind, names in {**NAMES["examples"], "": NAMES["counter_examples"]}.items():
        assert {name: secrets.kind_of(name) for name in names} == dict.fromkeys(names, kind)


@pytest.mark.parametrize("entry", FORMATS["formats"], ids=lambda entry: entry["prefix"])
def test_formats(entry):
    for example in map(made_up, entry["examples"]):
        secret = example.partition("«")[2].partition("»")[0] or example
        line = f"see {re.sub('[«»]', '', example)} here"
        for text in line, json.dumps(f"\n{line[4:]}"):
            assert [(s.name, text[s.start : s.end]) for s in secrets.find(text)] == [(entry["name"], secret)]
    for example in map(made_up, entry["counter_examples"]):
        assert secrets.find(f"see {example} here") == [], example


def test_files():
    for name in FILES["examples"]:
        assert ELSEWHERE.of(f"/srv/app/{name}") == "env" and folders.is_notable(name), name
    for name in FILES["counter_examples"]:
        assert ELSEWHERE.of(f"/srv/app/{name}") != "env", name
