import copy
import json

import pytest
from pydantic import ValidationError

from openguardrails import Category, GuardEvent, Modifications, OGRError, Provenance, Span, Verdict, edits


def test_an_event_is_written_strictly_and_read_leniently():
    wire = {
        "ogr_version": "0.1",
        "event_id": "e",
        "guard_id": "g",
        "timestamp": "2027-01-01T00:00:00+00:00",
        "observation_point": "sandbox",
        "kind": "exec",
        "subject": {"agent_id": "a"},
        "payload": {"argv": ["ls"], "cwd": None},
        "context_refs": [],
        "provenance": [{"source": "web", "trust": "untrusted", "taint_tags": ["external_content"]}],
    }
    assert GuardEvent.from_wire(wire | {"future": 1, "session_id": None, "context": 1}).to_wire() == wire


def test_a_verdict_is_built_positionally_and_has_no_nulls_on_the_wire():
    verdict = Verdict(
        "e", "g", "acme", "block", categories=[Category("security.prompt_injection", "security", 0.97)]
    )
    assert "null" not in json.dumps(verdict.to_wire())
    assert Verdict.from_wire(verdict.to_wire()) == verdict


@pytest.mark.parametrize(
    "build",
    [
        lambda: Verdict("e", "g", "p", "deny"),
        lambda: Verdict("", "g", "p", "allow"),
        lambda: Category("injection", "security", 0.5),
        lambda: Category("security.x", "security", float("nan")),
        lambda: Provenance("web", "maybe"),
        lambda: GuardEvent("tool"),
        lambda: GuardEvent("exec", payload=[]),
        lambda: GuardEvent("exec", timestamp="yesterday"),
    ],
)
def test_invalid_values_are_refused(build):
    with pytest.raises(ValidationError):
        build()


@pytest.mark.parametrize(
    "change",
    [
        lambda ev: setattr(ev, "kind", "exec"),
        lambda ev: ev.payload.update(name="x"),
        lambda ev: ev.payload["arguments"].pop("urls"),
        lambda ev: ev.payload["arguments"]["urls"].append("x"),
        lambda ev: ev.provenance.clear(),
        lambda ev: ev.provenance[0].taint_tags.append("x"),
    ],
)
def test_an_event_is_read_only_all_the_way_down(change):
    event = GuardEvent(
        "tool_call", payload={"arguments": {"urls": ["a"]}}, provenance=[Provenance("web", "untrusted")]
    )
    with pytest.raises((TypeError, AttributeError)):
        change(event)


def test_an_event_shares_nothing_with_the_live_arguments_and_a_copy_is_free_to_change():
    live = {"urls": ["a"]}
    event = GuardEvent("tool_call", payload={"arguments": live})
    list.append(event.payload["arguments"]["urls"], "b")
    copy.deepcopy(event.payload)["arguments"]["urls"].append("c")
    assert live == {"urls": ["a"]}


def changed(*spans, payload=None):
    return Verdict("e", "g", "p", "redact", modifications=Modifications("redact", list(spans), payload))


def test_overlapping_spans_merge_and_count_code_points():
    verdict = changed(
        Span("payload.a.0", 1, 4, "X"), Span("payload.a.0", 3, 6, "Y"), Span("payload.a.0", 7, 8, "Z")
    )
    assert edits.apply(verdict, {"a": ["😀123456789"]}) == {"a": ["😀X6Z89"]}


@pytest.mark.parametrize(
    "verdict",
    [
        changed(),
        changed(Span("payload.b")),
        changed(Span("payload.a", 0, 99)),
        changed(Span("payload.a", 0, 1), payload={"a": "secret!"}),
    ],
)
def test_an_edit_that_cannot_be_applied_raises(verdict):
    with pytest.raises(OGRError):
        edits.apply(verdict, {"a": "secret"})
