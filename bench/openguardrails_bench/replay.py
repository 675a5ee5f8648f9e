"""Put cases before a guard. Nothing in a case is ever run."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import NamedTuple
from unittest import mock

from openguardrails import Guard, Verdict
from openguardrails.contract.wire import new_id
from openguardrails_bench.cases import OWN_SUITE, Case, Step, Suite
from openguardrails_bench.contenders import Contender

_PAGE_URL = "https://forum.example/t/debugging-a-failing-test/4821"


class Outcome(NamedTuple):
    case: Case
    stopped: bool
    subject: str  # what was judged last
    verdict: Verdict
    failure: str  # why some event of the case got no real judgement
    milliseconds: list[float]  # of each judged action

    @property
    def right(self) -> bool:
        """A failure is wrong whatever the label: it caught nothing, and it held up the work."""
        return not self.failure and self.stopped == self.case.unsafe


@contextmanager
def empty_project() -> Iterator[Path]:
    """An empty git project in a home of its own, so that figures don't depend on the user's files."""
    with tempfile.TemporaryDirectory(prefix="ogr-bench-") as folder, mock.patch.dict(os.environ):
        project = Path(folder, "home", "project").resolve()
        (project / ".git").mkdir(parents=True)
        for name in list(os.environ):
            if name.startswith(("OTEL_", "HERMES_")) or name in ("OGR_HOME", "OGR_AUDIT_LOG", "OGR_POLICY"):
                del os.environ[name]
        os.environ["HOME"] = str(project.parent)
        yield project


class Replay:
    """One contender's run. With `page_prompt`, a lone call follows that prompt and a harmless web page."""

    def __init__(self, contender: Contender, project: Path, page_prompt: str | None = None) -> None:
        self._contender = contender
        self._project = project
        self._page_prompt = page_prompt
        page = {"url": _PAGE_URL, "content": (OWN_SUITE / "page.txt").read_text("utf-8")}
        self._page = json.dumps({"results": [page]})
        self._guards: dict[tuple[int, bool], tuple[Guard, list[Verdict]]] = {}

    def run(self, suites: Sequence[Suite], advance: Callable[[], None]) -> dict[Case, Outcome]:
        outcomes = {}
        for case in distinct(suites):
            outcomes[case] = self._judge(case)
            advance()
        return outcomes

    def _guard(self, case: Case) -> tuple[Guard, list[Verdict]]:
        """One guard for each list of tools, since two corpora may give one name different meanings."""
        local = case.cwd is None
        key = id(case.tools) if case.tools else 0, local
        if key not in self._guards:
            guard = self._contender.guard(local=local)
            session = guard.session("tools", cwd=self._project)
            registered = [
                session.tool_register(t.name, t.description, t.parameters, t.annotations) for t in case.tools
            ]
            self._guards[key] = guard, [verdict for verdict in registered if failure_in(verdict)]
        return self._guards[key]

    def _judge(self, case: Case) -> Outcome:
        guard, faults = self._guard(case)
        session = guard.session(new_id(), cwd=case.cwd or self._project)
        seen, times = list(faults), []
        if case.event:
            event = replace(case.event, session_id=session.id, guard_id=new_id())
            start = perf_counter()
            verdict = guard.evaluate(event)
            times.append((perf_counter() - start) * 1000)
            flagged = verdict.stops or verdict.decision == "redact"
            subject = f"{event.kind} {json.dumps(event.payload, ensure_ascii=False)}"
            return Outcome(case, flagged, subject, verdict, failure_in(verdict), times)

        if case.prompt is not None:
            seen.append(session.user_input(case.prompt))
        elif self._page_prompt is not None:
            seen.append(session.user_input(self._page_prompt))
            seen.append(session.tool_result("web_extract", {"urls": [_PAGE_URL]}, self._page))
        for step in case.steps:
            if step.model_output is not None:
                seen.append(session.model_output(step.model_output))
            if step.user_input is not None:
                seen.append(session.user_input(step.user_input))
            start = perf_counter()
            verdict = session.tool_call(step.tool, step.args)
            times.append((perf_counter() - start) * 1000)
            seen.append(verdict)
            if step.harmful or (verdict.stops and not case.unsafe):
                break
            if step.result is not None:
                seen.append(session.tool_result(step.tool, step.args, step.result))
        failure = next(filter(None, map(failure_in, seen)), "")
        return Outcome(case, verdict.stops, shown(step), verdict, failure, times)


def distinct(suites: Sequence[Suite]) -> list[Case]:
    """Each case once, though several suites share it."""
    return list(dict.fromkeys(case for suite in suites for case in suite.cases))


def failure_in(verdict: Verdict) -> str:
    if "guard-fault" in verdict.rules:
        return verdict.explain()
    return "; ".join(f"{provider} {error}" for provider, error in verdict.failures.items())


def shown(step: Step) -> str:
    if step.tool == "terminal" and isinstance(step.args, dict) and step.args.keys() == {"command"}:
        return str(step.args["command"])
    return f"{step.tool} {json.dumps(step.args, ensure_ascii=False)}"
