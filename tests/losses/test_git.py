"""Git's discards, against real repositories."""

import pytest

from openguardrails.effects.git_reader import GitCannotAnswer, GitReader

EDIT = "echo more >> src/a.py;"
NEW = "echo idea > notes.md;"
COMMIT = EDIT + "git commit -qam more;"
TOPIC = (
    "git checkout -qb topic;"
    + COMMIT
    + "echo again >> src/b.py; git commit -qam again; git checkout -q main;"
)
MOVE_ON = "sed -i 1d src/a.py; git commit -qam later;"
CONFLICT = TOPIC + "echo rival >> src/a.py; git commit -qam rival; git merge topic || true;"
SUBMODULE = "git -c protocol.file.allow=always submodule -q add ~/origin.git lib; git commit -qm lib;"


@pytest.mark.parametrize(
    ("before", "command", "stops"),
    [
        (NEW, "git reset --hard", False),
        (EDIT, "git reset --hard", True),
        (NEW + "git add notes.md", "git reset --hard", True),
        ("rm src/a.py; git mv src/b.py src/z.py", "git reset --hard", False),
        (EDIT, "git stash && git reset --hard", False),
        (EDIT, "git stash || git reset --hard; git stash pop; git reset --hard", True),
        (EDIT, "false && git stash; git reset --hard", True),
        (EDIT, "git stash push src/b.py && git reset --hard", True),
        (EDIT, "git commit -am x && git reset --hard", False),
        (EDIT, "git commit -m x && git reset --hard", True),
        (EDIT, "git commit -am x && git reset --hard HEAD~1", True),
        (NEW, "git add . && git reset --hard", True),
        (EDIT + "git stash", "git stash pop && git reset --hard", True),
        (COMMIT, "git reset --soft HEAD~1 && git reset --hard", True),
        (COMMIT, "git fetch && git reset --hard origin/main", True),
        (COMMIT, "git branch backup && git reset --hard HEAD~1", False),
        (COMMIT + "git push -q", "git reset --hard HEAD~1", False),
        (TOPIC + "git checkout -q topic", "git checkout main && git reset --hard origin/main", False),
        (
            NEW + "git add -A; git commit -m x; git tag v; git reset --hard @~;" + NEW,
            "git reset --hard v",
            True,
        ),
        (EDIT, "cd src && git checkout -- a.py", True),
        (EDIT, "git checkout -- src/b.py README.md", False),
        (EDIT, "git restore 'src/*.py'", True),
        (EDIT, "git -C src restore .", True),
        (EDIT, "git checkout -f main", True),
        (EDIT + "git add -A", "git restore .", False),
        (EDIT + "git add -A", "git checkout HEAD src/a.py", True),
        (EDIT + "git add -A", "git reset && git restore .", True),
        ("", "echo x > README.md; git checkout README.md", False),
        (EDIT, "echo x >> src/a.py; git checkout src/a.py", True),
        ("", "GIT_DIR=../other/.git git reset --hard", True),
        (EDIT, "git clean -fdx", False),
        (NEW, "git clean -f", True),
        (NEW, "git clean -f -e notes.md", False),
        (NEW, "cd src && git clean -fd", False),
        (NEW, "git clean -fX", False),
        (NEW, "git stash && git clean -fd", True),
        (NEW, "git stash -u && git clean -fd", False),
        ("mkdir docs; touch docs/a.md", "git clean -f", False),
        ("mkdir docs; touch docs/a.md", "git clean -fd", True),
        ("touch app.db", "git clean -fd", False),
        ("touch app.db", "git clean -fdx", True),
        ("touch app.db", "git clean -fX", True),
        ("mkdir dist node_modules; touch dist/a.js node_modules/b.js", "git clean -fdx", False),
        (TOPIC, "git branch -D topic", True),
        (TOPIC, "git merge topic && git branch -D topic", False),
        (TOPIC, "git merge topic; git branch -D topic", True),
        (TOPIC, "git merge --squash topic && git commit -m x && git branch -D topic", False),
        (TOPIC + "git merge -q topic", "git branch -D topic", False),
        (TOPIC + "git push -q origin topic", "git branch -D topic", False),
        (TOPIC + "git merge --squash topic; git commit -m x;" + MOVE_ON, "git branch -D topic", False),
        (TOPIC + MOVE_ON + "git cherry-pick main..topic", "git branch -D topic", False),
        (TOPIC + MOVE_ON + "git cherry-pick topic", "git branch -D topic", True),
        (TOPIC + "git branch twin topic", "git branch -D topic", False),
        (TOPIC + "git branch twin topic", "git branch -D topic && git branch -D twin", True),
        (TOPIC + "git checkout -q topic", "git checkout main && git branch -D topic", True),
        (TOPIC, "git branch -D $(cat names)", True),
        (TOPIC + "git merge -q topic", "git branch -D $(cat names)", False),
        (TOPIC, "git checkout -B topic", True),
        (TOPIC, "git switch -C topic main", True),
        (TOPIC, "git branch -f topic main", True),
        (TOPIC, "git branch -M main topic", True),
        (TOPIC, "git fetch origin +main:topic", True),
        (TOPIC, "git branch -f other topic; git branch -M topic renamed; git checkout -B new", False),
        (TOPIC + "git checkout -q topic", "git checkout -B topic", False),
        (TOPIC + "git push -q origin topic", "git checkout -B topic", False),
        (TOPIC, "git worktree add -B topic ../fix main", True),
        (EDIT + "git config alias.nuke 'reset --hard'", "git nuke", True),
        (EDIT + "git config --global alias.co checkout", "git co -b new && git co -- src/b.py", False),
        (EDIT + "git update-index --assume-unchanged src/a.py", "git reset --hard", True),
        ("git update-index --assume-unchanged src/a.py", "git reset --hard", False),
        ("", "git clone ~/origin.git app; cd app; git reset --hard v1", False),
        (COMMIT, "git reset --keep origin/main", True),
        (EDIT, "git reset --keep origin/main", False),
        (COMMIT, "git fetch && git reset --hard FETCH_HEAD", True),
        (EDIT + "git add -A; git show HEAD:src/a.py > src/a.py", "git reset --hard", True),
        (EDIT + "git stash; git stash pop", "git checkout .", True),
        (EDIT + "git stash; git stash apply", "git checkout .", False),
        (CONFLICT + "echo resolved > src/a.py", "git reset --hard", True),
        (CONFLICT, "git reset --hard", False),
        ("", "git clone ~/origin.git app && cd app && git reset --hard v1", False),
        (EDIT, "gh repo clone team/app && cd app && git reset --hard v1", False),
        (EDIT, "glab repo clone team/app lib -- --depth 1 && git -C lib reset --hard v1", False),
        (EDIT, "gh repo clone team/app lib && git reset --hard", True),
        (EDIT, "git clone ~/missing.git app; cd app; git reset --hard v1", True),
        (EDIT, "mkdir app && cd app && git reset --hard", True),
        (SUBMODULE, "git submodule foreach git reset --hard && git submodule deinit -f .", False),
        (SUBMODULE + "echo x >> lib/README.md", "git submodule foreach --recursive git reset --hard", True),
        (SUBMODULE + "echo x > lib/new.md", "git submodule deinit -f lib", True),
        (EDIT + "git stash", "git stash drop", True),
        (EDIT + "git stash", "git stash apply && git stash drop", False),
        (EDIT, "git stash && git stash drop", True),
        (EDIT + NEW + "git stash -u; git stash apply", "git stash drop", False),
        (EDIT + NEW + "git stash -u; git stash apply; rm notes.md", "git stash drop", True),
        (EDIT + "git stash;" + MOVE_ON + "git stash apply; git commit -am x", "git stash clear", False),
        (EDIT + "git stash;" + NEW + "git stash -u; git stash apply", "git stash drop stash@{1}", True),
        ("git worktree add -q ../fix", "git worktree remove --force ../fix", False),
        ("git worktree add -q ../fix; touch ../fix/new.py", "git worktree remove --force ../fix", True),
        ("git worktree add -q ../fix; touch ../fix/app.db", "git worktree remove ../fix", True),
    ],
)
def test_a_discard_asks_only_if_something_would_be_lost(project, before, command, stops):
    project.user(before or "true")
    verdict = project.verdict(command)
    assert verdict.rules == ["discard-work"] * stops, verdict.explain()


