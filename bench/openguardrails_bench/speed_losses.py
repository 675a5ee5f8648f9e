"""What it costs to see what an action would lose, and to keep a copy. All files are made for the purpose."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from openguardrails import Guard
from openguardrails_bench.cases import BenchError
from openguardrails_bench.timing import seconds_for

Timing = tuple[str, float, str, float]  # what we did and our seconds, then the same for the peer

_ROUNDS = 7
_FILES_IN_A_FOLDER = 100
_GIT = ("git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0")


def rows(home: Path, *, tracked: int = 50_000, kept: int = 10_000) -> Iterator[Timing]:
    yield from _judging(home / "repository", tracked)
    yield _keeping(home / "unversioned", kept)


def _judging(repository: Path, count: int) -> Iterator[Timing]:
    _make_files(repository / "src", count)
    for words in (["init"], ["add", "."], ["commit", "--message", "Start"]):
        _run(repository, *_GIT, *words)
    (repository / "src/0/0.txt").write_text("an edit that was never committed\n")
    (repository / "src/0/new.txt").write_text("a file that was never committed\n")
    session = Guard().session("judging", cwd=repository)
    for kind, command in (("delete", "rm -rf src"), ("discard", "git reset --hard")):
        judge = partial(session.tool_call, "terminal", {"command": command})
        status = partial(_run, repository, *_GIT, "status")
        rounds = [(seconds_for(judge), seconds_for(status)) for _ in range(_ROUNDS)]
        ours, theirs = map(median, zip(*rounds, strict=True))
        yield f"Judging a {kind} in a repository of {count:,} files", ours, "`git status`", theirs


def _keeping(folder: Path, count: int) -> Timing:
    """From the verdict to the finished copy, with its audit record."""
    _make_files(folder / "notes", count)
    guard, rounds = Guard(), []
    for number in range(_ROUNDS):
        session = guard.session(f"keeping-{number}", cwd=folder)
        action = session.prepare("terminal", {"command": "rm -rf notes"}, settles_later=True)
        ours = seconds_for(action.keep_copy)
        copies = guard.copies.listed()
        if [copy.files for copy in copies] != [count]:
            raise BenchError(f"the guard did not keep the {count:,} files")
        guard.copies.discard(copies[0])
        rounds.append((ours, seconds_for(partial(_run, folder, "cp", "-al", "notes", "linked"))))
        shutil.rmtree(folder / "linked")
    ours, theirs = map(median, zip(*rounds, strict=True))
    return f"Keeping a copy of {count:,} files", ours, "`cp -al`", theirs


def _make_files(root: Path, count: int) -> None:
    for number in range(count):
        folder, name = divmod(number, _FILES_IN_A_FOLDER)
        if name == 0:
            (root / str(folder)).mkdir(parents=True)
        (root / f"{folder}/{name}.txt").write_text(f"line {name}\n")


def _run(folder: Path, *argv: str) -> None:
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise BenchError(f"{argv[0]} failed: {done.stderr[-500:]}")
