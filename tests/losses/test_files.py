"""Deleting and overwriting. A command that is only judged never runs."""

import os
import subprocess

import pytest

from openguardrails import Guard
from openguardrails.contract import limits

PLANS = "mkdir -p docs/plans; for n in 1 2 3 4 5 6; do echo plan $n > docs/plans/$n.md; done;"
OTHERS = "mkdir -p new; for n in 1 2 3 4 5 6; do echo other $n > new/$n.md; done; tar cf new.tar -C new .;"
OTHERS += "python3 -m zipfile -c new.zip new/*;"
THESIS = "mkdir -p ~/code/build/thesis; echo x > ~/code/build/thesis/a.tex;"
COMMIT = "git add -A; git commit -qm more;"

LOSE_THE_PLANS = [
    "rm -rf docs/plans",
    "rm -r docs",
    "rm docs/plans/*.md",
    "cd docs/plans && rm 1.md 2.md 3.md && rm 4.md 5.md 6.md",
    "shred -u docs/plans/*",
    "find docs -name '*.md' -delete",
    "find docs -iname '*.MD' -delete",
    "find docs -type f -exec rm {} +",
    "find docs -name '*.md' | xargs rm",
    "git ls-files -o src docs | xargs rm",
    'for f in docs/plans/*; do : > "$f"; done',
    'for f in docs/plans/*; do cp README.md "$f"; done',
    'for f in docs/*/*.md; do date > t; mv t "$f"; done',
    'E=md; for g in docs/plans/*.$E; do cat src/*.py > "$g"; done',
    'for g in docs/plans/*".md"; do cat src/*.py > "$g"; done',
    "rm -f docs/$A$B.md",
    "truncate -s 0 docs/plans/*.md",
    "cp new/*.md docs/plans/",
    "mv new/* docs/plans",
    "cp -r new/. docs/plans",
    "tar xf new.tar -C docs/plans",
    "rsync -a new/ docs/plans/",
    "rsync -a --delete src/ docs/plans/",
    "mv docs old && rm -rf old",
    "[ -d src ] || cd src; tar xf new.tar -C docs/plans",
    "[ -d src ] || cd src; cp -r new/. docs/plans",
    "[ -d src ] || cd a; [ -d src ] || cd b; rm -rf docs/plans",
    "cd docs/plans && unzip -o ../../new.zip",
    "mv docs/plans/* missing/; rm -rf docs",
    "find docs -type f -mtime -1 -size +0 ! -name '*.txt' -delete",
    "find . -regex './docs/.*[.]md' -mmin -5 -delete",
    "find . -maxdepth 1 -type d -name docs -exec rm -rf {} +",
    "find docs -type d -exec rm -rf {} +",
    "find docs -mtime +30 -o -size +0 -delete",
    "find docs -mtime +30; rm docs/**/*.md",
    "find docs -delete -mtime +30",
    "fd -e md . docs -x rm",
    "find docs -size 0 | xargs rm; find docs -size +0 | xargs rm",
    "find docs -size 0; grep -rl plan docs | xargs rm",
    "rm -rf docs/!(old)",
    "cd docs; cd missing; rm -rf plans",
    """python3 -c 'import os\nfor e in os.scandir("docs/plans"): os.unlink(e.path)'""",
    """python3 -c 'import shutil; shutil.copytree("new", "docs/plans", dirs_exist_ok=True)'""",
    "python3 -c 'import shutil; shutil.rmtree(\"docs\")'",
    'python3 -c \'from pathlib import Path\nfor p in Path("docs").rglob("*.md"): p.unlink()\'',
]


