"""`ogr undo`."""

import json
import os
import shutil

import pytest

from openguardrails.agent.undo import limits
from openguardrails.audit import read_records, verify
from openguardrails.contract import environment
from support.projects import lay_out


def picture(folder):
    """All that a restore brings back."""
    return {
        path: (
            path.lstat().st_mode,
            path.lstat().st_mtime_ns,
            path.lstat().st_nlink,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in [folder, *folder.rglob("*")]
    }


@pytest.fixture
def plans(workspace):
    lay_out(workspace, {"plans/a.txt": "a", "plans/deep/er/run.sh": "b", "plans/odd \udcff\n.txt": "c"})
    return workspace / "plans"


@pytest.mark.parametrize("small_files", [0, 100], ids=["linked", "copied"])
def test_contents_modes_times_links_and_folders_come_back(run, ogr, kept, plans, monkeypatch, small_files):
    monkeypatch.setattr(limits, "SMALL_FILES", small_files)
    (plans / "deep/er/run.sh").chmod(0o751)
    (plans / "deep").chmod(0o710)
    (plans / "empty/too").mkdir(parents=True)
    (plans / "dangling").symlink_to("../nowhere")
    os.link(plans / "a.txt", plans / "deep/same.txt")
    before = picture(plans)
    run("rm -rf plans")
    (copy,) = kept()
    assert ogr("undo").output.startswith(f"{copy['id']}  {copy['time'][:19]}  rm -rf plans  (")
    assert ogr("undo", copy["id"]).output == "Restored 5 files from before: rm -rf plans\n"
    assert picture(plans) == before
    assert "already" in ogr("undo", copy["id"]).output and kept() == [copy]
    records = [r["message"] for r in read_records(environment.audit_log()) if r["type"] == "undo"]
    assert records == ["kept", "restored", "restored"] and verify(environment.audit_log()).problems == []


def test_editing_a_restored_file_leaves_the_copy_alone(run, ogr, kept, large):
    before = large.read_bytes()
    run("rm large.txt")
    (copy,) = kept()
    ogr("undo", copy["id"])
    large.write_text("edited")
    ogr("undo", copy["id"])
    assert large.read_bytes() == before


@pytest.mark.parametrize("newer", ["file", "folder", "link"])
def test_newer_work_is_kept_and_can_be_restored_in_turn(run, ogr, kept, plans, home, newer):
    run("rm plans/a.txt")
    path = plans / "a.txt"
    lay_out(home, {"elsewhere.txt": "untouched"})
    if newer == "link":
        path.symlink_to(home / "elsewhere.txt")
    else:
        lay_out(plans, {"a.txt" if newer == "file" else "a.txt/in/side": "newer"})
    before = picture(path)
    done = json.loads(ogr("undo", kept()[0]["id"], "--json").output)
    assert (path.read_text(), (home / "elsewhere.txt").read_text()) == ("a", "untouched")
    assert ogr("undo", done["replaced"]).exit_code == 0
    assert picture(path) == before


def test_nothing_is_written_through_a_link_in_a_folders_place(run, ogr, kept, plans, home):
    run("rm -rf plans")
    lay_out(home, {"elsewhere/a.txt": "untouched"})
    before = picture(home / "elsewhere")
    plans.symlink_to(home / "elsewhere")
    assert ogr("undo", kept()[0]["id"]).exit_code == 0
    assert picture(home / "elsewhere") == before
    assert not plans.is_symlink() and (plans / "a.txt").read_text() == "a"
    assert kept()[1]["paths"] == [str(plans)]


def test_nothing_is_replaced_that_cant_be_kept(run, ogr, kept, plans, monkeypatch):
    run("echo newer > plans/a.txt")
    monkeypatch.setattr(limits, "COPY_BYTES", 1)
    result = ogr("undo", kept()[0]["id"])
    assert result.exit_code == 1 and "nothing was restored" in result.output
    assert (plans / "a.txt").read_text() == "newer\n"


def test_a_full_store_does_not_stop_a_restore(run, ogr, kept, plans, monkeypatch):
    run("echo newer > plans/a.txt")
    monkeypatch.setattr(limits, "STORE_COPIES", 1)
    assert ogr("undo", kept()[0]["id"]).exit_code == 0
    assert (plans / "a.txt").read_text() == "a" and len(kept()) == 2


def test_only_a_person_may_restore(run, ogr, kept, plans, monkeypatch):
    run("rm plans/a.txt")
    monkeypatch.setenv("XDG_OGR_AGENT", "1")
    result = ogr("undo", kept()[0]["id"])
    assert result.exit_code == 1 and "only a person" in result.output
    assert not (plans / "a.txt").exists()


@pytest.mark.parametrize("name", ["0123456789", "../audit.jsonl", ""])
def test_an_unknown_id_is_an_error(ogr, name):
    result = ogr("undo", name)
    assert result.exit_code == 1 and "no copy is kept" in result.output
    assert ogr("undo").output == "No copies are kept.\n"


@pytest.mark.parametrize("damage, message", [('{"v": 2}\n', "newer OpenGuardrails"), ("[", "damaged")])
def test_a_copy_that_cant_be_read_is_refused_and_hides_no_other(run, ogr, kept, plans, damage, message):
    run("rm plans/a.txt")
    (first,), (manifest,) = kept(), environment.copies().glob("*/manifest.jsonl")
    manifest.write_text(damage)
    run("rm -r plans/deep")
    assert message in ogr("undo", first["id"]).output
    assert [copy["action"] for copy in kept()] == ["rm -r plans/deep"]
    assert manifest.read_text() == damage


def test_a_copy_that_lost_a_file_changes_nothing(run, ogr, kept, plans):
    run("echo newer > plans/a.txt")
    next(environment.copies().glob("*/*/0")).unlink()
    assert ogr("undo", kept()[0]["id"]).exit_code == 1
    assert (plans / "a.txt").read_text() == "newer\n"


def test_folders_that_went_later_are_made_again(run, ogr, kept, plans):
    run("rm plans/deep/er/run.sh")
    shutil.rmtree(plans)
    ogr("undo", kept()[0]["id"])
    assert (plans / "deep/er/run.sh").read_text() == "b"