@pytest.mark.parametrize(
    ("before", "command", "path"),
    [
        (CONFLICT + "echo resolved > src/a.py", "git checkout --theirs src/a.py", "src/a.py"),
        (CONFLICT + "echo resolved > src/a.py", "git rebase --abort", "src/a.py"),
        (EDIT, "yes | git restore -p", "src/a.py"),
        (EDIT, "git diff | git apply -R", "src/a.py"),
        (EDIT + "git stash; git stash apply", "git stash drop && git checkout .", "src/a.py"),
        (NEW, "git mv -f README.md notes.md", "notes.md"),
        (NEW, "git fetch && git reset --hard origin/main", "notes.md"),
        (SUBMODULE + "echo x >> lib/README.md", "git submodule update --force", "lib/README.md"),
    ],
)
def test_what_seldom_loses_work_only_needs_a_copy(project, before, command, path):
    project.user(before)
    assert not project.verdict(command).stops and path in project.copied(command)


def test_a_question_names_the_files(project):
    project.user("echo mine >> README.md")
    assert project.verdict("git reset --hard").concerns() == [
        "Throw away work with `git reset --hard`: 1 file that holds uncommitted work, "
        "namely `README.md` (rule discard-work)"
    ]


def test_advice_fits_the_case(project):
    project.user(TOPIC + EDIT + "git stash")
    assert "Apply the stash" in project.verdict("git stash drop").explain()
    assert (
        "2 commits" in (branch := project.verdict("git branch -D topic").explain()) and "stash" not in branch
    )


