"""Against a real OPA server."""

import socket

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import Guard, PolicyError, load_policy
from openguardrails._util import addresses
from openguardrails_sandbox.opa import Opa

NAMES = st.lists(st.sampled_from(["a", "b", "ab", "test"]), min_size=1, max_size=3).map(".".join)
ENTRIES = st.tuples(st.sampled_from(["", "*."]), NAMES, st.sampled_from(["", ":80", ":443"])).map("".join)
TEAM_RULES = """package team

default verdict := true

verdict := {"decision": "require_approval", "rule": "no-friday", "reason": "deploys need a second look"} if {
	some effect in input.effects
	effect.kind == "exec"
	effect.target == "deploy"
}

findings contains {"decision": "block", "category": "x.team.naming"} if input.payload.name == "legacy"

no := false

misspelt := {"decision": "deny"}

number := 1
"""


@given(entries=st.lists(ENTRIES, max_size=4), data=st.data())
def test_opa_and_our_own_matching_agree(opa_url, entries, data):
    opa = Opa(opa_url)
    opa.publish(load_policy({"sandbox": {"egress_allowlist": entries}}))
    listed = [addresses.parse_entry(entry)[0].removeprefix("*.") for entry in entries]
    near = st.tuples(
        st.sampled_from(["", "", "a.", "x.y.", "a", ".", "*."]),
        st.sampled_from(listed or ["a"]) | NAMES,
        st.sampled_from(["", "", "", ".", ".b", '"\n']),
    ).map("".join)
    for host in data.draw(st.lists(near | near.map(str.upper), min_size=4, max_size=4)):
        port = data.draw(st.sampled_from([80, 443, None]))
        assert opa.query("ogr.egress.allow", {"host": host, "port": port}) is addresses.allowed(
            host, port, entries
        )


def test_publishing_replaces_the_hosts_and_denies_by_default(ogr, opa_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    opa, question = Opa(opa_url), {"host": "api.internal.corp", "port": 443}
    assert ogr("sandbox", "publish", opa_url, "--policy", "fleet").exit_code == 0
    assert opa.query("data.ogr.egress.allow", question) is True
    assert [opa.query("ogr.egress.allow", odd) for odd in ({}, {"host": 1}, {"host": None})] == [False] * 3
    ogr("sandbox", "publish", opa_url, "--policy", "read-only")
    assert opa.query("ogr.egress.allow", question) is False


@pytest.fixture
def judged_by(opa_url):
    httpx.put(f"{opa_url}/v1/policies/team", content=TEAM_RULES, trust_env=False).raise_for_status()
    return lambda rule, url=opa_url: Guard({"detectors": {"ogr.opa": {"url": url, "rule": rule}}}).session(
        "s"
    )


def test_a_teams_rego_judges_effects(judged_by):
    session = judged_by("team.verdict")
    assert session.tool_call("terminal", {"command": "echo deploy"}).decision == "allow"
    verdict = session.tool_call("terminal", {"command": "ls && env A=1 deploy"})
    assert (verdict.decision, verdict.rules) == ("require_approval", ["no-friday"])
    assert judged_by("team.no").tool_call("todo", {}).decision == "block"


def test_a_set_of_rulings_may_be_empty(judged_by):
    session = judged_by("team.findings")
    assert session.tool_call("modern", {}).decision == "allow"
    assert [category.id for category in session.tool_call("legacy", {}).categories] == ["x.team.naming"]


@pytest.mark.parametrize("rule", ["team.undefined", "team.misspelt", "team.number", "team"])
def test_no_clear_answer_is_a_failure(judged_by, rule):
    verdict = judged_by(rule).tool_call("terminal", {"command": "ls"})
    assert verdict.stops and rule in verdict.failures["ogr.opa"]


def test_an_unreachable_opa_is_a_failure(judged_by, ogr):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        verdict = judged_by("team.verdict", url).tool_call("terminal", {"command": "ls"})
        assert verdict.stops and url in verdict.failures["ogr.opa"]
        assert ogr("sandbox", "publish", url).exit_code == 1


@pytest.mark.parametrize(
    "settings", [{"url": "localhost"}, {"url": "http://a.test/v1"}, {"token_env": "UNSET"}]
)
def test_bad_settings_fail_at_load(settings):
    with pytest.raises(PolicyError):
        Guard({"detectors": {"ogr.opa": settings}})
