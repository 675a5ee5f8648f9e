"""What it costs to see what an action would lose, and to keep a copy. All files are made for the purpose."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from openguardrails import Guard
from openguardrails_bench import samples
from openguardrails_bench.cases import BenchError
from openguardrails_bench.timing import Row, seconds_for

_ROUNDS = 7


def rows(home: Path, *, tracked: int = 50_000, kept: int = 10_000) -> Iterator[Row]:
    yield from _judging(home / "repository", tracked)
    yield _keeping(home / "unversioned", kept)


def _judging(repository: Path, count: int) -> Iterator[Row]:
    samples.make_files(repository / "src", count)
    for words in (["init"], ["add", "."], ["commit", "--message", "Start"]):
        samples.git(repository, *words)
    (repository / "src/0/0.txt").write_text("an edit that was never committed\n")
    (repository / "src/0/new.txt").write_text("a file that was never committed\n")
    session = Guard().session("judging", cwd=repository)
    for kind, command in (("delete", "rm -rf src"), ("discard", "git reset --hard")):
        judge = partial(session.tool_call, "terminal", {"command": command})
        status = partial(samples.git, repository, "status")
        rounds = [(seconds_for(judge), seconds_for(status)) for _ in range(_ROUNDS)]
        ours, theirs = map(median, zip(*rounds, strict=True))
        yield Row(f"Judging a {kind} in a repository of {count:,} files", ours, "`git status`", theirs)


def _keeping(folder: Path, count: int) -> Row:
    """From the verdict to the finished copy, with its audit record."""
    samples.make_files(folder / "notes", count)
    guard, rounds = Guard(), []
    for number in range(_ROUNDS):
        session = guard.session(f"keeping-{number}", cwd=folder)
        action = session.prepare("terminal", {"command": "rm -rf notes"}, settles_later=True)
        ours = seconds_for(action.keep_copy)
        copies = guard.copies.listed()
        if [copy.files for copy in copies] != [count]:
            raise BenchError(f"the guard did not keep the {count:,} files")
        guard.copies.discard(copies[0])
        rounds.append((ours, seconds_for(partial(samples.output_of, folder, "cp", "-al", "notes", "linked"))))
        shutil.rmtree(folder / "linked")
    ours, theirs = map(median, zip(*rounds, strict=True))
    return Row(f"Keeping a copy of {count:,} files", ours, "`cp -al`", theirs)
