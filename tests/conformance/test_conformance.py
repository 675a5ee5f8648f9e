import itertools
import json
import threading
import time

import pytest

from openguardrails import Category, Detector, Modifications, Span, Verdict
from openguardrails.conformance import assert_conforms, build, check, generate
from openguardrails.contract.events import KINDS


def detector(evaluate, **members):
    members = {"provider": "acme.test", "handles": ("user_input",), "timeout_ms": 20_000} | members
    return type("Sample", (Detector,), {"evaluate": evaluate, **members})()


def allow(self, ev):
    return self.verdict(ev)


def saying(decision, *categories, **fields):
    return lambda self, ev: Verdict(
        ev.event_id, ev.guard_id, self.provider, decision, [*categories], **fields
    )


def byte_offsets(self, ev):
    text = ev.payload.get("text")
    if not isinstance(text, str):
        return self.verdict(ev)
    span = Span("payload.text", 0, len(text.encode(errors="replace")))
    return saying("redact", Category.of("safety.pii"), modifications=Modifications("redact", [span]))(
        self, ev
    )


def test_events_cover_every_kind_and_follow_the_seed():
    assert {sample.event.kind for sample in generate()} == set(KINDS)
    first, again, other = ([sample.about for sample in generate(seed)] for seed in (1, 1, 2))
    assert first == again != other


def test_a_good_detector_passes_whether_or_not_it_is_async():
    async def later(self, ev):
        return saying("block", Category.of("x.acme.thing"), Category.of("safety.sexual.minors"))(self, ev)

    for evaluate in (allow, later):
        report = check(detector(evaluate))
        assert (report.problems, report.events, len(report.checked)) == ([], 19, 6)


@pytest.mark.parametrize(
    "provider", ["ogr.effects", "ogr.provenance", "ogr.secrets", "ogr.injection", "ogr.pii"]
)
def test_the_bundled_detectors_conform(provider):
    assert_conforms(build(provider), budget_ms=2000)


@pytest.mark.parametrize(
    ("subject", "name", "words"),
    [
        (Detector, "declaration", "not an instance"),
        (detector(allow, provider=""), "declaration", "provider name"),
        (detector(allow, handles="tool_call"), "declaration", "must be a tuple"),
        (detector(allow, handles=("toolcall",)), "declaration", 'did you mean "tool_call"'),
        (detector(allow, handles=()), "declaration", "no kind"),
        (detector(lambda self, ev: None), "schema", "returned NoneType"),
        (detector(lambda self, ev: [ev.payload["text"], allow(self, ev)][1]), "schema", "an empty payload"),
        (detector(lambda self, ev: ev.payload.clear()), "schema", "read-only"),
        (detector(lambda self, ev: Verdict(ev.event_id, "x", self.provider, "allow")), "schema", "guard_id"),
        (detector(lambda self, ev: Verdict(ev.event_id, ev.guard_id, "x", "allow")), "schema", 'signed "x"'),
        (detector(saying("allow", evidence=[{"at": object()}])), "schema", "as JSON"),
        (detector(saying("redact", Category.of("safety.pii"))), "schema", "did not say what to change"),
        (detector(byte_offsets), "schema", "code points"),
        (detector(saying("block")), "categories", "has no category"),
        (detector(saying("block", Category.of("security.jailbrake"))), "categories", '"security.jailbreak"'),
        (detector(saying("block", Category.of("x.thing"))), "categories", "names no vendor"),
        (detector(saying("block", Category("safety.pii", "security"))), "categories", "has the domain"),
    ],
)
def test_a_fault_is_named_with_its_fix(subject, name, words):
    report = check(subject)
    assert {problem.check for problem in report.problems} == {name}
    assert words in str(report)
    assert "Fix: " in str(report)


def test_an_answer_that_drifts_is_not_blamed_on_threads():
    scores = itertools.cycle([0.2, 0.9])
    drifting = detector(lambda self, ev: saying("block", Category.of("safety.pii", next(scores)))(self, ev))
    report = check(drifting)
    assert [problem.check for problem in report.problems] == ["determinism"]
    assert "threads" not in report.checked


def test_state_kept_on_self_is_found_and_a_lock_fixes_it():
    def racy(self, ev):
        self.event = ev
        time.sleep(0.002)
        return self.verdict(self.event)

    def locked(self, ev):
        with self.lock:
            return racy(self, ev)

    with pytest.raises(AssertionError, match="threads: events got other answers"):
        assert_conforms(detector(racy))
    assert check(detector(locked, lock=threading.Lock())).passed


def test_a_slow_detector_is_over_its_budget():
    report = check(detector(lambda self, ev: time.sleep(0.002) or self.verdict(ev)), budget_ms=1)
    assert [problem.check for problem in report.problems] == ["latency"]


def test_a_hung_detector_ends_the_run_early():
    release = threading.Event()
    report = check(detector(lambda self, ev: release.wait(20), timeout_ms=10, inline=True))
    release.set()
    assert [(problem.check, len(problem.events)) for problem in report.problems] == [("latency", 3)]
    assert "Not checked until that is fixed: determinism, threads" in str(report)


def test_the_command_checks_a_class_that_is_not_installed(ogr, workspace, monkeypatch):
    (workspace / "unfinished.py").write_text(
        "from openguardrails import Detector\nclass Draft(Detector):\n    provider = 'acme.draft'\n"
    )
    monkeypatch.syspath_prepend(workspace)
    result = ogr("detectors", "check", "unfinished:Draft", "--json")
    (problem,) = json.loads(result.stdout)["problems"]
    assert (result.exit_code, problem["check"], len(problem["events"])) == (1, "schema", 190)


@pytest.mark.parametrize(
    ("name", "words"),
    [("ogr.secret", 'did you mean "ogr.secrets"'), ("json:loads", "not a subclass"), ("ogr.http", "'url'")],
)
def test_a_detector_that_cannot_be_built_is_a_usage_error(ogr, name, words):
    result = ogr("detectors", "check", name)
    assert result.exit_code == 2
    assert words in result.stderr


def test_the_list_tells_active_from_installed_and_missing(ogr, workspace):
    (workspace / "p.json").write_text('{"detectors": {"ogr.secrets": false, "acme.gone": true}}')
    result = ogr("detectors", "--policy", "p.json")
    states = dict(line.split()[:2] for line in result.stdout.splitlines())
    assert [states[name] for name in ("ogr.effects", "ogr.secrets", "acme.gone")] == [
        "active",
        "installed",
        "BROKEN",
    ]
    assert (result.exit_code, ogr("detectors", "list").exit_code) == (1, 0)
