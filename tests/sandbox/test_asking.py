"""A connection to an unlisted host waits for a person's answer, or is held."""

import threading

import pytest

from openguardrails import Action, Guard, Verdict, load_policy
from openguardrails.agent.questions import Approval, Question
from openguardrails.contract import environment
from openguardrails_instrumentation_hermes import approvals, slash
from openguardrails_instrumentation_hermes.bridge import Bridge
from openguardrails_instrumentation_hermes.sandbox import host_questions
from openguardrails_sandbox import indexes
from openguardrails_sandbox.srt.denials import Denial
from openguardrails_sandbox.srt.watch import Watch
from support.detectors import does


class Person:
    def __init__(self, reply):
        self.reply, self.asked = reply, []

    def __call__(self, question):
        self.asked.append(question)
        return self.reply


@pytest.fixture
def fetch(site):
    """Plain and tunnelled, side by side."""
    curl = f"curl -sf -o /dev/null --noproxy '' {site.url}"
    return f"{curl} & one=$!; {curl} -p && wait $one"


def watch(ask, session="test"):
    return Watch(Action.of_command(Guard().session(session), "make"), ask=ask)


def test_one_answer_lasts_as_long_as_the_person_says(sandboxed, site, fetch, tmp_path):
    policy = tmp_path / "policy.json"
    policy.write_text("{} // mine\n")

    def goes_on(reply, session="test"):
        person = Person(reply)
        result = sandboxed(fetch, policy=policy, ask=person, session=session)
        return result.status == 0, len(person.asked)

    assert goes_on(False) == (False, 1) and site.hits == []
    assert goes_on("once") == (True, 1)
    assert goes_on("session") == (True, 1)
    assert goes_on(False) == (True, 0)
    assert goes_on(False, "other") == (False, 1)
    before = policy.stat().st_ino
    assert goes_on(Approval("always"), "other") == (True, 1)
    assert goes_on(False, "third") == (True, 0)
    assert site.entry in load_policy(policy).sandbox.egress_allowlist and "mine" in policy.read_text()
    assert policy.stat().st_ino == before  # a running sandbox's mount on it holds


def test_with_nobody_there_it_is_held_and_a_release_is_for_one_command(sandboxed, site, fetch):
    held = sandboxed(fetch)
    [hold] = Guard().holds.waiting()
    assert held.status and f"held for the user as {hold.id}" in held.output and "ogr " not in held.output
    assert site.entry in hold.line() and "curl" in hold.line()
    Guard().holds.release(hold.id)
    assert [sandboxed(fetch).status == 0 for _ in range(2)] == [True, False]


def test_an_answer_is_for_the_command_that_was_asked_about(started, sandboxed, site, fetch):
    shown, answered = threading.Event(), threading.Event()

    def slowly(_):
        shown.set()
        return answered.wait(60)

    with started(f"{fetch}; echo $?; read", ask=slowly, no_input=False) as first:
        assert shown.wait(60)
        assert sandboxed(fetch, ask=Person(False), session="other").status
        answered.set()
        assert first.stdout.readline() == "0\n"
        assert sandboxed(fetch, ask=Person(False), session="other").status
        first.communicate("\n", timeout=60)
    assert len(site.hits) == 2


def test_a_running_command_gets_a_host_that_was_released_or_allowed_since(ogr):
    running, one, two = watch(None), Denial("one.test", 443), Denial("two.test", 443)
    assert not (running.may_connect(one) or running.may_connect(one) or running.may_connect(two))
    first, _ = Guard().holds.waiting()
    assert first.attempts == 1
    ogr("release", first.id)
    assert "Added two.test" in slash.run(Bridge(), "allow TWO.test")
    assert running.may_connect(one) and running.may_connect(two)


def test_an_answer_for_the_session_reaches_its_subagents_and_always_ends_with_its_entry(monkeypatch):
    one, two = Denial("one.test", 443), Denial("two.test", 443)
    Guard().session("test").user_input("Build it")
    assert watch(Person(Approval("session"))).may_connect(one) and watch(
        Person(Approval("always"))
    ).may_connect(two)
    Guard().session("child").inherit("test", subagent=True)
    assert watch(None, "child").may_connect(one) and not watch(None, "other").may_connect(one)
    (environment.home() / "policy.json").write_text("{}")
    assert not watch(None).may_connect(two)
    monkeypatch.setenv("OGR_POLICY", "default")  # a preset can't take the entry
    assert watch(Person(Approval("always"))).may_connect(two) and watch(None).may_connect(two)