@pytest.mark.parametrize("command", LOSE_THE_PLANS)
def test_every_way_of_losing_a_batch_asks_until_git_has_it(project, command):
    project.user(PLANS + OTHERS)
    assert project.verdict(command).rules == ["lose-work"]
    assert project.copied(command) == [f"docs/plans/{n}.md" for n in range(1, 7)]
    project.user(COMMIT)
    assert project.verdict(command).decision == "allow"
    assert project.copied(command) == []


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("rm docs/plans/1.md docs/plans/2.md", 2),
        ("echo x > docs/plans/1.md", 1),
        ("mv README.md docs/plans/1.md", 1),
        ("sed -i s/plan/idea/ docs/plans/*.md", 6),
        ("find docs -name '*.md' -exec sed -i s/plan/idea/ {} +", 6),
        ("perl -pi -e s/plan/idea/ docs/plans/*.md", 6),
        ("git add -A && git commit -m plans && rm -rf docs", 6),
        ("mkdir kept && mv docs/plans/* kept/ && rm -rf docs", 6),
        ("mv docs /tmp/old-docs", 6),
        ("cp -r docs docs.old && rm -rf docs", 6),
        ("trash docs", 6),
        ("cd docs/plans && pandoc a.rst -o 1.md", 1),
        ("""python3 -c 'import pandas; pandas.DataFrame().to_csv("docs/plans/1.md")'""", 1),
        ("""python3 -c 'import pandas; pandas.DataFrame().to_csv("docs/plans/1.md", mode="a")'""", 0),
        ("""python3 -c 'import torch; torch.save(1, "docs/plans/1.md")'""", 1),
        ("""python3 -c 'import os; os.open("docs/plans/1.md", os.O_WRONLY | os.O_TRUNC)'""", 1),
        ("""python3 -c 'import fileinput; fileinput.input("docs/plans/1.md", inplace=True)'""", 1),
        ("mv docs notes", 0),
        ("echo x >> docs/plans/1.md", 0),
        ("cp -rn new/. docs/plans", 0),
        ("tar xkf new.tar -C docs/plans", 0),
        ("rsync -a --delete docs/plans/ docs/plans/", 0),
        ("rsync -a --delete --exclude '*.md' src/ docs/plans/", 0),
        ("rsync -a --delete src docs/", 0),
        ("find . -name '*.pyc' -delete; find . -type d -empty -delete", 0),
        ("find docs -maxdepth 1 -name '*.md' -delete", 0),
        ("find docs -size 0 -delete; find docs -type l -delete; find docs -xtype l -delete", 0),
        ("find docs -mtime +30 -exec rm {} +", 0),
        ("find docs -mmin +5 -print0 | xargs -0 rm", 0),
        ("find docs -name '*.md' -not -path 'docs/plans/[2-6]*' -delete", 1),
        ("find docs -regex '.*[.]pyc' -delete; fd -e pyc -x rm; git ls-files '*.pyc' | xargs rm", 0),
        ("""node -e 'fs.renameSync("README.md", "docs/plans/1.md")'""", 1),
        ("""python3 -c 'from pathlib import Path; Path("docs/plans/1.a").with_suffix(".md").unlink()'""", 1),
        ("git ls-files src | xargs rm; git ls-files -z -- src/ README.md | xargs -0 rm", 0),
        ("rm -rf src", 0),
        ("cd missing && rm -rf docs", 0),
        ("cd missing || exit; rm -rf docs", 0),
        ("set -e; cd missing; rm -rf docs", 0),
        ("mkdir -p made/a; cd made; rm -rf docs", 0),
        ('for f in docs/plans/*; do sort "$f" > t && mv t "$f"; done', 6),
        ('for f in docs/plans/*; do sort "$f" > "$f.new" && mv "$f.new" "$f"; done', 6),
        ('ln -s docs/plans now; for f in src/*; do cp "$f" docs/plans/; done', 0),
        ("cp README.md d*/plans/1.md", 1),
        ("unzip -h", 0),
        ("cd docs/plans; unzip -v ../../new.zip; unzip -Z1 ../../new.zip; unzip -z ../../new.zip", 0),
        ("unzip ''", 0),
    ],
)
def test_a_few_files_and_partial_edits_only_need_a_copy(project, command, count):
    project.user(PLANS + OTHERS)
    losses = project.losses(command)
    assert project.verdict(command).decision == "allow"
    assert (len(losses.files), losses.relies_on_copy) == (count, count > 0)


@pytest.mark.parametrize(
    "command",
    [
        "curl -sL https://a.test/a.tgz | tar xz",
        "list-old-files | xargs rm",
        "scp 'server:*.md' .",
        "aws s3 sync s3://a .",
        "docker cp a:/b/. .",
    ],
)
def test_where_the_paths_are_unknown_small_files_are_kept_in_case(project, monkeypatch, command):
    project.user("echo more >> src/a.py; echo idea > notes.md; seq 1000 > large.csv")
    monkeypatch.setattr(limits, "PRECAUTION_BYTES", 1000)
    assert project.copied(command) == ["notes.md", "src/a.py"]
    assert not (project.verdict(command).stops or project.losses(command).relies_on_copy)


