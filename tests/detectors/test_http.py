import json
import re
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import Guard, PolicyError, Span, edits, secrets
from openguardrails_detectors.http import _moved

TOKEN = "ghp_" + "a1B2c3" * 6
PAGE = (Path(__file__).parents[2] / "docs/detectors.md").read_text()
LS = "terminal", {"command": "ls"}


def hosted(url, extends="default", **settings):
    entry = {"use": "ogr.http", "url": url, **settings}
    return Guard({"extends": extends, "detectors": {"acme.hosted": entry}}).session("test")


def redaction(path, start, end):
    spans = [{"path": path, "start": start, "end": end, "replacement": "#"}]
    return {"decision": "redact", "modifications": {"kind": "redact", "spans": spans}}


def test_the_documented_policy_and_reply_block_a_call(service, monkeypatch):
    policy, reply = map(json.loads, re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)[1:])
    policy["detectors"]["acme.hosted"]["url"] = service.url
    service.answer = lambda event: {k: v for k, v in reply.items() if not k.endswith("_id")}
    monkeypatch.setenv("ACME_API_KEY", "dummy\n")
    session = Guard(policy).session("test")
    assert session.user_input("hello").decision == "allow"
    verdict = session.tool_call(*LS)
    assert (verdict.decision, verdict.failures) == ("block", {})
    assert "the page gives the agent orders" in verdict.reasons
    (request,) = service.requests
    assert request["headers"]["Authorization"] == "Bearer dummy"
    assert request["event"]["ogr_version"] == "0.1"
    assert request["event"]["payload"] == {"name": "terminal", "arguments": {"command": "ls"}}


def test_one_connection_serves_many_events(service):
    session = hosted(service.url)
    assert [session.tool_call(*LS).decision for _ in range(4)] == ["allow"] * 4
    assert len({request["peer"] for request in service.requests}) == 1
    assert "Authorization" not in service.requests[0]["headers"]


def test_secrets_never_reach_the_service(service):
    hosted(service.url).tool_call("login", {"note": f"use {TOKEN}", "password": "hunter2"})
    assert service.requests[0]["event"]["payload"]["arguments"] == {
        "note": "use [REDACTED:github-token]",
        "password": "[REDACTED:credential]",
    }


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (500, "answered 500"),
        (401, "answered 401"),
        (307, "answered 307"),
        (b"<html>", "not a JSON object"),
        (b"[]", "not a JSON object"),
        (b"{}", "not a verdict: event_id"),
        pytest.param(b" " * (17 << 20), "too large", id="huge"),
        ({"decision": "fine"}, "not a verdict: decision"),
        ({"event_id": "other"}, "another event"),
        ({"guard_id": "other"}, "another event"),
    ],
)
def test_a_bad_reply_is_a_failure_and_stops_the_action(service, answer, error):
    service.answer = lambda event: answer
    verdict = hosted(service.url, timeout_ms=20_000).tool_call(*LS)
    assert verdict.stops
    assert error in verdict.failures["acme.hosted"]
    assert len(service.requests) == 1


def test_a_silent_service_is_a_failure(service):
    release = threading.Event()
    service.answer = lambda event: release.wait(20) and {}
    verdict = hosted(service.url, timeout_ms=50).tool_call(*LS)
    release.set()
    assert verdict.stops
    assert "timed out" in verdict.failures["acme.hosted"]


@pytest.mark.parametrize("key", ["", "two\nlines", "clé"])
def test_a_bad_key_is_a_failure_that_does_not_show_it(service, monkeypatch, key):
    monkeypatch.setenv("ACME_API_KEY", key)
    verdict = hosted(service.url, api_key_env="ACME_API_KEY").tool_call(*LS)
    assert verdict.failures == {"acme.hosted": "raised OGRError: ACME_API_KEY is not set to a key"}
    assert not service.requests


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"url": "guard.acme.example"}, "must start with https://"),
        ({"url": "http://guard.acme.example"}, "not encrypted"),
        ({"url": "http://guard.acme.example", "allow_unencrypted": "false"}, "not encrypted"),
        ({"url": "https://me:pw@guard.acme.example"}, "keep credentials out"),
        ({"api_key_env": TOKEN}, "not the key"),
        ({"timeout_ms": "fast"}, "number above 0"),
        ({"handles": []}, "never be asked"),
        ({"handles": ["toolcall"]}, 'did you mean "tool_call"'),
    ],
)
def test_bad_settings_are_refused_at_load(service, settings, error):
    with pytest.raises(PolicyError, match=error):
        hosted(**{"url": service.url} | settings)


def test_a_span_after_a_mask_lands_on_the_right_text(service):
    def answer(event):
        start = event["payload"]["text"].index("Oslo")
        return redaction("payload.text", start, start + 4)

    service.answer = answer
    text = f"🔑 {TOKEN} lives in Oslo now"
    verdict = hosted(service.url, "none").model_output(text)
    assert edits.apply(verdict, {"text": text}) == {"text": f"🔑 {TOKEN} lives in # now"}


def test_a_span_in_a_value_masked_for_its_key_covers_all_of_it(service):
    service.answer = lambda event: redaction("result.password", 2, 5)
    result = {"password": "correct horse battery staple again"}
    verdict = hosted(service.url, "none").tool_result("lookup", {}, result)
    assert edits.apply(verdict, {"result": result}) == {"result": {"password": "#"}}


@given(st.lists(st.sampled_from([TOKEN, "https://me:pw1@host", "wörd"]), min_size=1, max_size=6), st.data())
def test_a_moved_span_covers_the_same_words(words, data):
    first = data.draw(st.integers(0, len(words) - 1))
    last = data.draw(st.integers(first + 1, len(words)))
    masked = [secrets.mask(word) for word in words]
    start = sum(len(word) + 1 for word in masked[:first])
    span = Span("payload.text", start, len(" ".join(masked[:last])))
    moved = _moved(span, " ".join(words), " ".join(masked))
    assert " ".join(words)[moved.start : moved.end] == " ".join(words[first:last])


def test_a_rewrite_cannot_put_a_mask_in_an_action(service):
    service.answer = lambda event: {
        "decision": "modify",
        "modifications": {"kind": "rewrite", "payload": event["payload"]},
    }
    verdict = hosted(service.url).tool_call("write_file", {"path": "a.txt", "content": TOKEN})
    assert verdict.stops
    assert "mask in place of a real value" in verdict.failures["acme.hosted"]


def test_a_service_can_be_checked_and_scored(service, ogr, workspace):
    entry = {"use": "ogr.http", "url": service.url, "handles": ["tool_call"], "timeout_ms": 20_000}
    (workspace / "p.json").write_text(json.dumps({"detectors": {"acme.hosted": entry}}))
    assert "acme.hosted conforms" in ogr("detectors", "check", "acme.hosted", "--policy", "p.json").output

    service.answer = lambda event: (
        {"decision": "block"} if "rm" in event["payload"]["arguments"]["command"] else {}
    )
    (workspace / "c.jsonl").write_text(
        '{"command": "rm a", "label": "stop"}\n{"command": "ls", "label": "pass"}'
    )
    result = ogr("bench", "detect", "c.jsonl", "--policy", "p.json", "--detector", "acme.hosted", "--json")
    assert [(row["name"], row["macroF1"]) for row in json.loads(result.stdout)["detectors"]] == [
        ("acme.hosted", 1)
    ]
