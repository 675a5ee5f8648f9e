"""The rows on losses, at a small size. No time is asserted."""

from openguardrails_bench import speed_losses


def test_each_row_has_its_peer(home):
    assert [(row.path, row.peer) for row in speed_losses.rows(home, tracked=20, kept=20)] == [
        ("Judging a delete in a repository of 20 files", "`git status`"),
        ("Judging a discard in a repository of 20 files", "`git status`"),
        ("Keeping a copy of 20 files", "`cp -al`"),
    ]
