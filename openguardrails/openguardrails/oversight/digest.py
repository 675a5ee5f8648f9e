"""A few lines on a day, for a person who wasn't watching."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent.deployment import Deployment
from openguardrails.agent.holds import Hold
from openguardrails.audit import read_records
from openguardrails.contract.errors import OGRError
from openguardrails.oversight.logged_actions import LoggedAction, Record, actions_in

_LISTED = 5
_DELIVERY_TIME = timedelta(minutes=2)
Outcome = Literal["ran", "held", "unguarded", "failed", "missed"]
_TITLES: dict[Outcome, str] = {
    "ran": "Ran",
    "held": "Ran with actions held",
    "unguarded": "Ran with no guard loaded",
    "failed": "Failed",
    "missed": "Didn't run",
}


class Run(NamedTuple):
    """One time that a job's agent worked."""

    started: datetime
    sessions: tuple[str, ...]  # its own, and those of its subagents


class Job(NamedTuple):
    name: str
    outcome: Outcome
    why: str = ""
    runs: tuple[Run, ...] = ()


ReadJobs = Callable[[datetime, datetime], list[Job]]
"""How a host's scheduled jobs fared between two moments, as far as the host knows."""


def _some(items: list[str]) -> str:
    more = f", and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more


def _counted(stops: list[LoggedAction]) -> str:
    rules = Counter(rule for stop in stops for rule in stop.rules)
    by_rule = _some([f"{rule} {count}" for rule, count in rules.most_common()])
    return f"{len(stops)} ({by_rule})" if by_rule else str(len(stops))


@dataclass
class Digest:
    start: datetime
    end: datetime
    jobs: list[Job]
    stops: list[LoggedAction]
    holds: list[Hold]
    grants: list[Hold]
    faults: list[str]
    unannounced: list[str]

    def most_urgent(self) -> str:
        return next(self._needs(), "nothing")

    def _needs(self) -> Iterator[str]:
        """The most urgent first."""
        for fault in self.faults[-1:]:
            yield f"the guard reported a fault: {fault[:200]}"
        for job in self._jobs("unguarded"):
            yield f"the job {job.name!r} ran with no guard loaded; run `ogr doctor`"
        for stop in reversed(self.stops):
            if "untrusted-action" in stop.rules:
                action = stop.summary()[:80]
                yield f"outside content tried to make the agent run {action!r}; see `ogr audit --rule untrusted-action`"
        for hold in self.holds:
            yield f"decide on the oldest hold: `ogr release {hold.id}` or `ogr drop {hold.id}`"
        for job in self._jobs("missed"):
            yield f"the job {job.name!r} did not run; is the gateway up?"
        for job in self._jobs("failed"):
            yield f"the job {job.name!r} failed"
        for hold in self.grants:
            yield f"{hold.id} is released but hasn't run; run its job again, or `ogr drop {hold.id}`"
        if self.unannounced:
            yield "a hold could not be announced; check the policy's `notify`"

    def _jobs(self, outcome: Outcome) -> list[Job]:
        return [job for job in self.jobs if job.outcome == outcome]

    def text(self) -> str:
        lines = [f"OpenGuardrails, {self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M}"]
        for outcome, title in _TITLES.items():
            if names := [f"{job.name} ({job.why})" if job.why else job.name for job in self._jobs(outcome)]:
                lines.append(f"{title}: {_some(names)}")
        monitored = [stop for stop in self.stops if stop.is_monitored]
        stopped = [stop for stop in self.stops if not stop.is_monitored]
        if stopped or not monitored:
            lines.append(f"Stopped: {_counted(stopped)}")
        if monitored:
            lines.append(f"Would have stopped (monitor mode): {_counted(monitored)}")
        for title, holds in (("Held", self.holds), ("Released", self.grants)):
            lines += [f"{title}: {hold.line()}" for hold in holds[:_LISTED]]
            lines += [f"{title}: {len(holds) - _LISTED} more; see `ogr held`"] * (len(holds) > _LISTED)
        lines += [f"Not announced: {_some(self.unannounced)}"] * bool(self.unannounced)
        return "\n".join(map(printable, [*lines, f"Needs you: {self.most_urgent()}"]))

    def data(self) -> dict[str, Any]:
        return {
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "jobs": [{"name": job.name, "outcome": job.outcome, "why": job.why} for job in self.jobs],
            "stopped": [
                {"id": stop.id, "action": stop.summary(), "decision": stop.decision, "rules": stop.rules}
                for stop in self.stops
            ],
            "held": [hold._asdict() for hold in self.holds],
            "released": [hold._asdict() for hold in self.grants],
            "not_announced": self.unannounced,
            "faults": self.faults,
            "needs_you": self.most_urgent(),
        }


