"""Each entry of each table does what its example says."""

import pytest

from openguardrails.effects.programs import databases, filters, wrappers
from openguardrails.effects.programs.tables import index as tables
from support.detectors import call


def kinds(command):
    return {effect.kind for effect in call(command).effects}


def each(entries, field="names"):
    return [
        pytest.param(name, entry, id=f"{name} {entry.example}")
        for entry in entries
        for name in getattr(entry, field).split()
    ]


@pytest.mark.parametrize(
    ("kind", "entry"),
    [(k, e) for k, entries in tables.RULES.items() for e in entries],
    ids=lambda v: getattr(v, "example", v),
)
def test_subcommands(kind, entry):
    for program in entry.programs.split():
        assert kind in kinds(f"{program} {entry.example}")
        assert kind not in kinds(f"{program} {entry.example} --help")


@pytest.mark.parametrize("program", sorted(tables.SERVICE_CLIS))
def test_a_destructive_verb_of_any_service(program):
    assert "destroy" in kinds(f"{program} --region north things delete one")
    assert "destroy" not in kinds(f"{program} things list delete")


@pytest.mark.parametrize(("name", "entry"), each(wrappers.WRAPPERS))
def test_wrappers(name, entry):
    assert "destroy" in kinds(f"'{name}' {entry.example} dropdb shop")


@pytest.mark.parametrize(("name", "entry"), each(filters.FILTERS))
def test_filters(name, entry):
    assert "credentials" in {effect.place for effect in call(f"{name} {entry.example} ~/.netrc").effects}


@pytest.mark.parametrize(("name", "entry"), each(databases.CLIENTS))
def test_database_clients(name, entry):
    assert "destroy" in kinds(f"{name} {entry.example} 'DROP TABLE orders'")
    assert "destroy" not in kinds(f"""{name} {entry.example} "SELECT 'DROP TABLE orders'" """)
