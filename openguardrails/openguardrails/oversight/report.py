"""One self-contained HTML page about the audit trail. It has no scripts, and agent text is escaped."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jinja2

from openguardrails._util.display import printable
from openguardrails.agent.holds import Hold
from openguardrails.oversight.logged_actions import LoggedAction, Record, actions_in

LISTED_STOPS = 200
_BARS = 60
_GROUPS = {"block": "block", "require_approval": "require_approval", "redact": "redact", "modify": "redact"}


@dataclass
class Tally:
    decisions: Counter[str] = field(default_factory=Counter)
    hourly: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    rules: Counter[str] = field(default_factory=Counter)
    latencies: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: Counter[str] = field(default_factory=Counter)
    stops: deque[LoggedAction] = field(default_factory=lambda: deque(maxlen=LISTED_STOPS))
    stopped: int = 0
    monitored: int = 0


def tally(records: Iterable[Record]) -> Tally:
    """One pass. An action counts once, under its strictest verdict."""
    found = Tally()

    def timed(record: Record) -> Record:
        for provider in record.get("providers", ()):
            if "latency_ms" in provider:
                found.latencies[provider["provider"]].append(provider["latency_ms"])
                found.failures[provider["provider"]] += "error" in provider
        return record

    for action in actions_in(map(timed, records)):
        if not action.decisions or action.is_probe:
            continue
        group = _GROUPS.get(action.decision, "allow")
        found.decisions[group] += 1
        found.hourly[action.first["timestamp"][:13]][group] += 1
        found.rules.update(action.rules if group != "allow" else ())
        if action.stops:
            found.stopped += 1
            found.monitored += action.is_monitored
            found.stops.append(action)
    return found


def _timeline(hourly: dict[str, Counter[str]]) -> tuple[int, list[tuple[datetime, Counter[str]]]]:
    """The hours in each bar, and the bars."""
    hours = {datetime.fromisoformat(hour).replace(tzinfo=UTC): counts for hour, counts in hourly.items()}
    if not hours:
        return 1, []
    start, hour = min(hours), timedelta(hours=1)
    width = (max(hours) - start) // hour // _BARS + 1
    bars = [
        (start + hour * width * at, Counter[str]()) for at in range((max(hours) - start) // hour // width + 1)
    ]
    for moment, counts in hours.items():
        bars[(moment - start) // hour // width][1].update(counts)
    return width, bars


def render(records: Iterable[Record], holds: list[Hold], problems: list[str]) -> str:
    found = tally(records)
    providers = [
        (name, len(times), times[len(times) // 2], times[len(times) * 99 // 100], found.failures[name])
        for name, times in ((name, sorted(times)) for name, times in sorted(found.latencies.items()))
    ]
    hours, bars = _timeline(found.hourly)
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        finalize=lambda value: printable(value[:2000]) if type(value) is str else value,
    )
    template = environment.from_string(Path(__file__).with_name("report.html.j2").read_text("utf-8"))
    return template.render(
        tally=found,
        providers=providers,
        hours=hours,
        bars=bars,
        holds=holds,
        problems=problems,
    )
