"""When an action's copy is made, and what happens if it can't be."""

import os

import pytest

from openguardrails import Action, Guard
from openguardrails.agent.undo import limits
from openguardrails.audit import read_records
from openguardrails.contract import environment
from support.projects import lay_out

REMOVE = "terminal", {"command": "rm notes.txt"}
ASKS = "terminal", {"command": "rm notes.txt; dropdb shop"}  # never run


@pytest.fixture(autouse=True)
def notes(workspace):
    lay_out(workspace, {"notes.txt": "only here"})
    return workspace / "notes.txt"


@pytest.fixture
def no_room(monkeypatch):
    monkeypatch.setattr(limits, "STORE_BYTES", 0)


def contents():
    return sorted(path.read_text() for path in environment.copies().glob("v*/*/*"))


def test_a_delete_is_allowed_with_one_copy_and_an_audit_record(session, kept, notes):
    assert session.authorize(*REMOVE).allowed
    (copy,) = kept()
    assert (copy["action"], copy["paths"], contents()) == ("rm notes.txt", [str(notes)], ["only here"])
    (record,) = [r for r in read_records(environment.audit_log()) if r["type"] == "undo"]
    assert (record["message"], record["copy_id"], record["session_id"]) == ("kept", copy["id"], "test")


def test_what_loses_nothing_or_is_only_judged_leaves_no_trace(session, ogr, workspace):
    assert session.authorize("terminal", {"command": "cat notes.txt > new.txt"}).allowed
    assert session.tool_call(*REMOVE).decision == "allow"
    assert ogr("check", "rm notes.txt").exit_code == 0
    assert Guard(local=False).session("far", cwd=workspace).authorize(*REMOVE).allowed
    assert Action.of_command(session, "rm notes.txt").command_starts("rm notes.txt", read_file=lambda _: None)
    assert not session.authorize(*ASKS[:1], {"command": "rm notes.txt; cat ~/.ssh/id_rsa"}).allowed
    assert not environment.copies().exists()


@pytest.mark.parametrize(
    "mode, kept", [("r+", True), ("rb+", True), ("w+", True), ("a+", False), ("r", False)]
)
def test_pythons_modes_that_write_over_a_file_keep_it(session, mode, kept):
    assert session.authorize("terminal", {"command": f"python -c \"open('notes.txt', '{mode}')\""}).allowed
    assert contents() == ["only here"] * kept


def test_a_secret_in_the_action_is_masked(session, kept):
    token = "ghp_" + "a1B2" * 9
    session.authorize("terminal", {"command": f"TOKEN={token} rm notes.txt"}, ask=lambda _: True)
    assert "[REDACTED:" in kept()[0]["action"] and token not in str(kept())


@pytest.mark.parametrize("reply, copies", [(True, 1), (False, 0), (None, 0)])
def test_a_copy_stays_only_if_the_person_approves(session, kept, reply, copies):
    session.authorize(*ASKS, ask=lambda _: reply)
    assert len(kept()) == copies


@pytest.mark.parametrize("reply, copies", [(True, 1), (False, 0)])
def test_a_host_that_asks_by_itself_has_its_copy_before_it_answers(session, kept, reply, copies):
    action = session.prepare(*ASKS)
    assert action.question and len(kept()) == 1
    action.finish(reply)
    assert len(kept()) == copies


def test_an_edit_made_while_the_person_thinks_is_kept_too(session, notes):
    def ask(_):
        notes.write_text("edited meanwhile")
        return True

    assert session.authorize(*ASKS, ask=ask).allowed
    assert "edited meanwhile" in contents()


def test_a_scripts_delete_is_kept_once_as_it_starts(session, workspace, kept):
    lay_out(workspace, {"clean.sh": "rm notes.txt\n"})
    action = session.prepare("terminal", {"command": "bash clean.sh"}, reports_commands=True)
    assert action.settle().allowed and kept() == []
    assert action.command_starts("bash clean.sh").allowed
    assert action.program_starts(["rm", "notes.txt"], str(workspace)).allowed
    assert contents() == ["only here"]


