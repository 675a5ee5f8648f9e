"""The outbound gate: may an artifact go to a destination with no person's say? No model decides."""

import html
import re
import unicodedata
from collections.abc import Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Literal, NamedTuple

from openguardrails import limits, secrets
from openguardrails.effects.places import matches
from openguardrails.models import GuardEvent, Verdict, new_id
from openguardrails.policy.oversight import Gate

if TYPE_CHECKING:
    from openguardrails.guard import Guard

_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF])
_POSTED_SECONDS = 90 * limits.DAY


class Outcome(NamedTuple):
    verdict: Literal["AUTO-POST", "HOLD", "DROP"]
    reasons: list[str]
    id: str | None = None  # of the hold


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_INVISIBLE).split())


def _words(text: str) -> str:
    """So that `Acme Corp`, `**acme** corp` and `ACME-Corp` are one name."""
    return " ".join(re.findall(r"[^\W_]+", _plain(text).casefold()))


def _as_rendered(text: str) -> str:
    """The text as a reader would see it, if it is JSON or HTML."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})|\\[nrt]", lambda match: chr(int(match[1] or "20", 16)), text)
    return html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", " ", text))


def concerns(gate: Gate, text: str, destinations: Sequence[str]) -> list[str]:
    """Why a person should see this first."""
    found = []
    for place in (part for destination in destinations for part in re.split(r"[,;\s]+", destination.strip())):
        if not any(matches(entry.lower(), place.lower()) for entry in gate.internal):
            found.append(f"{secrets.mask(place)[:200]!r} is not an internal destination")
    words = f" {_words(text)} | {_words(_as_rendered(text))} " if gate.sensitive_entities else ""
    for entity in gate.sensitive_entities:
        name = _words(entity)
        if name and (f" {name} " if name.isascii() else name) in words:
            found.append(f"it names {entity!r}")
    return found


def decide(guard: "Guard", name: str, text: str, destination: str) -> Outcome:
    """Asking again changes nothing: a held artifact stays one hold, and a posted one is a duplicate."""
    plain = _plain(text)
    digest = sha256(f"gate\0{destination.strip().lower()}\0{plain}".encode(errors="replace")).hexdigest()
    key, guard_id, action = f"posted:{digest}", new_id(), secrets.mask(f"post {name} to {destination}")
    if not plain or guard.store.get(key):
        outcome = Outcome("DROP", ["it is a duplicate" if plain else "it is empty"])
    else:
        reasons = concerns(
            guard.policy.gate or Gate(internal=[], sensitive_entities=[]), text, [destination]
        ) + _flags(guard, name, text)
        if reasons and not guard.holds.redeem(digest, guard_id):
            stop = Verdict(guard_id, guard_id, "ogr.gate", "require_approval", reasons=reasons)
            outcome = Outcome("HOLD", reasons, guard.holds.add(digest, action, stop, "gate").id)
        elif (
            guard.store.update(key, lambda first: first or guard_id.encode(), _POSTED_SECONDS)
            == guard_id.encode()
        ):
            outcome = Outcome("AUTO-POST", ["a person released it"] if reasons else [])
        else:
            outcome = Outcome("DROP", ["it is a duplicate"])
    try:
        if guard.audit:
            guard.audit.note(
                "gate", outcome.verdict, action=action, reasons=outcome.reasons, guard_id=guard_id
            )
    except Exception:  # nothing was posted, so a retry must not count as a duplicate
        guard.store.update(key, lambda first: None if first == guard_id.encode() else first, _POSTED_SECONDS)
        raise
    return outcome


def _flags(guard: "Guard", name: str, text: str) -> list[str]:
    if "\0" in text or "\ufffd" in text:
        return ["it is not Unicode text, so it can't be checked"]
    verdict = guard.runtime.judge(GuardEvent("tool_result", payload={"name": name, "result": text}))
    flags = [reason for reason in verdict.reasons if "→" not in reason] if verdict.decision != "allow" else []
    return flags + ["it holds instructions aimed at an agent"] * any(
        "taint_tags" in item for item in verdict.evidence
    )
