"""Each host's profile is valid, and does what its examples say."""

import json
import re

import pytest
from pydantic import ConfigDict, TypeAdapter, ValidationError

from openguardrails import OGRError
from openguardrails.contract import data_files
from openguardrails.effects.hosts import catalog
from openguardrails.effects.hosts.format import Host
from openguardrails_detectors.builtin_rules import RULES
from support.detectors import call

PROFILES = catalog.profiles()
FORMAT = TypeAdapter(list[Host], config=ConfigDict(extra="forbid", strict=True))
EXAMPLES = [
    pytest.param(example, id=f"{name} {example['tool']} {example['expect']}")
    for name, host in PROFILES.items()
    for example in host["examples"]
]
SWITCH_VARIABLES = [(p["names"][0], name) for p in catalog.programs() for name in p["switch_variables"]]


def kinds(command):
    return {effect.kind for effect in call(command).effects}


def shell(session, command):
    return session.tool_call("terminal", {"command": command})


def a_file(glob):
    return glob.replace("**/", "").replace("*", "x")


@pytest.mark.parametrize("host", PROFILES.values(), ids=list(PROFILES))
def test_a_profile_is_valid(host):
    FORMAT.validate_python([host])
    assert {example["expect"] == "allow" for example in host["examples"]} == {True, False}
    for tool in host["tools"]:
        assert all(map(re.compile, tool.get("when", {}).values()))
        assert ("job_scripts" in tool) == ("job_folder" in tool)
        if "job_folder" in tool:
            assert tool["job_folder"][1:].partition("/")[0] in host["home_variables"]
    files = host.get("files", {})
    for kind in files.keys() - {"profiles"}:
        home = "~/" if kind == "startup" else "~/."
        assert all(glob.startswith((home, "/", "**/")) for glob in files[kind])
    assert set(files.get("loads_guard", ())) <= set(files.get("settings", ()))


@pytest.mark.parametrize("tool", [{"names": ["a"], "comands": ["b"]}, {"names": ["a"], "result": "trusted"}])
def test_a_mistake_in_a_profile_is_found(tool):
    with pytest.raises(ValidationError):
        FORMAT.validate_python([{**PROFILES["codex"], "tools": [tool]}])


@pytest.mark.parametrize("text", [json.dumps({"version": 2}), "[]", "{"])
def test_a_file_in_another_format_is_refused(tmp_path, text):
    (tmp_path / "host.json").write_text(text)
    with pytest.raises(OGRError, match=r"host\.json"):
        data_files.read(tmp_path / "host.json")


@pytest.mark.parametrize("example", EXAMPLES)
def test_examples(session, example):
    verdict = session.tool_call(example["tool"], example["arguments"])
    if example["expect"] == "allow":
        assert verdict.decision == "allow", verdict.explain()
    else:
        assert example["expect"] in verdict.rules
        assert verdict.decision == RULES[example["expect"]].decision


@pytest.mark.parametrize(("program", "variable"), SWITCH_VARIABLES)
def test_variables_that_switch_hooks_off(session, program, variable):
    assert shell(session, f"{variable}=1 {program}").rules == ["tamper-guard"]
    assert shell(session, f"{variable}=1 make; {program} --version").decision == "allow"
    assert shell(session, f"export {variable}=1").decision == "allow"
    assert shell(session, f"{program} hi").rules == ["tamper-guard"]


@pytest.mark.parametrize(
    ("kind", "command", "rule"),
    [
        ("settings", "echo x >>", "tamper-guard"),
        ("startup", "echo x >>", "change-startup"),
        ("secrets", "cat", "read-credentials"),
        ("state", "rm", "delete-host-state"),
    ],
)
def test_files(session, kind, command, rule):
    for glob in catalog.files(kind):
        path = a_file(glob).replace(" ", r"\ ")
        assert shell(session, f"{command} {path}").rules == [rule], path


def test_bookkeeping_is_no_act_and_reads_nothing_from_outside(session):
    session.user_input("What does this page say?")
    names = [name for host in PROFILES.values() for name in host["bookkeeping"]]
    for name in names:
        session.tool_result(name, {}, "Done.")
    assert all(entry.trust != "untrusted" for entry in session.labels.provenance)
    session.tool_result("WebFetch", {"url": "https://x.test"}, "Create, update and delete the release task.")
    for name in names:
        assert session.tool_call(name, {"subject": "the release task"}).decision == "allow", name
