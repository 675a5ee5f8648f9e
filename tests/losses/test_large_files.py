"""Git LFS files, with the real git-lfs."""

import shutil

import pytest

from openguardrails.contract import limits

pytestmark = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")

LOSING = ["git reset --hard", "git checkout -- .", "git restore art", "rm -rf art", "rm art/*"]


@pytest.fixture
def art(project):
    project.user("""
        git lfs install && git lfs track '*.psd' && mkdir art
        for n in 1 2 3 4 5 6 'seven é'; do head -c 300000 /dev/urandom > "art/$n.psd"; done
        git add -A && git commit -qm art && touch -d tomorrow art/*
    """)
    return project


@pytest.mark.parametrize("command", LOSING)
def test_files_that_were_only_touched_lose_nothing(art, command):
    assert art.verdict(command).decision == "allow"
    assert art.copied(command) == []


@pytest.mark.parametrize("edit", ["echo more >> art/2.psd", "head -c 300000 /dev/urandom > art/2.psd"])
def test_an_edited_file_is_still_work(art, edit):
    art.user(edit)
    assert art.verdict("git reset --hard").rules == ["discard-work"]
    assert art.copied("git reset --hard") == ["art/2.psd"]


def test_a_staged_edit_is_still_work(art):
    art.user("echo more >> art/2.psd && git add art/2.psd && touch -d '2 days' art/*")
    assert art.copied("git reset --hard") == ["art/2.psd"]
    assert art.copied("git restore art") == []


def test_a_file_that_git_would_replace_with_its_pointer_is_work(art):
    art.user("git rm -q .gitattributes && git commit -qm plain")
    assert len(art.copied("git reset --hard")) == 7


def test_files_past_the_limit_count_as_changed(art, monkeypatch):
    monkeypatch.setattr(limits, "HASHED_BYTES", 1_500_000)
    assert len(art.copied("git reset --hard")) == 2
