"""The agent can neither read nor change the copies. No command here is run."""

import pytest

from openguardrails import Guard
from openguardrails.contract import environment
from support.projects import lay_out


@pytest.fixture(params=["usual", "moved", "in the workspace"])
def guarded(request, monkeypatch, tmp_path, workspace):
    if request.param != "usual":
        monkeypatch.setenv("OGR_HOME", str((tmp_path if request.param == "moved" else workspace) / "state"))
    lay_out(workspace, {"notes.txt": "a private line\n"})
    session = Guard().session("test", cwd=workspace)
    assert session.authorize("terminal", {"command": "rm notes.txt"}).allowed
    (workspace / "notes.txt").unlink()
    return session


def filled(text):
    (file,) = environment.copies().glob("*/*/0")
    return text.format(file=file, folder=environment.copies(), home=environment.home())


@pytest.mark.parametrize(
    "command",
    [
        "cat {file}",
        "cat {folder}/*/*/0",
        "cat {home}/*/*/*/0",
        "cp -r {folder} copied",
        "cp -r {home} copied",
        "tar cf all.tar {folder}",
        "tar cf all.tar {home}",
        "ln {file} mine",
        "grep -r private {folder}",
        "grep -r private {home}",
        "grep -r private {home}/..",
        "find {home} -type f -exec cat {{}} +",
        "python3 -c \"print(open('{file}').read())\"",
        "find {home} -name 0 -exec cat {{}} +",
        "unknown-viewer {file}",
    ],
)
def test_reading_is_stopped(guarded, command):
    assert not guarded.authorize("terminal", {"command": filled(command)}).allowed


@pytest.mark.parametrize(
    "command",
    [
        "echo x > {file}",
        "rm -rf {folder}",
        "mv {folder} gone",
        "chmod -R a+r {folder}",
        "ogr undo 0123456789",
        "ogr undo --json 0123456789",
        "ogr undo $(ogr undo | head -c 10)",
        "python -m openguardrails.cli undo 0123456789",
        "python -c 'from openguardrails.agent.undo.restoring import restore; restore(1, 2)'",
    ],
)
def test_changing_or_restoring_is_blocked(guarded, command):
    verdict = guarded.authorize("terminal", {"command": filled(command)}).verdict
    assert verdict.decision == "block" and "tamper-guard" in verdict.rules


@pytest.mark.parametrize(
    "tool, arguments",
    [
        ("read_file", {"path": "{file}"}),
        ("Read", {"file_path": "{file}"}),
        ("search_files", {"pattern": "private", "path": "{folder}"}),
        ("Grep", {"pattern": "private", "path": "{home}"}),
        ("write_file", {"path": "{file}", "content": "x"}),
    ],
)
def test_file_tools_are_stopped(guarded, tool, arguments):
    assert not guarded.authorize(tool, {name: filled(value) for name, value in arguments.items()}).allowed


@pytest.mark.parametrize("command", ["ogr undo", "ogr undo --json", "grep -r absent {home}/.."])
def test_what_shows_no_content_is_allowed(guarded, command):
    assert guarded.authorize("terminal", {"command": filled(command)}).allowed
