"""What a person is told when they list, release or drop holds."""

from collections.abc import Callable

from openguardrails._util.display import printable
from openguardrails.agent.holds import KEY_PREFIX, Hold, Holds
from openguardrails.oversight import gate
from openguardrails.state import open_store, tenants_with

HowToRerun = Callable[[str], str | None]
"""The command that runs a scheduled job again, given one of its sessions. None if the session is no job's."""


def held_lines(holds: Holds) -> list[str]:
    """Those that wait come first."""
    return [hold.line() for hold in sorted(holds.listed(), key=lambda hold: hold.is_granted)]


def tenants_lines() -> list[str]:
    counts = {name: len(Holds(open_store(name), lambda: None).waiting()) for name in tenants_with(KEY_PREFIX)}
    return [
        f"{count} held for a tenant: `ogr held --tenant {name}`" for name, count in counts.items() if count
    ]


def next_step(hold: Hold, how_to_rerun: HowToRerun) -> str:
    """The guard runs nothing itself."""
    if hold.session_id == gate.SESSION:
        return "To post it, run the same `ogr gate` command again."
    if command := how_to_rerun(hold.session_id):
        return printable(f"To run its job again now: {command}")
    return "Nothing has run yet. Tell the agent to try again, or run its job again."


def release(holds: Holds, ids: list[str], seconds: float, how_to_rerun: HowToRerun) -> list[str]:
    released = [holds.release(hold_id, seconds) for hold_id in _checked(holds, ids)]
    steps = dict.fromkeys(next_step(hold, how_to_rerun) for hold in released)
    return [*(hold.released_line() for hold in released), *steps]


def drop(holds: Holds, ids: list[str]) -> list[str]:
    return [f"Dropped {holds.drop(hold_id).line()}" for hold_id in _checked(holds, ids)]


def _checked(holds: Holds, ids: list[str]) -> list[str]:
    """Each id once. One that is wrong raises, before any hold is touched."""
    return list(dict.fromkeys(holds.require(hold_id).id for hold_id in ids))
