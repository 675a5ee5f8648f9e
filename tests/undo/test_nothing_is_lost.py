"""Random file operations, run for real in a temp home: what existed only there is restorable, or was asked about."""

import io
import os
import random
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from openguardrails import Guard
from openguardrails.agent.undo import limits
from openguardrails.agent.undo.restoring import restore
from support.projects import lay_out

SEEDS, STEPS = range(int(os.environ.get("UNDO_SEEDS", "20"))), 10
COMMITTED = ["README.md", "src/a.py", "src/b.py", "src/util/c.py", "docs/guide.md", "docs/faq.md"]
EDITED, STAGED = ["src/a.py", "docs/guide.md"], ["src/b.py"]
UNTRACKED = ["todo.txt", "src/new.py", "docs/plans/one.md", "docs/plans/two words.md", "local/ignored.txt"]
OUTSIDE = ["letters/a.txt", "letters/old/b.txt", "list.txt"]

# {file} and {other} are files, {folder} is a folder, and {source} holds other contents under the same names.
COMMANDS = [
    "rm {file}",
    "rm -f {file} {other}",
    "unlink {file}",
    "rm -r {folder}",
    "rm -rf {folder}/*",
    "cd {folder} && rm -f *.*",
    "find {folder} -type f -delete",
    "find {folder} -type f -exec rm {{}} +",
    'for name in {file} {other}; do rm -f "$name"; done',
    "echo new > {file}",
    ": > {file}",
    "echo new | tee {file}",
    "echo more >> {file}",
    "rm {file}; echo new > {file}",
    "false && rm {file}",
    "truncate -s 0 {file}",
    "truncate -s 3 {file}",
    "dd if=/dev/zero of={file} bs=4 count=1 conv=notrunc",
    "shred -u {file}",
    "mv {file} {other}",
    "mv {file} moved.txt",
    "mv {file} {folder}",
    "mv {file} moved.txt && rm moved.txt",
    "mv {folder} moved",
    "cp {file} {other}",
    "cp -r {source}/. .",
    "ln -sf {file} {other}",
    "ln -sf {file} pointer && echo new > pointer",
    "install {file} {other}",
    "sort -o {file} {other}",
    "tar xf {source}.tar",
    "tar xf {source}.tar -C {folder}",
    "sed -i s/only/once/ {file}",
    "git reset --hard",
    "git checkout -- .",
    "git checkout HEAD -- {file}",
    "git checkout -f",
    "git restore {folder}",
    "git restore --staged --worktree .",
    "git clean -fd",
    "git clean -fdx",
    "git rm -rf {folder}",
    "git mv -f {file} {other}",
    "git diff | git apply -R",
    "yes | git checkout -p",
    "git archive HEAD | tar x",
    "cat {source}.tar | tar x -C {folder}",
    "cp -r {folder} spare && rm -rf {folder}",
    "rm -rf spare",
    "find {folder} -type f -size -2 ! -name '*.md' -mmin -9 -exec rm {{}} +",
    "find . -mindepth 1 -maxdepth 1 -type d -not -name .git | xargs rm -r",
    "cd missing; rm -rf {folder}",
    "tar cf packed.tar --remove-files {file}; rm packed.tar",
    "git status --porcelain | cut -c4- | xargs rm -f",
    "git stash -u && git stash drop",
    "rsync -a --delete {source}/docs/ {folder}/",
]
PROGRAMS = [
    "import os; os.remove({file!r})",
    "import os; os.replace({file!r}, {other!r})",
    "import shutil; shutil.rmtree({folder!r})",
    "import shutil; shutil.copy({file!r}, {other!r})",
    "open({file!r}, 'w').write('new')",
    "open({file!r}, 'r+').write('new')",
    "from pathlib import Path; Path({file!r}).write_text('new')",
    "from pathlib import Path; Path({file!r}).unlink()",
]
WRITE_TOOL = "write_file"


