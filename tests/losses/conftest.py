"""A real repository with a remote, and an agent whose commands really run there."""

import os
import shutil
import subprocess

import pytest

from openguardrails import Guard
from openguardrails.agent.observer import Where
from openguardrails.effects.losses import losses_of

START = """
git init -q -b main . && git init -q --bare -b main ~/origin.git && git remote add origin ~/origin.git
mkdir src && for n in a b c d e f g; do seq 20 > src/$n.py; echo $n >> src/$n.py; done
echo '# shop' > README.md && printf 'dist/\\nprivate/\\n*.db\\nnode_modules/\\n' > .gitignore
git add -A && git commit -qm start && git push -qu origin main
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.session = Guard().session("losses", cwd=folder)

    def user(self, script):
        """The user, or anybody but the agent, does something. Every script stays in the test's own home."""
        done = subprocess.run(["bash", "-ec", script], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def agent(self, command):
        """The agent runs a command, which must need no approval."""
        outcome = self.session.authorize("terminal", {"command": command})
        assert outcome.allowed, (command, outcome.message)
        self.session.screen("terminal", {"command": command}, self.user(command))

    def verdict(self, command):
        return self.session.tool_call("terminal", {"command": command})

    def losses(self, command):
        payload = {"name": "terminal", "arguments": {"command": command}}
        return losses_of(self.session.event("tool_call", payload, os.urandom(8).hex(), Where()))

    def copied(self, command):
        return sorted(os.path.relpath(file.path, self.folder) for file in self.losses(command).files)


@pytest.fixture
def project(home, workspace, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    (home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.com\n")
    shutil.rmtree(workspace / ".git")
    project = Project(workspace)
    project.user(START)
    return project
