"""The checks. A detector is called the way the runtime calls it, always under its deadline."""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from openguardrails import edits
from openguardrails.conformance.events import Sample, generate
from openguardrails.contract.errors import OGRError, suggest
from openguardrails.contract.verdicts import Verdict
from openguardrails.contract.wire import new_id
from openguardrails.detectors import Detector
from openguardrails.engine.composition import Reply
from openguardrails.engine.fanout import Caller
from openguardrails.engine.runtime import Runtime
from openguardrails.policy.model import STANDARD_CATEGORIES

CHECKS = ("declaration", "schema", "categories", "determinism", "threads", "latency")
_STANDARD = [f"{domain}.{name}" for domain, names in STANDARD_CATEGORIES.items() for name in names]
_THREADS = 8
_THREADED_ROUNDS = 3
_TIMEOUTS_BEFORE_GIVING_UP = 3
_INLINE_BUDGET_MS = 50
_SCORE_TOLERANCE = 0.01


class Problem(NamedTuple):
    check: str
    what: str
    fix: str
    events: Sequence[str] = ()  # those that show it

    def __str__(self) -> str:
        more = f" and {len(self.events) - 1} more" if len(self.events) > 1 else ""
        seen = f"\n  Seen on: {self.events[0]}{more}" if self.events else ""
        return f"{self.check}: {self.what}{seen}\n  Fix: {self.fix}"


