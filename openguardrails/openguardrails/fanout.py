"""Call one detector, and turn whatever happens into an answer."""

import inspect
import threading
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from openguardrails import limits
from openguardrails.composition import Answer
from openguardrails.detectors import Detector
from openguardrails.models import GuardEvent, Verdict

if TYPE_CHECKING:
    import asyncio


class Caller:
    """A detector with its deadline. Threads are daemons, so a hung detector can't hold up exit."""

    def __init__(self, detector: Detector, timeout_ms: float) -> None:
        self.provider = detector.provider
        self.inline = detector.inline and not inspect.iscoroutinefunction(detector.evaluate)
        self._detector = detector
        self._timeout = timeout_ms / 1000
        self._slots = threading.Semaphore(limits.DETECTOR_CALLS_IN_FLIGHT)
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    def call(self, event: GuardEvent) -> Answer:
        """Ask on this thread."""
        start = perf_counter()
        try:
            reply: object = self._detector.evaluate(event)
            if type(reply) is not Verdict and isinstance(reply, Awaitable):
                reply = self._await(reply)
            if not isinstance(reply, Verdict):
                return self._failed(start, f"returned {type(reply).__name__}, not a Verdict")
            if reply.event_id != event.event_id:
                return self._failed(start, "returned a verdict about another event")
            if reply.decision != "allow":
                reply = Verdict.from_wire(reply.to_wire())  # its lists may have changed since validation
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self._failed(start, f"raised {type(error).__name__}: {str(error)[:300]}")
        return Answer(self.provider, reply, (perf_counter() - start) * 1e6 // 1 / 1000)

    def start(self, event: GuardEvent) -> Callable[[], Answer]:
        """Ask on another thread. The result waits for the answer, until the deadline."""
        start = perf_counter()
        answers: list[Answer] = []

        def work() -> None:
            try:
                answers.append(self.call(event))
            finally:
                self._slots.release()

        if not self._slots.acquire(blocking=False):
            return lambda: self._failed(start, "has too many calls that have not finished")
        thread = threading.Thread(target=work, name=f"ogr-{self.provider}", daemon=True)
        thread.start()

        def wait() -> Answer:
            thread.join(max(0, start + self._timeout - perf_counter()))
            if answers and answers[0].latency_ms <= self._timeout * 1000:
                return answers[0]
            return self._failed(start, f"timed out after {self._timeout * 1000:g} ms")

        return wait

    def _failed(self, start: float, error: str) -> Answer:
        return Answer(self.provider, None, round((perf_counter() - start) * 1000, 3), error)

    def _await(self, reply: Awaitable[Any]) -> object:
        import asyncio

        with self._lock:  # one lasting loop, since async clients tie their connections to it
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(reply, self._timeout), self._loop).result()


Stage = Callable[[GuardEvent], list[Answer]]


def together(callers: list[Caller]) -> Stage:
    """Ask several detectors at once. Their answers keep their order."""

    def inline(event: GuardEvent) -> list[Answer]:
        return [caller.call(event) for caller in callers]

    def beside(event: GuardEvent) -> list[Answer]:
        waits = {caller: caller.start(event) for caller in callers if not caller.inline}
        done = {caller: caller.call(event) for caller in callers if caller.inline}
        return [done.get(caller) or waits[caller]() for caller in callers]

    return inline if all(caller.inline for caller in callers) else beside