def test_hermes_never_knows_a_question_about_a_host_again(monkeypatch):
    monkeypatch.setattr(approvals, "ask", lambda _, question: (question.id, approvals.key_of(question)))
    about_host, other = (Question("f" * 64, [], [rule], "") for rule in ("sandbox-egress", "pipe-to-shell"))
    first, second = (host_questions.ask("terminal", about_host) for _ in range(2))
    assert first[0] == about_host.id and first[1] != second[1]
    assert host_questions.ask("terminal", other) == host_questions.ask("terminal", other)


def test_slash_allow_takes_the_id_of_a_held_host_or_action(session):
    running, denial, bridge = watch(None), Denial("one.test", 443), Bridge()
    running.may_connect(denial)
    running.denied(denial)
    session.authorize("terminal", {"command": "dropdb shop"})
    for hold in Guard().holds.waiting():
        before = load_policy().to_json()
        assert f"/ogr allow {hold.id} yes" in slash.run(bridge, f"allow {hold.id}")
        assert load_policy().to_json() == before
        assert f"Dropped the hold {hold.id}" in slash.run(bridge, f"allow {hold.id} yes")
    assert running.may_connect(denial) and session.authorize("terminal", {"command": "dropdb shop"}).allowed
    assert "no hold" in slash.run(bridge, "allow 0123456789")


def test_a_command_cannot_ask_without_end_or_about_what_is_no_host():
    person = Person(False)
    running = watch(person)
    assert not any(
        running.may_connect(Denial(host, 443)) for host in ["a b", *(f"h{n}.test" for n in range(20))]
    )
    assert len(person.asked) == 5
    agreed = watch(Person(True))
    assert all(agreed.may_connect(Denial(f"h{n}.test", 443)) for n in range(7))


def test_a_host_that_a_detector_blocks_is_not_offered():
    def judge(event):
        decision = "block" if event.payload["host"] == "bad.test" else "allow"
        return Verdict(event.event_id, event.guard_id, "test.hosts", decision)

    guard = Guard(detectors=[does("test.hosts", judge, handles=("network",))])
    person = Person(True)
    running = Watch(Action.of_command(guard.session("test"), "make"), ask=person)
    assert [running.may_connect(Denial(host, 443)) for host in ("bad.test", "fine.test")] == [False, True]
    assert len(person.asked) == 1


def test_no_answer_gets_past_the_machines_policy(machine_policy):
    machine_policy({"sandbox": {"egress_allowlist": ["*.corp.test"]}})
    environment.home().mkdir(exist_ok=True)
    (environment.home() / "policy.json").write_text('{"sandbox": {"egress_allowlist": []}}')
    person, outside = Person(Approval("always")), Denial("elsewhere.test", 443)
    running = watch(person)
    assert not running.may_connect(outside) and "no user can allow it" in running.answer_about(outside)
    assert not watch(None).may_connect(outside) and not person.asked and not Guard().holds.listed()
    assert "administrator" in slash.run(Bridge(), "allow elsewhere.test")
    assert running.may_connect(Denial("git.corp.test", 443))
    assert Guard().policy.sandbox.egress_allowlist == ["git.corp.test"]


def test_pips_index_and_its_file_host_are_one_question():
    from pip._internal.models.index import PyPI

    hosts, person = [PyPI.netloc, PyPI.file_storage_domain], Person(Approval("always"))
    running = watch(person)
    assert all(running.may_connect(Denial(host, 443)) for host in hosts)
    [question] = person.asked
    assert all(host in question.concerns[0] for host in hosts)
    assert set(hosts) <= set(load_policy().sandbox.egress_allowlist)
    assert indexes.needed_with("a.test") == ["a.test"]


@pytest.mark.parametrize(
    ("host", "port", "entry"),
    [
        ("a.test", 443, "a.test"),
        ("a.test", 22, "a.test:22"),
        ("localhost", 80, "localhost:80"),
        ("10.0.0.1", 443, "10.0.0.1:443"),
    ],
)
def test_an_answer_about_one_port_of_a_machine_opens_no_other(host, port, entry):
    assert Denial(host, port).entry == entry


@pytest.mark.parametrize("port", [443, 8080])
def test_a_connection_never_asks_for_a_wildcard(port):
    assert Denial("*.example.com", port).entry == ""
