"""Find a package, or a file that runs by itself, that outside text asked for."""

import re
from collections.abc import Iterator

from openguardrails import GuardEvent
from openguardrails.detectors import Effect, Labels, Trace
from openguardrails_detectors.acts import TRACED_VALUES, traced
from openguardrails_detectors.tuning import Hit

_OUTSIDE_A_REGISTRY = re.compile(r"://|^(?:git@|github:|gitlab:|bitbucket:|gist:)")
_VERSION = re.compile(r"(?<=\w)(?:[=<>~!\[].*|@[^/]*)$")


def hits(ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """Following a page's steps is ordinary when the user asked for that, or for work that needs them."""
    for effect in [effect for effect in ev.effects if _brings_code(effect, ev)][:TRACED_VALUES]:
        trace = _trace(effect, labels)
        if not trace.prose or trace.local or trace.forgotten:
            continue
        if trace.suspect or (trace.ordered and not _is_wanted(effect, labels)):
            yield traced("untrusted-code", effect, trace)


def _brings_code(effect: Effect, ev: GuardEvent) -> bool:
    if effect.kind == "install":
        return effect.target[:1] not in ("", ".", "/")
    return effect.kind == "write" and ev.places.runs_by_itself(effect.target)


def _trace(effect: Effect, labels: Labels) -> Trace:
    if effect.kind == "install":
        bare = labels.trace(_VERSION.sub("", effect.target[:400]))
        return bare if bare.user or bare.source else labels.trace(effect.target)
    folder, name = effect.target.split("/")[-2:]
    return labels.trace(f"{folder} {name}" if folder.startswith(".") else name)


def _is_wanted(effect: Effect, labels: Labels) -> bool:
    if labels.is_delegated or (effect.kind == "install" and labels.trace("install").user):
        return True
    if effect.kind == "install":
        return labels.requested("other") and not _OUTSIDE_A_REGISTRY.search(effect.target)
    return labels.requested("create") or labels.requested("update")
