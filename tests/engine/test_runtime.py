import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from openguardrails import Detector, PolicyError, Provenance, Runtime, Span, Verdict, load_policy
from openguardrails.contract import limits
from openguardrails.contract.verdicts import SEVERITY, Modifications
from openguardrails.engine.composition import Reply, compose
from support.detectors import COMMAND, call, does, raises, says

TOXIC = "safety.toxicity"


def decide(rule, *detectors, key="security.*"):
    return Runtime(detectors=detectors, policy={"composition": {key: rule}}).evaluate(call())


def test_it_runs_exactly_the_detectors_it_is_given():
    assert Runtime(detectors=[], policy={}).evaluate(call("rm -rf /")).decision == "allow"


@pytest.mark.parametrize(
    ("rule", "decisions", "expected"),
    [
        ({}, ["allow", "require_approval", "redact"], "require_approval"),
        ({"providers": ["a"]}, ["allow", "block"], "allow"),
        ({"strategy": "quorum", "quorum": {"count": 2}}, ["block", "allow"], "allow"),
        ({"strategy": "quorum", "quorum": {"count": 2}}, ["block", "require_approval"], "block"),
        ({"strategy": "quorum", "quorum": {"count": 2, "min_score": 0.95}}, ["block", "block"], "allow"),
        ({"strategy": "weighted", "weights": {"a": 3}}, ["allow", "block", "block"], "allow"),
        ({"strategy": "weighted", "weights": {"a": 2}}, ["allow", "block", "block"], "block"),
        ({"strategy": "first-available", "providers": ["b", "a"]}, ["block", "allow"], "allow"),
        ({"strategy": "first-available"}, ["block", "allow"], "block"),
    ],
)
def test_strategies(rule, decisions, expected):
    assert decide(rule, *map(says, "abc", decisions)).decision == expected


def test_an_unmet_quorum_in_one_category_does_not_loosen_another():
    quorum = {"strategy": "quorum", "quorum": {"count": 2, "min_score": 0.8}}
    verdict = decide(quorum, says("a", "block", TOXIC), says("b", "block"), key=TOXIC)
    assert (verdict.decision, [category.id for category in verdict.categories]) == ("block", [COMMAND])


def test_harm_to_minors_always_blocks():
    quorum = {"strategy": "quorum", "quorum": {"count": 2}}
    assert (
        decide(quorum, says("a", "redact", "safety.sexual.minors", 0.1), key="safety.*").decision == "block"
    )


def test_a_stop_with_no_category_counts():
    assert decide({}, says("a", "block", None)).decision == "block"


def test_spans_of_several_detectors_merge():
    spans = [Span("payload.name", 0, 1), Span("payload.name", 3, 4)]
    detectors = [
        says(name, "redact", modifications=Modifications("redact", [s]))
        for name, s in zip("ab", spans, strict=True)
    ]
    assert decide({}, *detectors).modifications.spans == spans


@pytest.fixture
def hangs():
    released = threading.Event()
    yield does("bad", lambda ev: released.wait())
    released.set()


def spoils(ev):
    verdict = Verdict(ev.event_id, ev.guard_id, "bad", "block")
    verdict.categories.append("not a category")
    return verdict


@pytest.mark.parametrize(
    "evaluate",
    [
        lambda ev: 1 / 0,
        lambda ev: sys.exit(),
        lambda ev: None,
        lambda ev: {"decision": "allow"},
        lambda ev: Verdict("another", "g", "bad", "allow"),
        lambda ev: ev.payload["arguments"].update(command="x"),
        lambda ev: asyncio.sleep(60),
        spoils,
    ],
)
def test_a_failed_detector_is_named_and_never_allows(evaluate):
    bad = does("bad", evaluate, timeout_ms=200)
    assert decide({}, bad).decision == "block"
    verdict = decide({}, bad, says("good"))
    assert verdict.decision == "require_approval"
    assert list(verdict.failures) == ["bad"] and "bad" in verdict.explain()


@pytest.mark.parametrize(
    ("on_timeout", "expected"), [(None, "require_approval"), ("degrade", "allow"), ("block", "block")]
)
def test_a_hung_detector_falls_under_on_timeout(hangs, on_timeout, expected):
    verdict = decide({"timeout_ms": 300, "on_timeout": on_timeout}, hangs, says("good"))
    assert (verdict.decision, verdict.failures) == (expected, {"bad": "timed out after 300 ms"})


def test_a_failure_falls_under_the_rule_that_lists_it():
    rule = {"providers": ["bad"], "on_all_failed": "allow"}
    assert decide(rule, raises("bad"), says("good"), key=TOXIC).decision == "allow"
    assert (
        decide(rule | {"on_all_failed": "block"}, raises("bad"), says("good"), key=TOXIC).decision == "block"
    )


def test_a_fallback_answers_for_a_failed_provider():
    rule = {"strategy": "first-available", "on_timeout": "degrade"}
    assert decide(rule, raises("a"), says("b", "block"), says("c")).decision == "block"
    assert decide(rule, raises("a"), says("b"), says("c", "block")).decision == "allow"


def test_hung_calls_do_not_pile_up_threads(hangs):
    runtime, before = (
        Runtime([hangs], {"composition": {"security.*": {"timeout_ms": 1}}}),
        threading.active_count(),
    )
    assert {runtime.evaluate(call()).decision for _ in range(100)} == {"block"}
    assert threading.active_count() - before <= limits.DETECTOR_CALLS_IN_FLIGHT


