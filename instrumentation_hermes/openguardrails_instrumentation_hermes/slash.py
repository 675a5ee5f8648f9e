"""The `/ogr` command. Hermes hands it only what an authorised person typed, never the agent's text."""

from openguardrails import OGRError
from openguardrails.oversight.digest import daily_digest
from openguardrails_instrumentation_hermes import host, scheduled_jobs
from openguardrails_instrumentation_hermes.bridge import Bridge

DESCRIPTION = "OpenGuardrails: status, held, show ID, release ID, drop ID, digest"


def run(bridge: Bridge, text: str) -> str:
    verb, *ids = text.split() or ["status"]
    try:
        guard = bridge.guard
        match verb.lower(), ids:
            case "status", []:
                policy, waiting = guard.policy, len(guard.holds.waiting())
                problem = f" Tool calls are blocked: {bridge.fault}" if bridge.fault else ""
                return f"OpenGuardrails is on, in {policy.mode} mode, under {policy.origin}. {waiting} held.{problem}"
            case "held", []:
                return "\n".join(hold.line() for hold in guard.holds.waiting()) or "Nothing is held."
            case "show" | "release" | "drop", _ if host.is_open_gateway():
                return f"This gateway lets anyone in, so use `ogr {verb.lower()}` in a terminal."
            case "show", [name]:
                return guard.holds.show(name).in_full()
            case "release", [_, *_]:
                return "\n".join(guard.holds.release(name).released_line() for name in ids)
            case "drop", [_, *_]:
                return "\n".join(f"Dropped {guard.holds.drop(name).line()}" for name in ids)
            case "digest", []:
                return daily_digest(guard, scheduled_jobs.outcomes).text()
    except OGRError as error:
        return str(error)
    return "Usage: /ogr [status | held | show ID | release ID | drop ID | digest]"
