import threading

import pytest

from openguardrails import GuardEvent, Verdict
from openguardrails.contract import limits
from openguardrails.detectors import Detector
from openguardrails.engine.fanout import Caller
from state.processes import HANG_SECONDS, in_child

EVENT = GuardEvent(kind="tool_call", observation_point="agent_hook", subject={}, payload={"name": "ls"})


class Gated(Detector):
    provider = "test.gated"

    def __init__(self):
        self.gate = threading.Event()

    def evaluate(self, event):
        self.gate.wait(HANG_SECONDS)
        return Verdict(event.event_id, event.guard_id, self.provider, "allow")


class AsyncGated(Gated):
    async def evaluate(self, event):
        return super().evaluate(event)  # which blocks the loop


@pytest.mark.parametrize("kind", [Gated, AsyncGated])
def test_a_child_has_threads_and_a_loop_of_its_own(kind, monkeypatch):
    monkeypatch.setattr(limits, "DETECTOR_CALLS_IN_FLIGHT", 1)
    detector = kind()
    caller = Caller(detector, 5000)
    detector.gate.set()
    assert caller.call(EVENT).verdict
    detector.gate.clear()
    unfinished = caller.start(EVENT)

    def is_answered():
        detector.gate = threading.Event()
        detector.gate.set()
        return caller.start(EVENT)().verdict

    assert in_child(is_answered)
    detector.gate.set()
    unfinished()


def test_a_blocked_loop_fails_its_calls_and_takes_only_so_many(monkeypatch):
    monkeypatch.setattr(limits, "DETECTOR_CALLS_IN_FLIGHT", 2)
    detector = AsyncGated()
    caller = Caller(detector, 30)
    errors = [caller.call(EVENT).error for _ in range(3)]
    detector.gate.set()
    assert errors == [
        *["raised TimeoutError: no answer after 30 ms"] * 2,
        "raised TimeoutError: its event loop has too many calls that have not finished",
    ]


def test_a_thread_that_cannot_start_is_a_failure_and_frees_its_slot(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(limits, "DETECTOR_CALLS_IN_FLIGHT", 1)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    caller = Caller(Gated(), 30)
    assert {caller.start(EVENT)().error for _ in range(2)} == {"could not be called: can't start new thread"}