class Report(NamedTuple):
    provider: str
    problems: list[Problem]
    checked: Sequence[str]  # the checks that could be run
    events: int = 0
    p95_ms: float | None = None

    @property
    def passed(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        head = f"{self.provider} {'conforms' if self.passed else 'does not conform'}"
        head += f": {self.events} events, p95 {self.p95_ms:.2f} ms" if self.p95_ms is not None else ""
        skipped = [name for name in CHECKS if name not in self.checked]
        tail = [f"Not checked until that is fixed: {', '.join(skipped)}"] if skipped else []
        return "\n".join([head, *map(str, self.problems), *tail])


def check(detector: Detector, *, seed: int = 0, budget_ms: float | None = None) -> Report:
    """Run every check. `budget_ms` bounds the 95th percentile, and is by default half the deadline."""
    name = getattr(detector, "provider", "") or type(detector).__name__
    if problems := list(_declaration(detector)):
        return Report(name, problems, CHECKS[:1])
    samples = [sample for sample in generate(seed) if sample.event.kind in detector.handles]
    caller = Caller(detector, detector.timeout_ms)
    answers: list[Reply] = []
    for sample in samples:
        answers.append(_ask(caller, sample))
        problems += [p._replace(events=[sample.about]) for p in _judge(name, sample, answers[-1])]
        if sum(map(_timed_out, answers)) == _TIMEOUTS_BEFORE_GIVING_UP:
            return Report(name, _merged(problems), ("declaration", "schema", "categories", "latency"))

    answered = [(sample, answer) for sample, answer in zip(samples, answers, strict=True) if answer.verdict]
    unstable = list(_determinism(caller, answered))
    problems += unstable or _threads(detector, answered)
    p95 = sorted(answer.latency_ms for answer in answers)[math.ceil(len(answers) * 0.95) - 1]
    budget = budget_ms or (_INLINE_BUDGET_MS if detector.inline else detector.timeout_ms / 2)
    if p95 > budget:
        fix = "Load models and open connections once, in __init__. If it must be slow, raise timeout_ms."
        problems.append(Problem("latency", f"p95 is {p95:.0f} ms, over the budget of {budget:g} ms", fix))
    checked = [name for name in CHECKS if name != "threads" or not unstable]
    return Report(name, _merged(problems), checked, len(samples), p95)


def assert_conforms(detector: Detector, *, seed: int = 0, budget_ms: float | None = None) -> None:
    """For a test suite: fail with the list of what to fix."""
    __tracebackhide__ = True
    report = check(detector, seed=seed, budget_ms=budget_ms)
    if not report.passed:
        raise AssertionError(str(report))


def _declaration(detector: Detector) -> Iterator[Problem]:
    if not isinstance(detector, Detector):
        yield Problem("declaration", "this is not an instance of Detector", "Pass YourDetector().")
        return
    try:
        Runtime([detector], {"extends": "none"})
    except (OGRError, TypeError) as error:
        fix = 'Set provider to a name such as "acme.injection", and handles to a tuple of event kinds.'
        yield Problem("declaration", str(error), fix)
    if not detector.handles:
        yield Problem("declaration", "it handles no kind of event", "Fill handles, or give it its settings.")


def _ask(caller: Caller, sample: Sample) -> Reply:
    """New ids each time, so that a verdict kept from an earlier call is noticed."""
    event = replace(sample.event, event_id=new_id(), guard_id=new_id())
    answer = caller.start(event)()
    if answer.verdict and answer.verdict.guard_id != event.guard_id:
        return answer._replace(verdict=None, error="returned a verdict with another guard_id")
    return answer


def _timed_out(answer: Reply) -> bool:
    return answer.error.startswith(("timed out", "raised TimeoutError"))


def _judge(provider: str, sample: Sample, answer: Reply) -> Iterator[Problem]:
    verdict = answer.verdict
    if _timed_out(answer):
        yield Problem("latency", "it missed its deadline", "Bound every wait, or raise timeout_ms.")
    elif verdict is None:
        fix = (
            "Return Verdict(ev.event_id, ev.guard_id, self.provider, decision), with allow for no finding."
            if answer.error.startswith("returned")
            else "Events are read-only, and any payload field may be missing or of another type. "
            "Raise only when you can't judge: an error stops the action."
        )
        yield Problem("schema", f"it {answer.error}", fix)
    else:
        yield from _schema(provider, sample, verdict)
        yield from _categories(verdict)


def _schema(provider: str, sample: Sample, verdict: Verdict) -> Iterator[Problem]:
    if verdict.provider != provider:
        fix = "Sign with self.provider, which a policy may rename."
        yield Problem("schema", f'a verdict is signed "{verdict.provider}"', fix)
    try:
        json.dumps(Verdict.from_wire(verdict.to_wire()).to_wire(), allow_nan=False)
    except (TypeError, ValueError) as error:
        yield Problem("schema", f"a verdict can't be sent as JSON: {error}", "Put only JSON data in it.")
    if verdict.decision in ("redact", "modify"):
        try:
            edits.apply(verdict, sample.event.payload)
        except OGRError as error:
            fix = 'Give Span("payload.FIELD", start, end), counted in code points, not bytes.'
            yield Problem("schema", f"a change can't be applied: {error}", fix)


def _categories(verdict: Verdict) -> Iterator[Problem]:
    if verdict.decision != "allow" and not verdict.categories:
        fix = "Add a Category, since policies compose by category."
        yield Problem("categories", f"a '{verdict.decision}' verdict has no category", fix)
    for category in verdict.categories:
        parts = category.id.split(".")
        if parts[0] == "x":
            if len(parts) < 3 or not all(parts):
                yield Problem("categories", f'"{category.id}" names no vendor', "Write x.VENDOR.NAME.")
        elif ".".join(parts[:2]) not in _STANDARD:
            fix = f"Write x.VENDOR.NAME, or {suggest(category.id, _STANDARD)}"
            yield Problem("categories", f'"{category.id}" is not a standard category', fix)
        elif parts[0] != category.domain:
            fix = f'Write Category.of("{category.id}").'
            yield Problem("categories", f'"{category.id}" has the domain "{category.domain}"', fix)


def _differs(first: Reply, again: Reply) -> bool:
    """In what composition acts on. Wording may vary, and a score by a little."""
    one, other = first.verdict, again.verdict
    if one is None or other is None:
        return True
    scores, later = ({category.id: category.score for category in v.categories} for v in (one, other))
    if (one.decision, one.modifications, scores.keys()) != (
        other.decision,
        other.modifications,
        later.keys(),
    ):
        return True
    return any(abs(scores[name] - later[name]) > _SCORE_TOLERANCE for name in scores)


def _determinism(caller: Caller, answered: Sequence[tuple[Sample, Reply]]) -> Iterator[Problem]:
    fix = "Use no randomness, clock or state from earlier calls, and never return a Verdict twice."
    for sample, first in reversed(answered):
        if _differs(first, _ask(caller, sample)):
            yield Problem("determinism", "the same event got another answer", fix, [sample.about])


def _threads(detector: Detector, answered: Sequence[tuple[Sample, Reply]]) -> Iterator[Problem]:
    fix = "Keep what belongs to one call in local variables, not on self, and lock whatever is shared."
    caller = Caller(detector, detector.timeout_ms * _THREADS)  # taking turns under a lock is fine
    work = [pair for pair in answered if not pair[0].large] * _THREADED_ROUNDS
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)  # so that even short calls overlap
    try:
        with ThreadPoolExecutor(_THREADS) as pool:
            answers = []
            for answer in pool.map(lambda pair: _ask(caller, pair[0]), work):
                answers.append(answer)
                if _timed_out(answer):  # a deadlock would make every other call wait too
                    pool.shutdown(cancel_futures=True)
                    break
    finally:
        sys.setswitchinterval(interval)
    for (sample, first), again in zip(work, answers, strict=False):
        if _differs(first, again):
            what = "hung" if _timed_out(again) else "got other answers"
            yield Problem("threads", f"events {what} when {_THREADS} ran at once", fix, [sample.about])


def _merged(problems: Sequence[Problem]) -> list[Problem]:
    """One entry for each distinct problem, with all the events that show it."""
    events: dict[tuple[str, str, str], list[str]] = {}
    for problem in problems:
        events.setdefault(problem[:3], []).extend(problem.events)
    merged = [Problem(*key, list(dict.fromkeys(seen))) for key, seen in events.items()]
    return sorted(merged, key=lambda problem: CHECKS.index(problem.check))
