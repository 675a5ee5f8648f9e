"""The `/ogr` command. Hermes hands it only what an authorised person typed, never the agent's text."""

import re
from contextvars import ContextVar
from typing import Any

from openguardrails import Guard, OGRError
from openguardrails.agent import people
from openguardrails.agent.undo.records import Copy
from openguardrails.agent.undo.restoring import restore
from openguardrails.contract import limits
from openguardrails.oversight import allowing, releasing
from openguardrails.oversight.digest import daily_digest
from openguardrails_instrumentation_hermes import host, scheduled_jobs
from openguardrails_instrumentation_hermes.bridge import Bridge
from openguardrails_sandbox.allowlist import add_hosts

_USES = "status", "held", "show ID", "release ID", "drop ID", "allow ID", "allow HOST", "undo [ID]", "digest"
DESCRIPTION = f"OpenGuardrails: {', '.join(_USES)}"
_ID = re.compile(r"(?!localhost$)[^.:]+", re.IGNORECASE)  # srt takes no other host without a dot
_LISTED_COPIES = 20  # a chat message is short
_sender: ContextVar[str] = ContextVar("who wrote the chat message that is being handled", default="")


def note_sender(event: Any = None, **_: Any) -> None:
    """A gateway shows each message to this hook, and then gives a command only its text."""
    try:
        _sender.set(host.chat_user(event.source.platform.value, event.source.user_id, event.source.user_name))
    except AttributeError:
        _sender.set("an unknown member of a chat")


def run(bridge: Bridge, text: str) -> str:
    with people.acting(_sender.get()):
        return _run(bridge, text)


def _run(bridge: Bridge, text: str) -> str:
    verb, *ids = text.split() or ["status"]
    try:
        guard = bridge.guard
        match verb.lower(), ids:
            case "status", []:
                policy, waiting = guard.policy, len(guard.holds.waiting())
                problem = f" Tool calls are blocked: {bridge.fault}" if bridge.fault else ""
                return f"OpenGuardrails is on, in {policy.mode} mode, under {policy.origin}. {waiting} held.{problem}"
            case "held", []:
                return "\n".join(releasing.held_lines(guard.holds)) or "Nothing is held."
            case "show" | "release" | "drop" | "allow" | "undo", _ if host.is_open_gateway():
                return f"This gateway lets anyone in, so use `ogr {verb.lower()}` in a terminal."
            case "show", [name]:
                return guard.holds.show(name).in_full()
            case "release", [_, *_]:
                return "\n".join(
                    releasing.release(guard.holds, ids, limits.GRANT_SECONDS, scheduled_jobs.how_to_rerun)
                )
            case "drop", [_, *_]:
                return "\n".join(releasing.drop(guard.holds, ids))
            case "allow", [name] | [name, "yes"] if _ID.fullmatch(name):
                return "\n".join(_allow(guard, name, is_confirmed=len(ids) == 2))
            case "allow", [_, *_]:
                return "\n".join(add_hosts(ids, guard.source))
            case "undo", []:
                return _latest_copies(guard.copies.listed())
            case "undo", [copy_id]:
                return "\n".join(restore(guard.copies, copy_id).lines())
            case "digest", []:
                return daily_digest(guard, scheduled_jobs.outcomes).text()
    except OGRError as error:
        return str(error)
    return f"Usage: /ogr [{' | '.join(_USES)}]"


def _allow(guard: Guard, name: str, *, is_confirmed: bool) -> list[str]:
    """A chat has no prompt, so the person sees the entry first and then repeats the command."""
    proposal = allowing.propose(guard, name)
    if proposal.entries and not is_confirmed:
        return [*proposal.lines(), f"To add it, send: /ogr allow {name} yes"]
    return [*proposal.lines(), *allowing.accept(guard, proposal, scheduled_jobs.how_to_rerun)]


def _latest_copies(copies: list[Copy]) -> str:
    lines = [copy.line() for copy in copies[-_LISTED_COPIES:]] or ["No copies are kept."]
    if earlier := len(copies[:-_LISTED_COPIES]):
        lines.insert(0, f"`ogr undo` in a terminal lists {earlier:,} earlier ones too.")
    return "\n".join(lines)
