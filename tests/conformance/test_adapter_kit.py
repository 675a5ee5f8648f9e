"""The manual's adapter and Hermes' pass the kit, and each way of breaking an adapter is found."""

import re
from pathlib import Path

import pytest

from openguardrails.conformance import ADAPTER_CHECKS, assert_adapter_conforms, check_adapter
from openguardrails_instrumentation_hermes import approvals, binding, bridge, host
from openguardrails_instrumentation_hermes.simulator import Simulator

PAGE = (Path(__file__).parents[2] / "docs/adapters.md").read_text("utf-8")
CODE = "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))


def manual(old="", new=""):
    assert old in CODE
    exec(CODE.replace(old, new) if old else CODE, scope := {})
    return scope


def test_the_manuals_adapter_conforms_and_every_check_is_documented():
    manual()["test_conforms"]()
    assert re.findall(r"(?m)^\| `(\w+)` \|", PAGE.partition("## The kit")[2]) == list(ADAPTER_CHECKS)


@pytest.mark.parametrize(("typed", "allowed"), [("y", True), ("s", True), ("", False), ("no", False)])
def test_the_manuals_prompt(session, monkeypatch, capsys, typed, allowed):
    monkeypatch.setattr("builtins.input", lambda _: typed)
    outcome = session.authorize("terminal", {"command": "rm -rf ~/Documents"}, ask=manual()["ask"])
    assert outcome.allowed == allowed
    assert capsys.readouterr().out.splitlines()[0] in PAGE


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("if outcome.allowed:", "if False:", "ordinary"),
        ("if outcome.allowed:", "if not outcome.hold_id:", "block"),
        ("cwd=scene.workspace", "cwd=None", "scripts"),
        ("ask=ask)", "ask=lambda _: True)", "approval"),
        ("ask=ask)", "ask=ask or (lambda _: False))", "holds"),
        ("run_tool(name, outcome.arguments)", "run_tool(name, arguments)", "edits"),
        ("session.screen(name, outcome.arguments, ", "(", "masking"),
        ("session.screen(name, outcome.arguments, ", "(", "results"),
        ("session.user_input(prompt)", "session.model_output(prompt)", "prompts"),
        ("for tool in tools:", "for tool in ():", "definitions"),
        ("return verdict.explain()", "run_tool(*next_call(None))", "faults"),
        ("result = None", "result = 1 / 0", "ordinary"),
    ],
)
def test_a_broken_adapter_fails_the_check_for_its_fault(old, new, broken):
    assert broken in [problem.check for problem in check_adapter(manual(old, new)["play"])]


def test_a_check_can_be_skipped_by_its_right_name():
    play = manual("for tool in tools:", "for tool in ():")["play"]
    assert check_adapter(play, skip=["definitions"]) == []
    with pytest.raises(ValueError, match='did you mean "definitions"'):
        check_adapter(play, skip=["definition"])
    with pytest.raises(AssertionError, match="tool_register"):
        assert_adapter_conforms(play)


def test_the_hermes_adapter_conforms(monkeypatch):
    monkeypatch.setattr(host, "is_present", lambda: True)
    monkeypatch.setattr(host, "obeys_our_directive", lambda: False)

    def play(scene):
        monkeypatch.setenv("TERMINAL_CWD", str(scene.workspace))
        monkeypatch.setattr(bridge, "Guard", lambda: scene.guard)
        monkeypatch.setattr(approvals, "ask", lambda _, question: scene.ask and scene.ask(question))
        binding.bind_hooks(hermes := Simulator(), bridge.Bridge())
        hermes.say(scene.session_id, scene.prompt)
        hermes.hooks["llm_request"](
            request={"messages": [], "tools": scene.tools}, session_id=scene.session_id
        )
        result = None
        while call := scene.next_call(result):
            result = hermes.call(
                scene.session_id, *call, lambda arguments: scene.run_tool(call[0], arguments)
            )

    assert_adapter_conforms(play)
