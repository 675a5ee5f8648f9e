"""The trail beside other processes."""

import shutil

import pytest

from openguardrails import AuditError, Guard
from openguardrails.agent.trail import Trail
from openguardrails.audit import chain, verify
from openguardrails.contract import environment, limits
from state.processes import suspended

WRITER = """
from openguardrails.agent.trail import Trail
from openguardrails.audit import chain
from openguardrails.contract import environment
seal = chain.seal
chain.seal = lambda *arguments: stop() or seal(*arguments)
Trail(environment.audit_log()).note("note", "peer")
"""
LS = ("terminal", {"command": "ls"})


def test_a_suspended_writer_is_named_and_nothing_goes_unrecorded(monkeypatch):
    monkeypatch.setattr(limits, "AUDIT_WAIT_SECONDS", 0.05)
    session = Guard().session("s")
    with suspended(WRITER):
        verdict = session.tool_call(*LS)
        assert verdict.stops and "suspended" in verdict.explain()
        with pytest.raises(AuditError, match="suspended"):
            verify(environment.audit_log())
    assert session.tool_call(*LS).decision == "allow"
    assert verify(environment.audit_log()) == (2, [], [])


@pytest.mark.parametrize(
    ("disturb", "records"),
    [
        (lambda head: head.unlink(), 5),
        (lambda head: shutil.copy(head, f"{head}.new") and shutil.move(f"{head}.new", head), 5),
        (lambda head: shutil.rmtree(head.parent), 4),
    ],
    ids=["head removed", "head replaced", "folder removed"],
)
def test_the_chain_goes_on_in_the_files_that_are_there(disturb, records):
    log = environment.audit_log()
    running = Trail(log)
    running.note("note", "before")
    disturb(chain.head_file(log))
    for trail in (running, Trail(log), running, running):
        trail.note("note", "after")
        assert verify(log).problems == []
    assert verify(log).records == records
