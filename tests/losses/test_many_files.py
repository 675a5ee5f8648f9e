"""Many files are looked through together. What would be lost among them must be found as it is alone."""

import pytest

MANY = "mkdir -p logs/a logs/b && for n in $(seq 230); do echo $n | tee logs/a/$n.txt > logs/b/$n.txt; done"


@pytest.fixture
def committed(project):
    project.user(f"{MANY}; git add -A; git commit -qm logs")
    return project


@pytest.mark.parametrize("command", ["rm logs/*/*", "rm -r logs/*", "truncate -s0 logs/*/*", "rm -r logs"])
def test_only_what_git_lacks_is_lost(committed, command):
    assert committed.copied(command) == []
    committed.user(
        "cd logs/b; echo edit >> 99.txt; echo new > é.txt; echo new > $'\\xff.txt'; echo built > x.pyc;"
        "git update-index --assume-unchanged 98.txt; echo staged > 9a.txt; git add 9a.txt"
    )
    names = ["98.txt", "99.txt", "9a.txt", "é.txt", "\udcff.txt"]
    assert committed.copied(command) == [f"logs/b/{name}" for name in names]


def test_a_repository_among_the_folders_answers_for_its_own_files(committed):
    committed.user("cd logs/b; git init -q; git add 1*; git commit -qm some")
    assert set(committed.copied("rm logs/*/?.txt")) == {f"logs/b/{number}.txt" for number in range(2, 10)}


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("z.log", []),
        ("yarn.lock", []),
        ("test.db.log", []),
        ("shop.sqlite", ["data"]),
        ("prod.env", ["data"]),
        ("id_ed25519_work", ["data"]),
        ("notes.md", ["files"]),
    ],
)
def test_one_file_that_matters_among_many_that_dont(project, name, causes):
    project.user(f"mkdir runs; for n in $(seq 230); do echo $n > runs/$n.log; done; echo x > runs/{name}")
    for command in ("rm runs/*", "rm -r runs"):
        losses = project.losses(command)
        assert [concern.cause for concern in losses.concerns] == causes
        assert all(concern.names == (f"{project.folder}/runs/{name}",) for concern in losses.concerns)
        assert len(losses.files) == 231


def test_the_sessions_own_files_among_many(committed):
    committed.agent("echo draft > logs/a/mine.txt")
    committed.user("echo draft > logs/a/theirs.txt")
    assert committed.copied("rm logs/*/*") == ["logs/a/theirs.txt"]