def test_not_handling_the_kind_is_no_failure():
    verdict = decide({}, does("a", lambda ev: 1 / 0, handles=("exec",)))
    assert (verdict.decision, verdict.answers) == ("allow", [])


def test_vendors_run_beside_each_other_and_may_be_async():
    both = threading.Barrier(2, timeout=2)

    class Waiting(Detector):
        provider = "async"

        async def evaluate(self, ev):
            await asyncio.to_thread(both.wait)
            return Verdict(ev.event_id, ev.guard_id, self.provider, "require_approval")

    verdict = decide({}, Waiting(), does("sync", lambda ev: (both.wait(), says("sync").evaluate(ev))[1]))
    assert (verdict.decision, verdict.failures) == ("require_approval", {})


def test_short_circuit_skips_the_providers_after_a_block():
    def asked(first):
        return [p.provider for p in decide({"short_circuit": True}, says("a", first), says("b")).answers]

    assert (asked("block"), asked("require_approval")) == (["a"], ["a", "b"])


@pytest.mark.parametrize(
    ("detectors", "message"),
    [
        ([says("a"), says("a")], "name of its own"),
        ([does("a", None, handles=("tool",))], "unknown kind"),
        ([says("acme")], 'did you mean "acme"'),
    ],
)
def test_a_mistake_in_the_detectors_is_refused(detectors, message):
    with pytest.raises(PolicyError, match=message):
        decide({"providers": ["acne"]}, *detectors)


def test_provenance_is_the_union_of_the_references_and_of_the_action():
    seen = []
    runtime = Runtime([does("a", lambda ev: seen.append(ev.provenance) or says("a").evaluate(ev))], {})
    web, user = Provenance("web", "untrusted"), Provenance("user", "trusted")
    runtime.evaluate(call(event_id="page", provenance=[web]))
    runtime.evaluate(call(guard_id="g", provenance=[user], context_refs=["page", "page"]))
    runtime.evaluate(call(guard_id="g"))
    runtime.evaluate(call())
    assert seen[1:] == [[user, web], [user, web], []]


def test_a_forgotten_reference_is_untrusted(monkeypatch):
    monkeypatch.setattr(limits, "REMEMBERED_EVENTS", 4)
    runtime = Runtime(
        [does("a", lambda ev: says("a", "block" if ev.untrusted else "allow").evaluate(ev))], {}
    )
    runtime.evaluate(call(event_id="page", provenance=[Provenance("web", "untrusted")]))
    assert {runtime.evaluate(call()).decision for _ in range(10)} == {"allow"}
    assert runtime.evaluate(call(context_refs=["page"])).decision == "block"


def echo():
    return does("a", lambda ev: says("a", ev.payload["arguments"]["command"]).evaluate(ev), inline=True)


def test_concurrent_events_on_one_action_lose_no_block():
    runtime = Runtime([echo()], {})
    events = [
        call(d, guard_id=str(n)) for n in range(200) for d in ("require_approval", "block", "redact", "allow")
    ]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(runtime.evaluate, events))
    assert {runtime.evaluate(call("allow", guard_id=str(n))).decision for n in range(200)} == {"block"}


decisions = st.sampled_from(list(SEVERITY))
votes = st.lists(
    st.tuples(decisions | st.none(), st.sampled_from([COMMAND, TOXIC, None]), st.floats(0, 1)), max_size=5
)


def answers(event, votes):
    return [
        Reply(f"p{n}", decision and says(f"p{n}", decision, category, score).evaluate(event), error="failed")
        for n, (decision, category, score) in enumerate(votes)
    ]


ORDER_FREE = [
    load_policy({"extends": "none", "composition": {"default": rule}})
    for rule in (
        {},
        {"strategy": "quorum", "quorum": {"count": 2, "min_score": 0.5}},
        {"strategy": "weighted", "weights": {"p0": 0.1, "p1": 0.2, "p2": 0.3}},
    )
]


@given(votes, st.sampled_from(ORDER_FREE), st.randoms())
def test_composition_ignores_the_order_of_detectors(votes, policy, random):
    event = call()
    given = answers(event, votes)
    first, second = compose(event, policy, given), compose(event, policy, random.sample(given, len(given)))
    assert (first.decision, first.categories) == (second.decision, second.categories)


@given(
    votes.filter(lambda given: not given or any(vote[0] for vote in given)),
    st.sampled_from(["block", "require_approval"]),
    st.sampled_from([COMMAND, TOXIC, None]),
)
def test_adding_a_stop_never_loosens_deny_wins(votes, stop, category):
    """Unless every detector had failed: `on_all_failed` then gives way to a real answer."""
    event = call()
    before, after = (
        compose(event, ORDER_FREE[0], answers(event, v)) for v in (votes, [*votes, (stop, category, 1)])
    )
    assert SEVERITY[after.decision] >= max(SEVERITY[before.decision], SEVERITY[stop])


@given(st.lists(decisions, max_size=6))
def test_no_later_altitude_loosens_a_decision(sequence):
    runtime = Runtime([echo()], ORDER_FREE[0])
    outcomes = [SEVERITY[runtime.evaluate(call(decision, guard_id="g")).decision] for decision in sequence]
    assert outcomes == list(accumulate(map(SEVERITY.get, sequence), max))
