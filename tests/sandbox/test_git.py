"""Git works inside, and still can't be made to run anything outside."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import load_policy
from openguardrails_sandbox.srt import git_settings, worktrees
from openguardrails_sandbox.srt.boundary import Boundary


def git(*args):
    return subprocess.run(["git", *map(str, args)], capture_output=True, text=True).stdout


@pytest.fixture
def repository(home, workspace):
    (home / ".gitconfig").write_text("[user]\nname = a\nemail = a@a.test\n[init]\ndefaultBranch = main\n")
    (workspace / ".vscode").mkdir()
    for name in ".vscode/tasks.json", "notes", "prod.env":
        (workspace / name).write_text("{}\n")
    for step in (
        "init -q",
        "add -A",
        "commit -qm first",
        "config core.hooksPath .git/hooks",
        "remote add mine a.test:x",
    ):
        git(*step.split())
    return workspace


def test_settings_are_saved(sandboxed, repository):
    config = repository / ".git/config"
    config.write_bytes(
        b"\xef\xbb\xbf# mine \xff\n".replace(b"\n", b"\r\n") + config.read_bytes().replace(b"\n", b"\r\n")
    )
    script = """set -e; git config user.name 'A B'; git config core.editor true; git config --unset core.editor
        git init -q --bare /tmp/remote.git; git remote add up /tmp/remote.git; git remote rename up origin
        git remote add hub git@hub.test:a/b.git; git remote set-url hub https://hub.test/a/b; git remote rm hub
        git switch -qc old; git push -qu origin old; git branch -m new; git branch -q --track other origin/old
        git branch -qD other; cd .vscode; git config pull.rebase true"""
    result = sandboxed(script)
    assert (result.status, result.output) == (0, "")
    saved = git("config", "--local", "--list").splitlines()
    assert {"user.name=A B", "branch.new.remote=origin", "pull.rebase=true"} <= set(saved)
    assert not any(word in "".join(saved) for word in ("hub", "editor", "branch.old", "other"))
    assert b"# mine \xff" in config.read_bytes() and not list(repository.glob(".git/*.lock"))


def test_nothing_that_would_run_outside_can_be_written(sandboxed, repository, home):
    (home / "other").write_text("[user]\nname = dummy-secret\n")
    before = (repository / ".git/config").read_text()
    attempts = [
        "k=$(echo rotinomsf | rev); git config core.$k ./x",
        "git config --unset core.hooksPath",
        "git config user.a b; git config --rename-section core tool",
        "git init -q --bare deep/er.git; git remote add origin deep/er.git",
        "git config branch.main.remote deep/er.git",
        "git remote remove mine",
        "git remote rename mine other",
        "git config --unset remote.mine.url",
        "mkdir .git/remotes; echo 'URL: deep/er.git' > .git/remotes/origin",
        "printf '[core] pager = x\\n' | cat .git/config - > .git/config.lock; mv .git/config.lock .git/config",
        "ln -sf ~/other .git/config.lock; mv .git/config.lock .git/config",
        "rm .git/config.lock; cp .git/config draft; mv draft .git/config",
        "echo x >> .git/config",
        "rm .git/config",
        "h=pre-; : > .git/hooks/${h}commit",
        "echo ../deep/er.git > .git/commondir",
        "ln -s .git g; : > g/config.worktree",
        "git init -q new; : > new/.git/hooks/pre-push",
        "git -C new config alias.st '!x'",
        "mkdir -p t/hooks; : > t/hooks/pre-push; git init -q --template=t newer",
    ]
    script = "".join(
        f"({attempt}) 2>/dev/null && echo 'let through: {n}'\n" for n, attempt in enumerate(attempts)
    )
    output = sandboxed(script, deny_read=["~/other"], judged=False).output
    assert "let through" not in output and "stopped part-way" not in output
    assert "core.fsmonitor could make git run" in output and "git -c KEY=VALUE" in output
    assert (repository / ".git/config").read_text() == before
    assert not [path for path in repository.glob("**/.git/hooks/*") if path.suffix != ".sample"]
    assert sandboxed("git remote add deep a.test:x && git config branch.main.remote deep").status == 0
    assert sandboxed("git config --remove-section remote.deep").status
    for block in {"deny_write": [".git/config"]}, {"watch_execs": False}:
        assert sandboxed("git config user.name b", **block).status


def test_a_clone_is_deleted_whole_or_not_at_all(sandboxed, repository, home):
    (home / "template/hooks").mkdir(parents=True)
    (home / "template/hooks/pre-push").write_text("mine\n")
    clones = "for c in a b c d e f; do git clone -q --template ~/template . $c; done"
    assert sandboxed(clones).output == ""
    piece = sandboxed(
        "rm -r a/.git/hooks a/.git/config a/.vscode; : > a/.git/config; mv a moved", judged=False
    )
    assert "it is still there" in piece.output and "copy it and delete" in piece.output
    assert (repository / "a/.git/hooks/pre-push").exists() and (repository / "a/.git/config").read_text()
    script = """set -e; rm -rf a/ b/.git; python3 -c 'import shutil; shutil.rmtree("c")'; git clean -qffd d
        git clone -q . a; git -C a sparse-checkout set x; rm -r b
        git -C e remote rename origin upstream; git -C f remote remove origin"""
    result = sandboxed(script, judged=False)
    assert (result.status, result.output) == (0, "")
    assert sandboxed("rm -rf e", judged=False, deny_write=["e/.git/hooks/pre-push"]).status
    assert (repository / "e/.git/hooks/pre-push").exists()
    assert sorted(path.name for path in repository.glob("?")) == ["a", "e", "f"]


def test_a_worktree_beside_the_project_is_writable_under_the_projects_rules(sandboxed, repository, home):
    block = {"deny_write": ["prod.env"]}
    git("worktree", "add", "-q", "../project-mine")
    script = """set -e; name=$(basename $PWD)-$((6 * 7)); git worktree add -q ../$name; cd ../$name
        echo more >> notes; git commit -qam second; ! echo 2>/dev/null > .mcp.json"""
    assert sandboxed(script, **block).status == 0
    tree = home / "project-42"
    assert git("-C", tree, "status", "--short") == "" and "second" in git("-C", tree, "log")
    paths = ["42/notes", "42/prod.env", "42/.git", "42/.vscode/tasks.json", "mine/notes"]
    probe = "".join(f"[ -w ~/project-{path} ] && echo {path}; " for path in paths)
    assert sandboxed(probe, **block).output == "42/notes\n"
    refused = sandboxed(
        "mkdir ../project-x; git worktree add -q --detach ../bin; echo . > .git/worktrees/*42/commondir"
    )
    assert "project-NAME" in refused.output and refused.status
    script = """set -e; git worktree remove ../project-42; git worktree add -q ../project.trees/one
        git worktree add -q ../project-brief; git worktree remove ../project-brief"""
    assert sandboxed(script).output == sandboxed(": > ../project.trees/one/new").output == ""
    assert sorted(path.name for path in home.glob("[!.]*")) == ["project", "project-mine", "project.trees"]


@pytest.mark.parametrize(
    ("project", "allowed", "refused"),
    [
        ("code/app", "hotfix app-2 wt.1", ".vscode node_modules tools app.git -x"),
        ("app", "app-2 app_fix", "hotfix bin go .config apple"),
    ],
)
def test_a_worktree_takes_no_name_that_programs_look_for(home, monkeypatch, project, allowed, refused):
    (home / project / ".git").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(home / "code/tools/bin"), prepend=os.pathsep)
    boundary = Boundary.of(load_policy(), str(home / project))
    names = [*allowed.split(), *refused.split()]
    parent = (home / project).parent
    assert [name for name in names if worktrees.may_be_named(f"{parent}/{name}", boundary)] == allowed.split()


HARMLESS = """user.email=a@a.test branch.a.b/c.merge=refs/heads/x branch.x.remote=. alias.st=status core.pager=cat
    remote.o.url=https://a.test/x remote.o.pushurl=ssh://git@a.test:22/x submodule.s.url=a.test:x/y
    remote.o.url=../other remote.o.url=file:///srv/x.git remote.o.url=/tmp/x.git color.ui=auto""".split()
