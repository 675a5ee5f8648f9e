"""A spec of any shape is either refused with a message, or judged with no fault and no danger taken away."""

import random
import shlex

import pytest

from openguardrails import Guard, PolicyError
from openguardrails.policy.programs import ROLES
from openguardrails.state import MemoryStore

PIECES = [
    *"run get -f --file -x -- - 1 2.. ..last last stdin 99 * ... ! | [ ] { } = ( ) ? \\ / . , $ ' é".split(),
    *(" ", " ", " ", "\n", "\0", "\ud800", "[-f|-x]", "{2}", "--file=a*", "[a-", "a.txt", "~/.netrc"),
]
ARGUMENTS = ["1", "2..", "last", "..last", "stdin", "-f", "--file", "99", "-f.."]


def text(chance):
    return chance.choice(["", " ", " "]).join(chance.choices(PIECES, k=chance.randrange(5)))


def some(chance, usual):
    return [
        chance.choice(usual) if chance.random() < 0.9 else text(chance) for _ in range(chance.randint(1, 2))
    ]


def spec(chance):
    rule = {"when": text(chance), "unless": some(chance, ["-x", "get"]), "host": some(chance, ARGUMENTS)}
    for role in chance.sample([*ROLES, "target"], 2):
        rule[role] = chance.randint(1, 9) if role == "runs" else some(chance, ARGUMENTS)
    rule |= chance.choice(
        [{}, {"effect": "destroy"}, {"effect": "act", "family": "send"}, {"recursive": True}]
    )
    more = {
        "options": some(chance, ["-f --file", "-r", "*"]),
        "flags": some(chance, ["-x", "-f", "*"]),
        "inline_code": some(chance, ["-x", "-f"]),
        "subcommands": {text(chance): {"options": some(chance, ["-x", "*"])}},
        "read_only": {"when": [text(chance)], "unless": [text(chance)]},
        "verbs": chance.choice(["service", "cloud", "local"]),
        "silent": True,
        "free_text": True,
    }
    return {"rules": [rule], **dict(chance.sample(sorted(more.items()), 2))}


@pytest.mark.parametrize("seed", range(2))
def test_any_spec(seed, workspace):
    chance, loaded = random.Random(seed), 0
    for _ in range(60):
        programs = {"tool rm cat": spec(chance)}
        policy = {"extends": chance.choice(["default", "read-only"]), "programs": programs}
        try:
            session = Guard(policy, store=MemoryStore(), audit=False).session("s", cwd=workspace)
        except PolicyError as error:
            assert "programs" in str(error) or "half of a Unicode" in str(error), programs
            continue
        loaded += 1
        for _ in range(8):
            command = shlex.join(["tool", *(chance.choice(PIECES) for _ in range(chance.randrange(5)))])
            verdict = session.tool_call("terminal", {"command": command})
            assert not verdict.failures and "guard-fault" not in verdict.rules, (programs, command)
        for command in ("rm -rf /", "cat ~/.ssh/id_rsa"):
            assert session.tool_call("terminal", {"command": command}).decision == "block", programs
    assert loaded > 10


@pytest.mark.parametrize("host", ["1password.example", "3.example.com", "_ship.example", "10.0.0.7"])
def test_a_host_that_names_no_argument_is_a_fixed_name(host, workspace):
    policy = {"programs": {"tool": {"rules": [{"sends": ["1"], "host": [host]}]}}}
    session = Guard(policy).session("s", cwd=workspace)
    assert host in {effect.target for effect in session.prepare("terminal", {"command": "tool a"}).effects}