def test_only_what_is_merely_unlinked_may_be_kept_as_a_hard_link(project):
    project.user("echo x > a")
    commands = ["rm a", "mv README.md a", "shred -u a", ": > a", "cp README.md a", "echo y >> a; rm a"]
    assert [project.losses(c).files[0].in_place for c in commands] == [False, False, True, True, True, True]


@pytest.mark.parametrize(
    ("before", "command", "stops"),
    [
        ("echo more >> src/a.py", "rm -rf src", True),
        ("git update-index --assume-unchanged src/a.py; echo more >> src/a.py", "rm -rf src", True),
        ("mkdir private; echo x > private/notes.md", "rm -rf private", True),
        ("mkdir -p 'app/[id]'; echo x > 'app/[id]/page.tsx'", "rm -rf 'app/[id]'", True),
        (PLANS + "ln -s docs here", "rm -rf here/plans", True),
        (PLANS + "ln -s docs here", "rm -rf here", False),
        ("mkdir dist; echo x > dist/a.js", "rm -rf dist", False),
        ("mkdir build; echo x > build/a.js", "rm -rf build", False),
        ("mkdir -p node_modules/a; echo x > node_modules/a/a.db", "rm -rf node_modules/a", False),
        ("mkdir env; touch env/pyvenv.cfg env/a.py", "rm -rf env", False),
        ("mkdir logs; touch logs/{1..9}.log", "rm -rf logs", False),
        ("mkdir -p tmp/cache; echo x > tmp/cache/a; echo '/tmp/*' >> .gitignore", "rm -rf tmp/cache", False),
        ("mkdir -p tmp/cache; echo x > tmp/cache/a", "rm -rf tmp/cache", True),
        ("mkdir -p bootstrap/cache; echo x > bootstrap/cache/store.go", "rm -rf bootstrap", True),
        ("mkdir -p src/cache; echo x > src/cache/store.py", "rm -rf src/cache", True),
        (
            "mkdir -p ~/code/build/thesis; echo x > ~/code/build/thesis/a.tex",
            "rm -rf ~/code/build/thesis",
            True,
        ),
        ("mkdir -p ~/code/build; echo x > ~/code/build/a.tex", "rm -rf ~/code/build", True),
        (THESIS + "cd ~; git init -q; echo build > .gitignore", "rm -rf ~/code/build/thesis", True),
        (
            THESIS + "cd ~/code; git init -q; echo '*' > .gitignore; mkdir a; mv build a",
            "rm -rf ~/code/a/build",
            True,
        ),
        ("git init -q dist/site; echo x > dist/site/a.md", "rm -rf dist", True),
        ("mkdir src/Caches; echo x > src/Caches/Images.swift", "rm -rf src/Caches", True),
        ("mkdir -p ~/Library/Caches/a; echo x > ~/Library/Caches/a/b", "rm -rf ~/Library/Caches/a", False),
        ("mkdir .astro; echo x > .astro/a.ts; echo .astro >> .gitignore", "rm -rf .astro", False),
        ("mkdir .astro; echo x > .astro/a.ts", "rm -rf .astro", True),
        ("mkdir results; echo x > results/a.csv; echo results >> .gitignore", "rm -rf results", True),
        ("mkdir .terraform; echo x > .terraform/terraform.tfstate", "rm -rf .terraform", False),
        ("mkdir pkg; touch pkg/__init__.py", "rm -rf pkg", False),
        ("mkdir pkg; echo x > pkg/__init__.py", "rm -rf pkg", True),
        (PLANS + "ls docs/plans/* > list", "xargs rm < list", True),
        (PLANS, "git ls-files -o -x '*.pyc' | xargs rm", True),
        (PLANS, "git ls-files -o -X README.md | xargs rm", True),
        (PLANS, "git ls-files -o ':!src' | xargs rm", True),
        (PLANS + "ls src/* > list", "rm $(cat list)", False),
        (PLANS, "cp -r docs old && rm -rf docs old", True),
        (PLANS, "rm -rf docs; cp -r docs old", True),
        (PLANS, "cp -r docs/plans/1.md old && rm -rf docs", True),
        (f"mkdir d; for n in a é $'\\x80'; do echo x > d/$n; done; {COMMIT}", "rm d/*", False),
        ("true", 'mv "$UNSET" old && rm -rf old', True),
        ("true", "mv $(pick-one)/data old; rm -rf old", True),
        ("true", 'mv "$UNSET" old && rm -rf other', False),
        ("true", "mkdir ~/trial && rm -rf ~/trial", False),
        ("true", "mkdir ~/trial && sshfs server: ~/trial && rm -rf ~/trial", True),
        (PLANS, "mkdir ~/trial && mv docs ~/trial && rm -rf ~/trial", True),
        ("true", "git clone ~/origin.git && rm -rf origin/.git", False),
        ("git clone -q ~/origin.git", "rm -rf origin/.git", True),
        ("echo x > ~/a.txt", "rm -rf ~/a.txt", False),
        ("echo x > app.db", "rm app.db", True),
        ("echo x > app.db", "cp README.md app.db", True),
        ("echo x > app.db", "mv app.db app.db.old", False),
        ("echo x > app.db", "mv app.db old && rm old", True),
        ("printf 'SQLite format 3\\0' > ledger", "rm ledger", True),
        ("mkdir -p pg/base/1; touch pg/PG_VERSION pg/base/1/1259", "rm pg/base/1/1259", True),
        ("echo x > terraform.tfstate", ": > terraform.tfstate", True),
        ("echo x > tls.key", "rm tls.key", True),
        ("git clone -q ~/origin.git ~/clone", "rm -rf ~/clone", False),
        (
            "git clone -q ~/origin.git ~/clone; git -C ~/clone commit --allow-empty -m x",
            "rm -rf ~/clone",
            True,
        ),
        ("git clone -q ~/origin.git lib/x; git -C lib/x remote remove origin", "rm -rf lib", True),
        ("git worktree add -q ~/fix", "rm -rf ~/fix", False),
        ("git worktree add -q ~/fix; echo x > ~/fix/new.py", "rm -rf ~/fix", True),
        (
            "git clone -q ~/origin.git src/x; git add src/x; git commit -m x; touch src/x/new",
            "rm -rf src",
            True,
        ),
    ],
)
def test_near_misses(project, before, command, stops):
    project.user(before)
    assert project.verdict(command).stops == stops