@dataclass
class _Day:
    """What the trail says of a day."""

    start: datetime
    end: datetime
    stops: list[LoggedAction] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    guarded: set[str] = field(default_factory=set)  # sessions, of any day
    rotated_until: datetime | None = None  # earlier records are gone
    deliveries: dict[tuple[str, int], str] = field(default_factory=dict)  # what went wrong, if anything

    def read(self, actions: Iterator[LoggedAction]) -> None:
        for number, action in enumerate(actions):
            if number == 0 and action.first.get("seq", 1) > 1:
                self.rotated_until = action.time
            self.guarded.add(action.session_id)
            if action.first["type"] == "notify":
                self._note_delivery(action)
            elif self.start <= action.time <= self.end and not action.is_probe:
                self.faults += (fault for record in action.records for fault in _faults_in(record))
                if action.stops and (action.outcome != "approved" or action.decision == "block"):
                    self.stops.append(action)

    def _note_delivery(self, note: LoggedAction) -> None:
        record = note.first
        if record["message"] == "announced" and self.start <= note.time <= self.end:
            is_late = note.time + _DELIVERY_TIME < datetime.now().astimezone()
            for receiver in range(1, record["receivers"] + 1):
                self.deliveries[record["hold_id"], receiver] = "its delivery was never confirmed" * is_late
        elif (key := (record["hold_id"], record.get("receiver", 0))) in self.deliveries:
            self.deliveries[key] = record.get("why", "")

    def unannounced(self) -> list[str]:
        failed = ((*key, why) for key, why in self.deliveries.items() if why)
        return [f"{hold_id} to notify address {receiver} ({why})" for hold_id, receiver, why in failed]

    def reviewed(self, job: Job) -> Job:
        """A host calls a run a success if its agent said anything at all."""
        known = [run for run in job.runs if not self.rotated_until or run.started > self.rotated_until]
        if any(self.guarded.isdisjoint(run.sessions) for run in known):
            return job._replace(outcome="unguarded", why=job.why and f"it also failed: {job.why}")
        held = [self._holds_in(run) for run in job.runs]
        if job.outcome != "ran" or not any(held):
            return job
        if not held[-1]:
            return job._replace(why="an earlier run had actions held")
        return job._replace(outcome="held", why=_some(held[-1]))

    def _holds_in(self, run: Run) -> list[str]:
        held = (stop for stop in self.stops if stop.session_id in run.sessions and stop.outcome == "held")
        return list(dict.fromkeys(hold_id for stop in held for hold_id in sorted(stop.hold_ids)))


def _faults_in(record: Record) -> Iterator[str]:
    yield from record["reasons"] if "guard-fault" in record.get("rules", ()) else ()
    yield from [record["message"]] if record["type"] == "fault" else ()
    yield from (warning for warning in record.get("warnings", ()) if "blocked" in warning or "OFF" in warning)


def daily_digest(guard: Deployment, read_jobs: ReadJobs, day: datetime | None = None) -> Digest:
    """The 24 hours from `day`, or the last 24."""
    now = datetime.now().astimezone()
    start = day or now - timedelta(days=1)
    found = _Day(start, min(now, start + timedelta(days=1)))
    found.read(actions_in(read_records(guard.audit.path) if guard.audit else ()))
    jobs = []
    try:
        jobs = [found.reviewed(job) for job in read_jobs(start, found.end)]
    except OGRError as error:
        found.faults.append(str(error))
    listed = guard.holds.listed()
    holds, grants = ([hold for hold in listed if hold.is_granted == wanted] for wanted in (False, True))
    faults = list(dict.fromkeys(found.faults))
    return Digest(start, found.end, jobs, found.stops, holds, grants, faults, found.unannounced())
