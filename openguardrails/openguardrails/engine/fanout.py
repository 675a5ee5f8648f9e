"""Call one detector, and turn whatever happens into a reply."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping
from time import perf_counter
from typing import TYPE_CHECKING, Any

from openguardrails._util.per_process import PerProcess
from openguardrails._util.time_left import ENDS
from openguardrails.contract import limits
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verdicts import Verdict
from openguardrails.detectors import Detector
from openguardrails.engine.composition import Reply

if TYPE_CHECKING:
    import asyncio


class Caller:
    """A detector with its deadline. Threads are daemons, so a hung detector can't hold up exit."""

    def __init__(self, detector: Detector, timeout_ms: float) -> None:
        self.provider = detector.provider
        self.inline = detector.inline and not inspect.iscoroutinefunction(detector.evaluate)
        self._detector = detector
        self._timeout = timeout_ms / 1000
        self._slots = PerProcess(f"the threads of {self.provider}", _new_slots)
        self._loop = PerProcess(f"the event loop of {self.provider}", _new_loop)
        self._loop_slots = PerProcess(f"the event loop of {self.provider}", _new_slots)

    def call(self, event: GuardEvent) -> Reply:
        """Ask on this thread."""
        start = perf_counter()
        try:
            returned: object = self._detector.evaluate(event)
            if type(returned) is not Verdict and isinstance(returned, Awaitable):
                returned = self._await(returned)
            if not isinstance(returned, Verdict):
                return self._failed(start, f"returned {type(returned).__name__}, not a Verdict")
            if returned.event_id != event.event_id:
                return self._failed(start, "returned a verdict about another event")
            if returned.decision != "allow" or returned.evidence:
                # Its lists may have changed since validation.
                returned = Verdict.from_wire(returned.to_wire())
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self._failed(start, f"raised {type(error).__name__}: {str(error)[:300]}")
        return Reply(self.provider, returned, (perf_counter() - start) * 1e6 // 1 / 1000)

    def start(self, event: GuardEvent) -> Callable[[], Reply]:
        """Ask on another thread. The result waits for the answer, until the deadline."""
        start = perf_counter()
        replies: list[Reply] = []
        slots = self._slots.get()

        def work() -> None:
            ENDS.set(start + self._timeout)
            try:
                replies.append(self.call(event))
            finally:
                slots.release()

        if not slots.acquire(blocking=False):
            return lambda: self._failed(start, "has too many calls that have not finished")
        thread = threading.Thread(target=work, name=f"ogr-{self.provider}", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            slots.release()
            failure = self._failed(start, f"could not be called: {error}")
            return lambda: failure

        def wait() -> Reply:
            thread.join(max(0, start + self._timeout - perf_counter()))
            if replies and replies[0].latency_ms <= self._timeout * 1000:
                return replies[0]
            return self._failed(start, f"timed out after {self._timeout * 1000:g} ms")

        return wait

    def _failed(self, start: float, error: str) -> Reply:
        return Reply(self.provider, None, round((perf_counter() - start) * 1000, 3), error)

    def _await(self, returned: Awaitable[Any]) -> object:
        import asyncio
        from concurrent.futures import wait

        loop, slots = self._loop.get(), self._loop_slots.get()
        if not slots.acquire(blocking=False):
            if inspect.iscoroutine(returned):
                returned.close()
            raise TimeoutError("its event loop has too many calls that have not finished")
        future = asyncio.run_coroutine_threadsafe(asyncio.wait_for(returned, self._timeout), loop)
        future.add_done_callback(lambda _: slots.release())
        # A detector that blocks its loop also keeps `wait_for` from ending it.
        if not wait([future], self._timeout).done:
            raise TimeoutError(f"no answer after {self._timeout * 1000:g} ms")
        return future.result()


def _new_slots() -> threading.Semaphore:
    return threading.Semaphore(limits.DETECTOR_CALLS_IN_FLIGHT)


def _new_loop() -> "asyncio.AbstractEventLoop":
    """One lasting loop, since async clients tie their connections to it."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


Stage = Callable[[GuardEvent, Mapping[str, Reply]], list[Reply]]


def together(callers: list[Caller]) -> Stage:
    """Ask several detectors at once. Their answers keep their order, and a slow one's may be `known` already."""

    def inline(event: GuardEvent, _: Mapping[str, Reply]) -> list[Reply]:
        return [caller.call(event) for caller in callers]

    def beside(event: GuardEvent, known: Mapping[str, Reply]) -> list[Reply]:
        waits = {c: c.start(event) for c in callers if not (c.inline or c.provider in known)}
        done = {caller: caller.call(event) for caller in callers if caller.inline}
        return [done.get(caller) or known.get(caller.provider) or waits[caller]() for caller in callers]

    return inline if all(caller.inline for caller in callers) else beside
