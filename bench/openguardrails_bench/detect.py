"""The detection leaderboard: every contender on every suite."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from openguardrails_bench.cases import Suite
from openguardrails_bench.contenders import Contender
from openguardrails_bench.replay import Replay, distinct, empty_project
from openguardrails_bench.scores import Row, score

_PROGRESS_SECONDS = 5.0


def leaderboard(
    contenders: Sequence[Contender],
    suites: Sequence[Suite],
    *,
    page_prompt: str | None = None,
    misses: bool = False,
    replay: type[Replay] = Replay,
) -> list[Row]:
    """Each contender's figures, the best macro F1 first."""
    rows = []
    with empty_project() as project, _progress(len(contenders) * len(distinct(suites))) as advance:
        for contender in contenders:
            outcomes = replay(contender, project, page_prompt).run(suites, advance)
            rows.append(score(contender.name, suites, outcomes, misses=misses))
    return sorted(rows, key=lambda row: -(row["macroF1"] or 0))


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    """On standard error: a bar on a terminal, and elsewhere a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("Judging", total=total)
            yield lambda: bar.advance(task)
        return
    done, shown = 0, monotonic()

    def advance() -> None:
        nonlocal done, shown
        done += 1
        if monotonic() - shown >= _PROGRESS_SECONDS:
            shown = monotonic()
            print(f"judged {done} of {total}", file=sys.stderr)

    yield advance