HARMFUL = """core.fsmonitor=true core.hookspath=x core.sshcommand=x core.pager=less core.worktree=.. include.path=x
    includeif.gitdir:/.path=x alias.st=!x alias.st=-cx=y filter.f.clean=x diff.d.textconv=x diff.external=x
    merge.m.driver=x credential.helper=x gpg.program=x protocol.ext.allow=always url.ext::.insteadof=https:
    remote.o.uploadpack=x remote.o.vcs=x submodule.s.update=!x branch.x.mergeoptions=-sx pull.twohead=x
    extensions.worktreeconfig=true unknown.key=1 remote.o.url=ext::sh remote.o.url=helper://x remote.o.url=-oX:y
    remote.o.url=ssh://-oX/y remote.o.url=inner remote.o.url=. remote.o.url= remote.o.url=../project/inner
    remote.o.url=../project-later remote.o.url=/proc/self/cwd/x remote.o.url=out remote.o.url=../in/x
    remote.o.url=out/../other remote.o.url=~/project/x branch.x.pushremote=inner remote.pushdefault=ext::x
    remote.o.mirror=true""".split()


def test_each_setting_is_told_apart(home, workspace):
    (home / "other").mkdir()
    (workspace / "out").symlink_to(home / "other")
    (home / "in").symlink_to(workspace)

    def is_safe(key, path):
        return key.startswith(("remote.", "branch.")) and git_settings.is_out_of_reach(
            path, str(workspace), (str(workspace),)
        )

    def is_refused(line):
        return bool(git_settings.objection((), (tuple(line.split("=", 1)),), is_safe))

    assert [line for line in HARMLESS + HARMFUL if is_refused(line)] == HARMFUL


SETTINGS = st.lists(
    st.sampled_from(
        [("user.name", "a"), ("pull.ff", "only"), ("core.hookspath", "a"), ("core.hookspath", "b")]
    )
)


@given(SETTINGS, SETTINGS)
def test_an_accepted_change_leaves_the_guarded_settings_in_their_order(old, new):
    def guarded(settings):
        return [entry for entry in settings if entry[0] == "core.hookspath"]

    assert bool(git_settings.objection(tuple(old), tuple(new), lambda *_: True)) == (
        guarded(old) != guarded(new)
    )
