"""A few lines on a day, for a person who wasn't watching."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from openguardrails._util.display import printable
from openguardrails.agent.deployment import Deployment
from openguardrails.agent.holds import Hold
from openguardrails.audit import read_records
from openguardrails.audit.summary import summary
from openguardrails.contract.errors import OGRError

_LISTED = 5


class Job(NamedTuple):
    name: str
    outcome: Literal["ran", "failed", "missed"]
    why: str = ""


ReadJobs = Callable[[datetime, datetime], list[Job]]
"""How a host's scheduled jobs fared between two moments."""


def _some(items: list[str]) -> str:
    more = f", and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more


@dataclass
class Digest:
    start: datetime
    end: datetime
    jobs: list[Job]
    stops: list[dict[str, Any]]
    holds: list[Hold]
    faults: list[str]

    def most_urgent(self) -> str:
        hijacked = [stop for stop in self.stops if "untrusted-action" in stop.get("rules", ())]
        broken = sorted(
            (job for job in self.jobs if job.outcome != "ran"), key=lambda job: job.outcome != "missed"
        )
        if self.faults:
            return f"the guard reported a fault: {self.faults[-1][:200]}"
        if hijacked:
            action = summary(hijacked[-1])[:80]
            return f"outside content tried to make the agent run {action!r}; see `ogr audit --rule untrusted-action`"
        if self.holds:
            return f"decide on the oldest hold: `ogr release {self.holds[0].id}` or `ogr drop {self.holds[0].id}`"
        if broken:
            what = "failed" if broken[0].outcome == "failed" else "did not run; is the gateway up?"
            return f"the job {broken[0].name!r} {what}"
        return "nothing"

    def text(self) -> str:
        lines = [f"OpenGuardrails, {self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M}"]
        for outcome, title in (("ran", "Ran"), ("failed", "Failed"), ("missed", "Didn't run")):
            if names := [
                f"{job.name} ({job.why})" if job.why else job.name
                for job in self.jobs
                if job.outcome == outcome
            ]:
                lines.append(f"{title}: {_some(names)}")
        rules = Counter(rule for stop in self.stops for rule in stop.get("rules", ()))
        counted = _some([f"{rule} {count}" for rule, count in rules.most_common()])
        title = (
            "Would have stopped (monitor mode)"
            if any(stop.get("monitor") for stop in self.stops)
            else "Stopped"
        )
        lines.append(f"{title}: {len(self.stops)}" + (f" ({counted})" if counted else ""))
        lines += [f"Held: {hold.line()}" for hold in self.holds[:_LISTED]]
        lines += [f"Held: {len(self.holds) - _LISTED} more; see `ogr held`"] * (len(self.holds) > _LISTED)
        return "\n".join(map(printable, [*lines, f"Needs you: {self.most_urgent()}"]))

    def data(self) -> dict[str, Any]:
        return {
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "jobs": [job._asdict() for job in self.jobs],
            "stopped": [
                {"action": summary(s), "decision": s["decision"], "rules": s.get("rules", [])}
                for s in self.stops
            ],
            "held": [hold._asdict() for hold in self.holds],
            "faults": self.faults,
            "needs_you": self.most_urgent(),
        }


def daily_digest(guard: Deployment, read_jobs: ReadJobs, day: datetime | None = None) -> Digest:
    """The 24 hours from `day`, or the last 24."""
    now = datetime.now().astimezone()
    start = day or now - timedelta(days=1)
    end = min(now, start + timedelta(days=1))
    stops: dict[str, dict[str, Any]] = {}
    faults: list[str] = []
    approved = set()
    for record in read_records(guard.audit.path) if guard.audit else ():
        if not start <= datetime.fromisoformat(record["timestamp"]) <= end:
            continue
        if record.get("decision") in ("block", "require_approval"):
            stops.setdefault(record["guard_id"], record)
            faults += record["reasons"] if "guard-fault" in record.get("rules", ()) else []
        elif record.get("message") in ("approved", "redeemed"):
            approved.add(record["guard_id"])
        faults += [record["message"]] if record["type"] == "fault" else []
        faults += [
            warning for warning in record.get("warnings", ()) if "blocked" in warning or "OFF" in warning
        ]
    try:
        jobs = read_jobs(start, end)
    except OGRError as error:
        jobs, faults = [], [*faults, str(error)]
    stopped = [record for guard_id, record in stops.items() if guard_id not in approved]
    return Digest(start, end, jobs, stopped, guard.holds.waiting(), faults)
