"""What the events of one action share: their provenance, and the strictest verdict so far."""

import json
from dataclasses import replace

from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.provenance import Provenance, Trust
from openguardrails.contract.verdicts import Verdict
from openguardrails.engine.composition import tighten
from openguardrails.state import Store

_MERGED_PROVENANCE = 64
_KEPT_FINDINGS = 100
_SAW_UNTRUSTED = "provenance-was-untrusted"


def correlate(store: Store, verdict: Verdict) -> Verdict:
    """Tighten a verdict by what was decided about its action before, and remember the result."""
    key, tightened = f"action:{verdict.guard_id}", verdict

    def merge(stored: bytes | None) -> bytes:
        nonlocal tightened
        tightened = tighten(Verdict.from_wire(json.loads(stored)), verdict) if stored else verdict
        kept = replace(tightened, modifications=None, findings=tightened.findings[:_KEPT_FINDINGS])
        return json.dumps(kept.to_wire(), default=str).encode()

    if verdict.decision != "allow":
        store.update(key, merge, limits.CORRELATION_SECONDS)
    elif stored := store.get(key):
        merge(stored)
    return tightened


def inherit(store: Store, event: GuardEvent) -> list[Provenance]:
    """The union of the event's provenance, its action's and that of its `context_refs`."""
    merged = list(event.provenance)
    for ref in event.context_refs:
        stored = store.get(f"provenance:{ref}")
        merged += _decode(stored) if stored else [Provenance("retrieved", _trust_of_unknown(store), ref)]

    def add(stored: bytes | None) -> bytes | None:
        nonlocal merged
        merged = _distinct([*merged, *_decode(stored)])
        return _encode(merged) if merged else None

    store.update(f"action-provenance:{event.guard_id}", add, limits.CORRELATION_SECONDS)
    store.put(f"provenance:{event.event_id}", _encode(merged), limits.CONTENT_SECONDS)
    if any(entry.trust == "untrusted" for entry in merged):
        store.update(_SAW_UNTRUSTED, lambda _: b"1", limits.SESSION_SECONDS)
    return merged


def _trust_of_unknown(store: Store) -> Trust:
    """An event that isn't stored may be an untrusted one that had to make room."""
    return "untrusted" if store.get(_SAW_UNTRUSTED) else "unverified"


def _distinct(entries: list[Provenance]) -> list[Provenance]:
    distinct = list(dict.fromkeys(entries))
    if len(distinct) > _MERGED_PROVENANCE:  # drop the refs, keep every label
        return list(dict.fromkeys(replace(entry, ref=None) for entry in distinct))
    return distinct


def _encode(entries: list[Provenance]) -> bytes:
    return json.dumps([entry.to_wire() for entry in entries]).encode()


def _decode(stored: bytes | None) -> list[Provenance]:
    return [Provenance.from_wire(entry) for entry in json.loads(stored or "[]")]
