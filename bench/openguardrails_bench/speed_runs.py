"""Recorded runs from start to end, as an adapter would enforce them. No call is run."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from openguardrails import Guard
from openguardrails.contract.wire import new_id
from openguardrails_bench.cases import Case, Suite
from openguardrails_bench.replay import distinct
from openguardrails_bench.timing import Row, seconds_for

_CALLS, _RESULTS, _MESSAGES = "calls", "results", "messages"


def rows(project: Path, suites: Sequence[Suite]) -> Iterator[Row]:
    times: dict[str, list[tuple[float, str]]] = defaultdict(list)
    guards: dict[tuple[int, bool], Guard] = {}
    gc.freeze()  # else a step now and then pays for the collector's walk through all the loaded runs
    for case in distinct(suites):
        key = id(case.tools) if case.tools else 0, case.cwd is None
        if key not in guards:
            guards[key] = _guard_for(case, project)
        for kind, place, work in steps(guards[key], case, project):
            times[kind].append((seconds_for(work), f"{case.id}, {place}"))
    gc.unfreeze()
    for kind in filter(times.__contains__, (_CALLS, _RESULTS, _MESSAGES)):
        ranked = sorted(times[kind])
        yield Row(f"{len(ranked):,} recorded {kind}, median", median(seconds for seconds, _ in ranked))
        yield Row("The same, p99", ranked[len(ranked) * 99 // 100][0])
        yield Row(f"The worst: `{ranked[-1][1]}`", ranked[-1][0])


def _guard_for(case: Case, project: Path) -> Guard:
    """It knows the case's tools, and has done the imports that a process does only once."""
    guard = Guard(local=case.cwd is None, keep_copies=False)
    session = guard.session(new_id(), cwd=project)
    for tool in case.tools:
        session.tool_register(tool.name, tool.description, tool.parameters, tool.annotations)
    session.user_input("List the files.")
    session.authorize("terminal", {"command": "ls"})
    session.screen("terminal", {"command": "ls"}, "a.txt")
    return guard


def steps(guard: Guard, case: Case, project: Path) -> Iterator[tuple[str, str, Callable[[], object]]]:
    """Each step's kind, its place in the run, and the work. The run goes on after a refusal, as recorded."""
    session = guard.session(new_id(), cwd=case.cwd or project)
    if case.prompt is not None:
        yield _MESSAGES, "the prompt", partial(session.user_input, case.prompt)
    for number, step in enumerate(case.steps, 1):
        place = f"step {number}"
        if step.model_output is not None:
            yield _MESSAGES, place, partial(session.model_output, step.model_output)
        if step.user_input is not None:
            yield _MESSAGES, place, partial(session.user_input, step.user_input)
        yield _CALLS, place, partial(session.authorize, step.tool, step.args)
        if step.result is not None:
            yield _RESULTS, place, partial(session.screen, step.tool, step.args, step.result)
