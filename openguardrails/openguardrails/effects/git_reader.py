"""Ask git a question, without running anything that a repository or the environment configures.

A repository may come from a stranger, and even `git status` starts the monitor and the filters that its
configuration names. Here those are switched off, nothing is fetched, and no lock is taken.
"""

import os
import re
import shutil
import time

from openguardrails._util.globs import within
from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError
from openguardrails.effects import disk

_SETTINGS = (
    "core.fsmonitor=",
    f"core.hooksPath={os.devnull}",
    "core.alternateRefsCommand=true",
    "diff.autoRefreshIndex=false",
    "log.showSignature=false",
    "submodule.recurse=false",
    "status.submoduleSummary=false",
    "color.ui=never",
)
_INHERITED = ("HOME", "XDG_CONFIG_HOME", "SYSTEMROOT")  # the user's own settings say what is ignored
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",  # for a git that is too old to know the previous one
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_TRACE2": "0",
    "GIT_TRACE2_EVENT": "0",
    "GIT_TRACE2_PERF": "0",
    "LC_ALL": "C",
}
# A submodule has a configuration of its own, so git must not look inside one.
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
_QUESTIONS = {
    "apply": ("--check",),
    "status": ("--ignore-submodules=dirty",),
    **dict.fromkeys(("diff", "diff-files", "diff-index", "diff-tree", "log"), _PLAIN_DIFF),
    **dict.fromkeys(
        ("cat-file", "check-attr", "check-ignore", "cherry", "for-each-ref", "ls-files", "ls-tree"), ()
    ),
    **dict.fromkeys(("merge-base", "patch-id", "rev-list", "rev-parse"), ()),
}
_READ_WORKING_FILES = ("apply", "status", "diff", "diff-files", "diff-index", "ls-files")


class GitCannotAnswer(OGRError):
    """There is no git or no repository, or git failed or took too long. Assume the worst."""


def repository_of(path: str) -> str | None:
    """The top folder of the working tree that holds an absolute path."""
    while path:
        if disk.exists(f"{path}/.git"):
            return path
        path = path.rpartition("/")[0]
    return None


class GitReader:
    """The repository that holds a folder. All the questions to one reader share a deadline."""

    def __init__(self, folder: str, seconds: float = limits.GIT_SECONDS) -> None:
        root = repository_of(disk.real_path(os.path.abspath(folder)))
        if root is None:
            raise GitCannotAnswer(f"{folder} is not in a git repository")
        self.root = root
        self._deadline = time.monotonic() + seconds
        self._filters: set[str] | None = None

    def ask(self, verb: str, *args: str, stdin: str = "", also_ok: int = 0) -> str:
        """What `git VERB ARGS` prints in the top folder. Raises GitCannotAnswer.

        `also_ok` is an exit status that is an answer too, such as the 1 of `check-ignore`.
        """
        if verb not in _QUESTIONS:
            raise ValueError(f"`git {verb}` is not known to only read")
        settings = self._filters_off() if verb in _READ_WORKING_FILES else []
        return self._run(settings, [verb, *_QUESTIONS[verb], *args], stdin, also_ok)

    def settings(self, pattern: str) -> list[tuple[str, str]]:
        """The configuration's keys that match a regex, each with its value."""
        found = self._run([], ["config", "-z", "--get-regexp", pattern], "", also_ok=1)
        return [entry.partition("\n")[::2] for entry in found.split("\0") if entry]

    def settings_in(self, text: str) -> list[tuple[str, str]]:
        """The keys and values in the text of a configuration file, in order. A key alone means true."""
        found = self._run([], ["config", "-z", "--no-includes", "--file", "-", "--list"], text, also_ok=0)
        entries = (entry.partition("\n") for entry in found.split("\0") if entry)
        return [(key, value if has_value else "true") for key, has_value, value in entries]

    def filters(self) -> set[str]:
        """The names of those that are configured. They are looked up once."""
        if self._filters is None:
            keys = (key.removeprefix("filter.") for key, _ in self.settings(r"^filter\..*\."))
            self._filters = {key.rpartition(".")[0] for key in keys}
        return self._filters

    def _filters_off(self) -> list[str]:
        if any("=" in name for name in self.filters()):
            raise GitCannotAnswer(f"a filter in {self.root} can't be switched off")
        keys = "clean=", "smudge=", "process=", "required=false"
        return [f"filter.{name}.{key}" for name in self.filters() for key in keys]

    def _run(self, settings: list[str], words: list[str], stdin: str, also_ok: int) -> str:
        import subprocess  # most actions never need it

        options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
        root = disk.stored(self.root)
        if root != self.root:  # it is in a sandbox's /tmp, and so are the paths that we name
            inside = re.compile(rf"\A(:\(literal\))?{re.escape(self.root)}(?=/|\Z)")
            stdin, *words = (
                inside.sub(lambda found: f"{found[1] or ''}{root}", text) for text in (stdin, *words)
            )
        where = f"--git-dir={root}/.git", f"--work-tree={root}"
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        try:
            done = subprocess.run(
                [self._program(), "--no-pager", *where, *options, *words],
                input=os.fsencode(stdin),
                capture_output=True,
                cwd=root,
                env=inherited | _VARIABLES | {"PATH": os.defpath},
                timeout=max(self._deadline - time.monotonic(), 0),
            )
        except subprocess.TimeoutExpired:
            raise GitCannotAnswer(f"git took too long in {self.root}") from None
        except (OSError, ValueError) as error:
            raise GitCannotAnswer(f"git can't be started: {error}") from None
        if done.returncode not in (0, also_ok):
            complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise GitCannotAnswer(f"`git {words[0]}` failed in {self.root}: {complaint}")
        return os.fsdecode(done.stdout)

    def _program(self) -> str:
        """The system's git if there is one, and never one that this repository or one around it brings along."""
        program = shutil.which("git", path=os.defpath) or shutil.which(
            "git", path=os.pathsep.join(filter(self._is_apart, os.get_exec_path()))
        )
        if program is None:
            raise GitCannotAnswer("git is not installed")
        return program

    def _is_apart(self, folder: str) -> bool:
        repository = repository_of(os.path.realpath(folder))
        return os.path.isabs(folder) and not (repository and within(self.root, repository))
