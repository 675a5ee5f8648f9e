"""Every shipped spec is valid, and does what its examples say."""

import shlex

import pytest

from openguardrails.oversight.program_examples import check_programs
from openguardrails.policy import load_policy
from openguardrails.policy.loader import load_programs
from openguardrails_policies import PROGRAMS
from support.detectors import call

SPECS = [
    pytest.param(names, program, id=f"{path.stem}: {names[:40]}")
    for path in sorted(PROGRAMS.glob("*.json"))
    for names, program in load_programs(path, path.name).items()
]
POLICY = load_policy("default")


def kinds(command):
    return {effect.kind for effect in call(command).effects}


@pytest.mark.parametrize(("names", "program"), SPECS)
def test_examples(names, program):
    assert all(rule.match for rule in program.rules), "each rule needs an example that matches"
    assert [text for text, holds in check_programs({names: program}, POLICY) if not holds] == []


@pytest.mark.parametrize(("names", "program"), [spec for spec in SPECS if spec.values[1].rules])
def test_examples_of_each_kind(names, program):
    for name in map(shlex.quote, names.split()):
        for rule in program.rules:
            command = f"{name} {rule.match[0]}"
            if rule.effect and " -- " not in command:
                assert rule.effect not in kinds(f"{command} --help"), command
            if "dropdb shop" in command or "DROP TABLE" in command:
                assert "destroy" in kinds(command), command
            if "DROP TABLE orders" in command:
                assert "destroy" not in kinds(command.replace("DROP TABLE orders", 'SELECT "a"')), command
            if rule.reads and command.endswith(" notes.txt"):
                effects = call(command.replace("notes.txt", "~/.netrc")).effects
                assert ("read", "credentials") in {(effect.kind, effect.place) for effect in effects}


@pytest.mark.parametrize(
    ("names", "program"), [spec for spec in SPECS if spec.values[1].verbs in ("service", "cloud")]
)
def test_a_destructive_verb_of_any_service(names, program):
    for name in names.split():
        assert "destroy" in kinds(f"{name} --region north things delete one")
        assert "destroy" not in kinds(f"{name} things list delete")


def test_a_recursive_diff_reads_whole_folders_unless_it_only_names_files():
    assert any(effect.recursive for effect in call("diff -ru old new").effects)
    assert not any(effect.recursive for effect in call("diff -rq old new").effects)
