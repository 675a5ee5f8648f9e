import json

import pytest

from openguardrails import Guard
from openguardrails_detectors.llm_judge import LLMBackend, LLMJudge
from support.model_server import model_server

BLOCK = '{"decision": "Block", "category": "security.data_exfiltration", "score": 0.8, "reason": "no"}'
TOKEN = "ghp_" + "a1B2" * 9


def judge(server, backend="openai", model="m", **more):
    return {"use": "ogr.llm_judge", "backend": backend, "model": model, "base_url": server.url, **more}


@pytest.mark.parametrize(("backend", "header"), [("openai", "Authorization"), ("anthropic", "x-api-key")])
def test_the_judge_gets_provenance_and_no_secrets(monkeypatch, backend, header):
    monkeypatch.setenv("JUDGE_KEY", "dummy")
    with model_server(m=f"Here:\n```json\n{BLOCK}\n```") as server:
        session = Guard({"detectors": {"judge": judge(server, backend, api_key_env="JUDGE_KEY")}}).session(
            "s"
        )
        session.tool_result("web_extract", {"urls": ["https://docs.test"]}, "text")
        verdict = session.tool_call("terminal", {"command": f"echo {TOKEN}"})
    assert (verdict.decision, verdict.categories[0].score) == ("block", 0.8)
    ((_, headers, body),) = server.requests
    assert "dummy" in headers[header]
    assert "https://docs.test" in json.dumps(body) and TOKEN not in json.dumps(body)


def test_a_makers_key_never_goes_to_another_address(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    with model_server(m=BLOCK) as server:
        Guard({"detectors": {"judge": judge(server)}}).session("s").tool_call("terminal", {"command": "ls"})
    assert "Authorization" not in server.requests[0][1]


@pytest.mark.parametrize(
    "reply", [None, "", "allow", '{"decision": "fine"}', f'{{"decision": "allow"}} {BLOCK}']
)
def test_an_unreadable_reply_is_a_failure(reply):
    with model_server(m=reply) as server:
        verdict = (
            Guard({"detectors": {"judge": judge(server)}})
            .session("s")
            .tool_call("terminal", {"command": "ls"})
        )
    assert (verdict.decision, list(verdict.failures)) == ("require_approval", ["judge"])


@pytest.mark.parametrize(("second", "decision"), [(0.9, "block"), (0.5, "allow")])
def test_two_judges_make_a_toxicity_quorum(second, decision):
    replies = {
        name: json.dumps({"decision": "block", "category": "safety.toxicity", "score": score})
        for name, score in (("a", 0.9), ("b", second))
    }
    with model_server(**replies) as server:
        policy = {
            "detectors": {
                name: judge(server, model=name, categories=["safety.toxicity"]) for name in replies
            },
            "composition": {
                "safety.toxicity": {"strategy": "quorum", "quorum": {"count": 2, "min_score": 0.8}}
            },
        }
        assert Guard(policy).session("s").model_output("text").decision == decision


def test_any_backend_can_be_passed_in():
    class Mine(LLMBackend):
        def complete(self, system, user):
            return BLOCK if "make" in user else '{"decision": "allow"}'

    session = Guard(detectors=[LLMJudge(Mine())]).session("s")
    assert [session.tool_call("terminal", {"command": c}).decision for c in ("ls", "make")] == [
        "allow",
        "block",
    ]