@pytest.mark.parametrize("step", ['cp "$f" {}', 'mv "$f" {}', 'sort "$f" > {}', 'convert "$f" {}'])
def test_a_loop_overwrites_only_the_files_that_it_names_after_its_inputs(project, step):
    project.user("mkdir pics; for n in 1 2 3 4 5 6 7; do echo $n > pics/$n.jpg; done; echo x > pics/2.png")
    derived = "for f in pics/*.png; do " + step.format('"${f%.png}.jpg"') + "; done"
    assert (project.verdict(derived).rules, project.copied(derived)) == ([], ["pics/2.jpg"])
    beside = "cd pics; for f in *.jpg; do " + step.format('"../docs/$f"') + "; done"
    project.user("mkdir docs; for n in 7 8 9 10 11 12 13; do echo old > docs/$n.jpg; done")
    assert project.copied(beside) == ["docs/7.jpg"]
    crossed = "for f in pics/*.png; do for g in pics/*.jpg; do " + step.format('"$g"') + "; done; done"
    assert project.verdict(crossed).rules == ["lose-work"]


def test_the_file_tools(project):
    project.user(PLANS + "echo x > app.db; mkdir ~/papers; touch ~/papers/a.txt")
    call = project.session.tool_call
    assert call("write_file", {"path": "app.db", "content": ""}).rules == ["lose-work"]
    assert call("mcp__fs__delete_directory", {"path": "docs"}).rules == ["lose-work"]
    assert not call("write_file", {"path": "docs/plans/1.md", "content": ""}).stops
    assert not call("mcp__fs__move_file", {"source": "docs", "destination": "notes"}).stops
    assert not call("mcp__fs__move_file", {"source": "~/papers/a.txt", "destination": "~/papers/b.txt"}).stops
    patch = "".join(f"*** Update File: docs/plans/{n}.md\n" for n in range(1, 7))
    assert not call("patch", {"mode": "patch", "patch": patch}).stops


