"""Apply a verdict's modifications to a payload."""

from collections.abc import Iterable, Mapping
from typing import Any

from openguardrails.contract.errors import OGRError
from openguardrails.contract.verdicts import Span, Verdict


def splice(text: str, spans: Iterable[Span]) -> str:
    """Replace each span. Spans that overlap become one, with the first one's replacement."""
    pieces: list[str] = []
    done = 0
    ranges = ((span.start, len(text) if span.end is None else span.end, span.replacement) for span in spans)
    for start, end, replacement in sorted(ranges, key=lambda item: (item[0], -item[1])):
        if not start <= end <= len(text):
            raise OGRError(f"the span {start}-{end} lies outside its text")
        if start >= done:
            pieces += text[done:start], replacement
        done = max(done, end)
    return "".join(pieces) + text[done:]


def apply(verdict: Verdict, payload: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the payload as a `redact` or `modify` verdict wants it.

    Raises OGRError if that can't be done. The caller must then withhold the payload.
    """
    changes = verdict.modifications
    if changes is None or not (changes.spans or changes.payload):
        raise OGRError(f"a '{verdict.decision}' verdict did not say what to change")
    pending: dict[str, list[Span]] = {}
    for span in changes.spans:
        pending.setdefault(span.path.removeprefix("payload."), []).append(span)
    applied = set()

    def edit(value: Any, path: str) -> Any:
        if isinstance(value, Mapping):
            return {key: edit(item, f"{path}.{key}") for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [edit(item, f"{path}.{index}") for index, item in enumerate(value)]
        if isinstance(value, str) and path in pending:
            applied.add(path)
            return splice(value, pending[path])
        return value

    edited = {key: edit(value, key) for key, value in payload.items()}
    if missed := pending.keys() - applied:
        raise OGRError(f"there is no text to change at {min(missed)}")
    for key, value in (changes.payload or {}).items():
        if edited.get(key) == payload.get(key):
            edited[key] = value
        elif value != payload[key]:  # the rewrite could bring back what a span removed
            raise OGRError(f"one detector rewrites '{key}' while another redacts it")
    return edited