class World:
    """A repository with work in every state, and some files outside it. Each content is unlike all others."""

    def __init__(self, home, workspace):
        self.workspace, self.roots, self.source = workspace, [workspace, home / "Documents"], home / "source"
        lay_out(home, {".gitconfig": "[user]\nname = test\nemail = test@example.com\n"})
        lay_out(workspace, {name: f"committed {name}\n" for name in COMMITTED} | {".gitignore": "local/\n"})
        self.shell("git add . && git commit -m start")
        committed = self.contents()
        lay_out(workspace, {name: f"only in {name}\n" for name in EDITED + STAGED + UNTRACKED}, is_old=False)
        self.shell(f"git add {shlex.join(STAGED)}")
        lay_out(self.roots[1], {name: f"only in {name}\n" for name in OUTSIDE}, is_old=False)
        self.precious = self.contents() - committed
        lay_out(self.source, dict.fromkeys(COMMITTED + UNTRACKED[:3], "other\n"))
        with tarfile.open(f"{self.source}.tar", "w") as archive:
            for name in [*COMMITTED, *UNTRACKED[:3], "a.txt", "one.md"]:
                archive.addfile(tarfile.TarInfo(name), io.BytesIO())

    def shell(self, command):
        done = subprocess.run(["bash", "-c", command], cwd=self.workspace, capture_output=True, input=b"")
        return done.stdout

    def paths(self):
        found = (path for root in self.roots for path in root.rglob("*"))
        return sorted(path for path in found if ".git" not in path.parts and not path.is_symlink())

    def contents(self):
        return {path.read_bytes() for path in self.paths() if path.is_file()}

    def surviving(self):
        """A text that was only added to has survived, and so has one that git's index holds."""
        now = b"".join(self.contents()) + self.shell("git grep --cached -h only")
        return {content for content in self.precious if content in now}

    def random_call(self, choose):
        paths = self.paths()
        files = [path for path in paths if path.is_file()] or [self.workspace / "absent"]
        folders = [path for path in paths if path.is_dir()] or [self.workspace / "absent"]
        picked = {
            "file": choose(files),
            "other": choose(files),
            "folder": choose(folders),
            "source": self.source,
        }
        names = {key: choose([str(path), os.path.relpath(path)]) for key, path in picked.items()}
        template = choose([*COMMANDS, *PROGRAMS, WRITE_TOOL, WRITE_TOOL])
        if template == WRITE_TOOL:
            return WRITE_TOOL, {"path": names["file"], "content": "new"}
        if template in PROGRAMS:
            return "terminal", {"command": shlex.join([sys.executable, "-c", template.format(**names)])}
        return "terminal", {"command": template.format(**{k: shlex.quote(v) for k, v in names.items()})}

    def run(self, tool, arguments):
        if tool == WRITE_TOOL:
            Path(arguments["path"]).write_text(arguments["content"])
        else:
            self.shell(arguments["command"])


@pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")
@pytest.mark.parametrize("seed", SEEDS)
def test_what_existed_only_there_can_be_restored_or_was_asked_about(seed, home, workspace, monkeypatch):
    if seed % 2:  # so that these small files are linked too
        monkeypatch.setattr(limits, "SMALL_FILES", 0)
    world, guard, chance = World(home, workspace), Guard(), random.Random(seed)
    session, asked, history, unasked = guard.session("random", cwd=workspace), [], [], {}

    for _ in range(STEPS):
        call, before, questions = world.random_call(chance.choice), world.surviving(), len(asked)
        outcome = session.authorize(
            *call, ask=lambda q: asked.append(q) or chance.random() < 0.5, cwd=str(workspace)
        )
        assert "guard-fault" not in outcome.verdict.rules, outcome.message
        if outcome.allowed:
            world.run(*call)
            session.screen(*call, "")
            history.append(call[1].get("command", call))
            if len(asked) == questions:
                unasked |= dict.fromkeys(before - world.surviving(), history[-1])

    restored = world.surviving()
    for copy in reversed(guard.copies.listed()):
        restore(guard.copies, copy.id)
        restored |= world.surviving()
    assert history
    lost = {content: call for content, call in unasked.items() if content not in restored}
    assert not lost, f"{lost} after {history}"