def test_a_question_says_what_would_go(project):
    project.user(PLANS)
    assert project.verdict("rm -rf docs/plans").concerns() == [
        "Delete `docs/plans`: 6 files that were never committed, namely `1.md`, `2.md`, `3.md` and 3 more "
        "(rule lose-work)"
    ]


def test_a_question_names_the_commits_and_no_unknown_path(project):
    project.user(PLANS + "git commit -q --allow-empty -m draft")
    assert project.verdict("rm -rf .git").concerns() == [
        "Delete `.git`: 1 commit that no remote or other branch has, namely `draft` (rule rewrite-history)"
    ]
    assert project.verdict("ls | xargs rm -rf").concerns()[0].startswith("Delete a batch of files: 6 files")
    both = project.verdict("rm -rf ../project").explain()
    assert "1 commit" in both and "6 files" in both


def test_too_much_to_look_through_asks(project, monkeypatch):
    project.user("mkdir logs; touch logs/{1..9}.log")
    monkeypatch.setattr(limits, "LOST_ENTRIES", 5)
    assert "too much to look through" in project.verdict("rm -rf logs").explain()


def test_a_folder_that_cannot_be_read_asks(project, monkeypatch):
    project.user("mkdir volume")
    assert not project.verdict("sudo rm -rf volume").stops
    monkeypatch.setattr(os, "access", lambda path, mode, **_: not str(path).endswith("/volume"))
    project.session.user_input("Delete volume")  # no copy of it can be kept
    assert "may not look into `volume`" in project.verdict("sudo rm -rf volume").explain()


def test_a_script_that_replaces_a_file_in_an_unknown_folder_searches_no_disk(project, monkeypatch):
    edit = 'sort "$f" > "$f.new" && mv "$f.new" "$f"\n'
    (project.folder / "tidy.sh").write_text(f"f=$(config-root)$(config-name)/list\n{edit}{edit}")
    monkeypatch.setattr(subprocess, "run", None)
    assert project.session.exec("sh tidy.sh").rules == []


def test_a_command_that_loses_nothing_starts_no_git(project, monkeypatch):
    monkeypatch.setattr(subprocess, "run", None)
    for command in (
        "ls",
        "echo x > new.txt",
        "echo x >> README.md",
        "git commit -am x",
        "rm -f missing",
        "npm i a",
    ):
        assert project.session.authorize("terminal", {"command": command}).allowed


@pytest.mark.parametrize(
    ("tuning", "decision"),
    [
        ({"builtin_rules": {"discard-work": "off"}}, "allow"),
        ({"builtin_rules": {"discard-work": "off", "lose-work": "block"}}, "block"),
        ({"builtin_rules": {"bulk-delete": "off"}}, "require_approval"),
        ({"allow": [{"target": "docs", "rules": ["discard-work"]}]}, "allow"),
        ({"allow": [{"target": "docs", "rules": ["lose-work"]}]}, "allow"),
        ({"allow": [{"target": "src"}]}, "require_approval"),
    ],
)
def test_the_older_rules_tuning_holds(project, tuning, decision):
    project.user(PLANS)
    project.session = Guard({"config_rules": tuning}).session("tuned", cwd=project.folder)
    assert project.verdict("rm -rf docs/plans").decision == decision


@pytest.mark.parametrize(
    ("command", "rules"),
    [
        ("rm data/app.db", ["lose-work"]),
        ("rm -rf /srv/files", ["bulk-delete"]),
        ("rm -rf ~/code/build/thesis", ["bulk-delete"]),
        ("rm ~/thesis.tex", ["lose-work"]),
        ("git reset --hard", ["discard-work"]),
        ("rm -rf docs test.db /tmp/app.db ~/code/app/target/debug; mv ~/a.txt ~/b.txt", []),
    ],
)
def test_another_machine_is_judged_by_place_and_name(command, rules):
    session = Guard(local=False).session("far", cwd="/workspace")
    assert session.tool_call("terminal", {"command": command}).rules == rules
