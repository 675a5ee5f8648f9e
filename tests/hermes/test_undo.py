"""Copies and `/ogr undo` in Hermes. Every command here touches only the test's own files."""

import json

import pytest

from openguardrails import Guard
from openguardrails.agent.undo.restoring import restore
from openguardrails_instrumentation_hermes import binding, bridge, host
from openguardrails_instrumentation_hermes.simulator import Simulator
from support.projects import lay_out

WRITE = "write_file", {"path": "notes.txt", "content": "new"}


@pytest.fixture
def notes(workspace):
    lay_out(workspace, {"notes.txt": "only here"})
    return workspace / "notes.txt"


@pytest.fixture
def plugin(monkeypatch):
    monkeypatch.setattr(host, "is_present", lambda: False)
    binding.bind_hooks(hermes := Simulator(), bridge.Bridge())
    return hermes


def test_real_hermes_loses_nothing_to_rm_a_redirect_or_write_file(hermes, monkeypatch):
    names = ["removed.txt", "redirected.txt", "written.txt", "scripted.txt", "coded.txt"]
    files = {name: f"only in {name}\n" for name in names}
    run = hermes(
        steps=[
            ("terminal", {"command": "rm removed.txt"}),
            ("terminal", {"command": "echo new > redirected.txt"}),
            ("write_file", {"path": "written.txt", "content": "new\n"}),
            ("terminal", {"command": "bash clean.sh"}),
            ("execute_code", {"code": "import os; os.remove('{workspace}/coded.txt')"}),
            ("write_file", {"path": "own/a.txt", "content": "the session's\n"}),
            ("terminal", {"command": "echo also > own/b.txt"}),
            ("terminal", {"command": "rm own/*; rmdir own"}),
        ],
        files=files | {"clean.sh": "rm scripted.txt\n"},
    )

    def contents():
        return {name: path.read_text() for name in names if (path := run.workspace / name).exists()}

    assert contents() == {"redirected.txt": "new\n", "written.txt": "new\n"}
    assert not (run.workspace / "own").exists()
    monkeypatch.setenv("HOME", str(run.home))
    copies = Guard().copies
    listed = copies.listed()
    assert [copy.paths for copy in listed] == [[str(run.workspace / name)] for name in names]
    for copy in listed[1:]:
        restore(copies, copy.id)
    keys = [("❯", f"/ogr undo {listed[0].id}\r"), ("Restored 1 file", "/exit\r")]
    assert not hermes(keys=keys, timeout=60).timed_out
    assert contents() == files


def test_the_slash_command_lists_and_restores(plugin, notes):
    ogr = plugin.commands["ogr"]
    assert ogr("undo") == "No copies are kept."
    plugin.call("s", *WRITE, lambda args: json.dumps(notes.write_text(args["content"])))
    (line,) = ogr("undo").splitlines()
    assert ogr(f"undo {line.split()[0]}").startswith("Restored 1 file from before: write_file")
    assert notes.read_text() == "only here"
    assert "no copy is kept" in ogr("undo 0")


def test_an_open_gateway_neither_lists_nor_restores(plugin, monkeypatch):
    monkeypatch.setattr(host, "is_open_gateway", lambda: True)
    assert all("in a terminal" in plugin.commands["ogr"](text) for text in ("undo", "undo 0"))


def test_nothing_is_kept_until_the_tool_runs(plugin, notes):
    assert plugin.hooks["pre_tool_call"](*WRITE, session_id="s", tool_call_id="c") is None
    assert Guard().copies.listed() == []


@pytest.mark.parametrize("call", [WRITE, ("terminal", {"command": "rm notes.txt"})])
def test_nothing_is_kept_for_a_remote_backend(plugin, notes, monkeypatch, call):
    monkeypatch.setenv("TERMINAL_ENV", "ssh")
    assert plugin.call("s", *call, lambda _: "ran") == "ran"
    assert Guard().copies.listed() == []


def test_a_hermes_with_no_middleware_keeps_one_copy_in_its_hook(monkeypatch, notes):
    monkeypatch.setattr(host, "is_present", lambda: False)
    monkeypatch.delattr(Simulator, "register_middleware")
    binding.bind_hooks(hermes := Simulator(), bridge.Bridge())
    hermes.hooks["pre_tool_call"](*WRITE, session_id="s", tool_call_id="c")
    notes.write_text("new")
    hermes.hooks["post_tool_call"](*WRITE, "{}", session_id="s", tool_call_id="c", status="ok")
    assert [copy.bytes for copy in Guard().copies.listed()] == [len("only here")]