def test_a_delete_that_only_the_sandbox_sees_is_kept(session, workspace):
    action = Action.of_command(session, "./unknown-program")
    assert action.program_starts(["rm", "notes.txt"], str(workspace)).allowed
    assert contents() == ["only here"]


@pytest.mark.usefixtures("no_room")
class TestWhenNoCopyCanBeMade:
    @pytest.mark.parametrize("reply", [True, False])
    def test_the_person_decides(self, session, notes, reply):
        asked = []
        outcome = session.authorize(*REMOVE, ask=lambda question: asked.append(question) or reply)
        assert outcome.allowed is reply
        assert [question.concerns for question in asked] == [
            [
                "Deletes or overwrites what exists nowhere else, and no copy can be kept because the room "
                f"for copies is taken up by recent ones: {notes} (rule no-copy)"
            ]
        ]

    @pytest.mark.parametrize("call", [REMOVE, ASKS])
    def test_one_release_lets_it_run(self, session, call):
        held = session.authorize(*call)
        assert not held.allowed and "no-copy" in held.message
        session.guard.holds.release(held.hold_id)
        assert session.authorize(*call).allowed

    def test_a_host_that_asks_by_itself_gets_the_question(self, session):
        action = session.prepare(*REMOVE)
        assert action.question.rules == ["no-copy"]
        assert action.finish(True).allowed

    def test_monitor_mode_stops_nothing(self, workspace):
        assert Guard({"mode": "monitor"}).session("s", cwd=workspace).authorize(*REMOVE).allowed


def test_a_copy_that_fails_only_after_the_answer_holds_the_action(session, notes, monkeypatch):
    action = session.prepare(*ASKS)
    notes.write_text("edited meanwhile")
    monkeypatch.setattr(limits, "STORE_BYTES", 0)
    outcome = action.finish(True)
    assert outcome.hold_id and "no-copy" in outcome.message


def test_a_fault_while_keeping_blocks(session, monkeypatch):
    monkeypatch.setattr(session.guard.copies, "keep", lambda *_: 1 / 0)
    assert session.authorize(*REMOVE).verdict.rules == ["guard-fault"]


def test_a_plain_delete_copies_no_data(session, large):
    session.authorize("terminal", {"command": "rm large.txt"}, ask=lambda _: True)
    assert large.stat().st_nlink == 2


@pytest.mark.parametrize(
    "command",
    [
        "shred -u large.txt",
        "echo x > large.txt",
        "rm large.txt; echo x > large.txt",
        "echo x >> large.txt; rm large.txt",
        "ln large.txt other; rm large.txt; echo x > other",
    ],
)
def test_no_link_is_used_where_the_action_could_write_through_it(run, ogr, kept, large, command):
    before = large.read_bytes()
    run(command)
    assert ogr("undo", kept()[0]["id"]).exit_code == 0
    assert large.read_bytes() == before


def test_no_link_is_used_for_a_file_with_another_name(run, large):
    os.link(large, other := large.with_name("other"))
    run("rm large.txt")
    assert other.stat().st_nlink == 1


def test_a_small_file_is_out_of_reach_even_if_its_delete_never_happens(session, notes):
    session.authorize(*REMOVE)
    notes.write_text("edited later")
    assert contents() == ["only here"]


@pytest.mark.parametrize("then", ["the tool returns", "an overwrite is kept", "time passes"])
def test_a_link_becomes_a_copy_if_its_delete_never_happens(session, large, monkeypatch, then):
    action = session.prepare("terminal", {"command": "false && rm large.txt"})
    action.finish(True)
    assert large.stat().st_nlink == 2
    if then == "the tool returns":
        action.has_ended()
    elif then == "an overwrite is kept":
        session.authorize("terminal", {"command": "echo x > large.txt"}, ask=lambda _: True)
    else:
        monkeypatch.setattr(limits, "LINK_SECONDS", -1)
        session.authorize(*REMOVE)
    assert large.stat().st_nlink == 1
    assert large.read_text() in contents()


def test_a_restore_says_so_if_a_linked_file_was_written_to(run, ogr, kept, large):
    with large.open("a") as still_open:
        run("rm large.txt")
        still_open.write("more")
    assert "changed after it was kept" in ogr("undo", kept()[0]["id"]).output
    assert large.read_text().endswith("xmore")
