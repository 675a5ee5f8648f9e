"""The HTTP backends, against a loopback server that answers as each maker's API does."""

import time
from email.utils import formatdate

import pytest

from openguardrails import Guard, OGRError
from openguardrails_detectors.llm_backends import AnthropicBackend, OpenAIBackend
from support.model_server import Raw, model_server
from support.receiver import receiver

BOTH = pytest.mark.parametrize("backend", [OpenAIBackend, AnthropicBackend])


def error(status, kind="some_error", message="Slow down", wait=None):
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return Raw(status, body, {} if wait is None else {"Retry-After": wait})


def choice(finish_reason, **message):
    return Raw(200, {"choices": [{"finish_reason": finish_reason, "message": message}]})


def stopped(stop_reason):
    return Raw(200, {"stop_reason": stop_reason, "content": [{"type": "text", "text": '{"answer": "yes"}'}]})


@BOTH
def test_a_busy_service_is_tried_again(backend):
    with model_server(m=[error(429), error(529, wait="soon"), "fine"]) as server:
        assert backend("m", server.url).complete("s", "u") == "fine"
    assert len(server.requests) == 3


def test_retry_after_is_waited_out():
    with model_server(m=[error(429, wait="1"), "fine"]) as server:
        model, start = OpenAIBackend("m", server.url), time.monotonic()
        assert model.complete("s", "u") == "fine"
        assert time.monotonic() - start >= 1


@pytest.mark.parametrize("wait", ["3600", formatdate(2**32, usegmt=True)])
def test_a_wait_past_the_deadline_is_not_begun(wait):
    message = r"busy past the deadline: HTTP 529.*overloaded_error: Slow down"
    busy = error(529, "overloaded_error", wait=wait)
    with model_server(m=busy) as server, pytest.raises(OGRError, match=message):
        AnthropicBackend("m", server.url).complete("s", "u")
    assert len(server.requests) == 1


def test_the_deadline_is_the_policys():
    with model_server(m=error(429, wait="10")) as server:
        judge = {"use": "ogr.llm_judge", "backend": "openai", "model": "m", "base_url": server.url}
        guard = Guard({"detectors": {"judge": judge}, "composition": {"default": {"timeout_ms": 5000}}})
        verdict = guard.session("s").tool_call("terminal", {"command": "ls"})
    assert "busy past the deadline" in verdict.failures["judge"]


@pytest.mark.parametrize(
    ("backend", "reply", "message"),
    [
        (OpenAIBackend, choice("stop", content=None, refusal="I can't."), "refused to answer: .I can't"),
        (OpenAIBackend, choice("content_filter", content=None), "content filter"),
        (OpenAIBackend, choice("length", content='{"answer": "yes"}'), "cut off"),
        (OpenAIBackend, error(429, "insufficient_quota", "Check your plan"), "429.*Check your plan"),
        (OpenAIBackend, Raw(200, {"error": "no model is loaded"}), "no model is loaded"),
        (OpenAIBackend, Raw(200, {"choices": []}), "no completion"),
        (OpenAIBackend, Raw(502, "<h1>Bad gateway</h1>"), "502.*Bad gateway"),
        (AnthropicBackend, stopped("refusal"), "refused to answer"),
        (AnthropicBackend, stopped("max_tokens"), "cut off"),
        (AnthropicBackend, stopped("model_context_window_exceeded"), "cut off"),
        (AnthropicBackend, error(404, "not_found_error", "model: m"), "404.*not_found_error: model: m"),
    ],
)
def test_what_went_wrong_is_reported_and_not_tried_again(backend, reply, message):
    with model_server(m=reply) as server, pytest.raises(OGRError, match=message):
        backend("m", server.url).complete("s", "u")
    assert len(server.requests) == 1


@BOTH
def test_an_error_never_repeats_the_key(backend, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "dummy-key")
    with model_server(m=error(401, message="Who is dummy-key?")) as server, pytest.raises(OGRError) as raised:
        backend("m", server.url, "JUDGE_KEY").complete("s", "u")
    assert "Who is" in str(raised.value) and "dummy-key" not in str(raised.value)


@BOTH
def test_a_local_model_is_not_reached_through_a_proxy(backend, monkeypatch):
    with model_server(m="fine") as server, receiver() as proxy:
        monkeypatch.setenv("http_proxy", f"http://{proxy.host}")
        monkeypatch.setenv("no_proxy", "")
        assert backend("m", server.url).complete("s", "u") == "fine"
    assert proxy.posts == []


@BOTH
def test_a_key_that_no_header_can_hold_is_not_quoted(backend, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "dummy-one\ndummy-two")
    with model_server(m="fine") as server, pytest.raises(OGRError, match=r"^JUDGE_KEY is not set to a key$"):
        backend("m", server.url, "JUDGE_KEY").complete("s", "u")


@pytest.mark.parametrize("key", ["dummy-key-1", "ghp_" + "a1B2" * 9])
@pytest.mark.parametrize(
    ("settings", "setting"),
    [
        ({"use": "ogr.llm_judge", "backend": "openai", "model": "m"}, "api_key_env"),
        ({"use": "ogr.llm_judge", "backend": "anthropic", "model": "m"}, "api_key_env"),
        ({"use": "ogr.http", "url": "http://127.0.0.1:1"}, "api_key_env"),
        ({"use": "ogr.opa"}, "token_env"),
    ],
)
def test_a_key_in_place_of_its_variable_is_refused_and_not_quoted(settings, setting, key):
    with pytest.raises(OGRError, match=f'"{setting}" is the name of') as refused:
        Guard({"detectors": {"judge": settings | {setting: key}}})
    assert key not in str(refused.value)
