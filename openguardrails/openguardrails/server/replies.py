"""Turn verdicts into an OGR v1.0 reply, which can only allow, allow with spans, or block."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from openguardrails import edits
from openguardrails.agent import wording
from openguardrails.agent.approvals import Request
from openguardrails.agent.deployment import refusal
from openguardrails.agent.payloads import Part
from openguardrails.contract.errors import OGRError
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.frozen import strings
from openguardrails.contract.verdicts import Verdict
from openguardrails.contract.wire import new_id
from openguardrails.engine.composition import PROVIDER

_FAULTS = frozenset({"guard-fault", "over-limit"})
_KEYS = {"user": "text", "model": "text", "call": "arguments"}  # where an event holds a part's value
_SEVERITIES = {"block": "high", "require_approval": "medium"}

Edit = tuple[str, int, int, str]  # a path below the part's, a start, an end and the replacement


class PartReply(NamedTuple):
    """The reply about one part. It doesn't depend on where the part lies, so it can be stored."""

    blocks: bool = False
    findings: Sequence[dict[str, Any]] = ()
    spans: Sequence[Edit] = ()
    unjudged: bool = False
    event_id: str = ""


def to_request(request: Request, parts: Sequence[Part]) -> PartReply:
    """The reply about something that has been settled."""
    verdict, message = request.verdict, request.refusal or cannot_edit(request, parts)
    spans = _edits(verdict, joined(parts)) if not message and _must_edit(verdict) else ()
    return _about(verdict, message)._replace(spans=spans)


def cannot_edit(request: Request, parts: Sequence[Part]) -> str:
    """The refusal of something that may only pass with an edit, if spans can't say that edit."""
    try:
        if _must_edit(request.verdict):
            _edits(request.verdict, joined(parts))
    except OGRError as error:
        return f"{wording.not_editable(error)} {request.verdict.explain()}"
    return ""


def unjudged(verdict: Verdict) -> dict[str, Any]:
    """The reply when a whole step couldn't be judged."""
    about = _about(verdict, wording.blocked(verdict) if verdict.stops else "")
    return reply([("payload", about._replace(unjudged=True))])


def _must_edit(verdict: Verdict) -> bool:
    return verdict.decision in ("redact", "modify") or verdict.modifications is not None


def _about(verdict: Verdict, message: str) -> PartReply:
    is_unjudged = bool(verdict.failures) or not _FAULTS.isdisjoint(verdict.rules)
    findings = _findings(verdict)
    if message:
        findings = findings or [{"category": "x.ogr.unjudged" if is_unjudged else "x.ogr.policy"}]
        findings[0]["subject"] = message
    return PartReply(bool(message), findings, (), is_unjudged, verdict.event_id)


def joined(parts: Sequence[Part]) -> Part:
    """Several texts as one, a line apart."""
    return parts[0]._replace(value="\n".join(part.value for part in parts)) if parts[1:] else parts[0]


def located(found: PartReply, parts: Sequence[Part]) -> list[tuple[str, PartReply]]:
    """A reply about the joined parts, at the paths where it applies."""
    first = parts[0]
    if found.blocks and first.role == "call" and first.is_verbatim and isinstance(first.value, dict):
        return [(f"{first.path}.command" if "command" in first.value else first.path, found)]
    if len(parts) == 1:
        return [(first.path, found)]
    located_replies, offset = [], 0
    for part in parts:
        size = len(part.value)
        spans = [
            ("", max(start - offset, 0), min(end - offset, size), replacement if start >= offset else "")
            for _, start, end, replacement in found.spans
            if start <= offset + size and end >= offset
        ]
        is_cited = bool(spans) if found.spans else part is parts[-1]
        located_replies.append(
            (part.path, found._replace(spans=spans, findings=found.findings if is_cited else ()))
        )
        offset += size + 1
    return located_replies


def reply(located_replies: Sequence[tuple[str, PartReply]]) -> dict[str, Any]:
    """One verdict for the replies at these paths. Its id is that of the deciding record in the trail."""
    ranked = sorted(located_replies, key=lambda pair: not pair[1].blocks)
    first = ranked[0][1] if ranked else PartReply()
    verdict: dict[str, Any] = {
        "event_id": first.event_id or new_id(),
        "provider": PROVIDER,
        "decision": "block" if first.blocks else "allow",
    }
    spans = []
    for path, found in ranked:
        for finding in found.findings:
            verdict.setdefault("findings", []).append(finding | {"path": path})
        for below, start, end, replacement in found.spans:
            spans.append({"path": path + below, "start": start, "end": end, "replacement": replacement})
        if found.unjudged:
            verdict.setdefault("unjudged", []).append(path)
    if spans and not first.blocks:
        verdict["modifications"] = {"spans": spans}
    return verdict


def bare_block(error: Exception, event_id: str = "") -> dict[str, Any]:
    """The reply when there is no guard to refuse a step."""
    event = GuardEvent("model_output", "gateway", event_id=event_id or new_id())
    return unjudged(refusal(event, error))


def _findings(verdict: Verdict) -> list[dict[str, Any]]:
    severity = _SEVERITIES.get(verdict.decision, "low")
    return [{"category": c.id, "severity": severity, "score": c.score} for c in verdict.categories]


def _edits(verdict: Verdict, part: Part) -> list[Edit]:
    """The verdict's changes as spans that don't overlap. Raises OGRError if spans can't say them."""
    if not part.is_verbatim or verdict.modifications is None:
        raise OGRError("its text can't be addressed in a way that the client would apply")
    key = _KEYS.get(part.role, "result")
    root, changes = f"payload.{key}", verdict.modifications
    edited = edits.apply(verdict, {key: part.value})
    if changes.payload:
        if list(edited) != [key] or not (isinstance(part.value, str) and isinstance(edited[key], str)):
            raise OGRError("only a text can be rewritten")
        return [("", 0, len(part.value), edited[key])]
    texts = dict(strings(part.value, root))
    wanted = []
    for span in changes.spans:
        path = f"payload.{span.path.removeprefix('payload.')}"
        end = len(texts[path]) if span.end is None else span.end
        wanted.append((path.removeprefix(root), span.start, end, span.replacement))
    merged: list[Edit] = []
    for edit in sorted(wanted, key=lambda edit: (edit[0], edit[1], -edit[2])):
        if merged and (last := merged[-1])[0] == edit[0] and edit[1] < last[2]:
            merged[-1] = last[0], last[1], max(last[2], edit[2]), last[3]
        else:
            merged.append(edit)
    for below in {edit[0] for edit in merged}:
        _follow(part.value, below)
    return merged


def _follow(value: Any, path: str) -> None:
    """Walk a path as a client will. A key with a dot in it would lead the client astray."""
    try:
        for step in path.split(".")[1:]:
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        raise OGRError("a dotted path can't address it") from None