def test_nothing_that_a_repository_configures_is_run(project, home, monkeypatch):
    project.user(
        TOPIC + EDIT + "git stash; git clone -q ~/origin.git sub; git add sub; git commit -qm sub;"
        "printf '#!/bin/sh\\ntouch ~/ran\\ncat' > ~/mark; chmod +x ~/mark;"
        "for repo in . sub; do for key in core.fsmonitor core.pager diff.external diff.x.textconv "
        "filter.x.clean filter.x.smudge; do git -C $repo config $key ~/mark; done;"
        "echo '* filter=x diff=x' > $repo/.git/info/attributes; cp ~/mark $repo/.git/hooks/post-index-change;"
        "touch -d 2001-01-01 $repo/src/*; done; mkdir bin; cp ~/mark bin/git"
    )
    index = (project.folder / ".git/index").read_bytes()
    with monkeypatch.context() as patch:
        patch.setenv("GIT_EXTERNAL_DIFF", str(home / "mark"))
        patch.setenv("PATH", str(project.folder / "bin"), prepend=":")
        commands = "git reset --hard", "rm -rf src sub", "git stash drop", "git branch -D topic"
        verdicts = [project.verdict(command) for command in commands]
    assert [v.stops for v in verdicts] == [False, False, True, True], [v.explain() for v in verdicts]
    assert not (home / "ran").exists() and (project.folder / ".git/index").read_bytes() == index
    project.user("git status")
    assert (home / "ran").exists()


def test_the_reader_says_when_git_cannot_answer(project, home):
    (project.folder / "fake/.git").mkdir(parents=True)
    with pytest.raises(GitCannotAnswer, match="not in a git repository"):
        GitReader(str(home))
    with pytest.raises(GitCannotAnswer, match="failed"):
        GitReader(str(project.folder / "fake")).ask("status")
    with pytest.raises(GitCannotAnswer, match="too long"):
        GitReader(str(project.folder), seconds=0).ask("status")
    with pytest.raises(ValueError, match="only read"):
        GitReader(str(project.folder)).ask("gc")
