"""Run judgements off the event loop, so that the loop can answer for one that overruns."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
Job = tuple[Callable[[], Any], Future[Any]]

_THREADS = 32
_PATIENCE_SECONDS = 0.02


class Threads:
    """Threads that compete for the interpreter lock cost more than most judgements do.

    So the jobs of one turn of the loop go to one thread, while the loop waits a moment. If they take
    longer than that, each gets a thread of its own and the loop carries on.
    """

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "ogr-judge")
        self._batch: list[tuple[Job, asyncio.Future[None]]] = []

    async def run(self, work: Callable[[], T]) -> T:
        """If the caller is cancelled, work that has started runs to its end and other work is dropped."""
        loop = asyncio.get_running_loop()
        result: Future[T] = Future()
        tried = loop.create_future()
        if not self._batch:
            loop.call_soon(self._dispatch)
        self._batch.append(((work, result), tried))
        await tried
        return result.result() if result.done() else await asyncio.wrap_future(result)

    def _dispatch(self) -> None:
        batch, self._batch = [entry for entry in self._batch if not entry[1].cancelled()], []
        jobs = deque(job for job, _ in batch)
        wait([self._pool.submit(_drain, jobs)], _PATIENCE_SECONDS)
        for _ in range(len(jobs)):
            self._pool.submit(_drain, jobs)
        for _, tried in batch:
            tried.set_result(None)


def _drain(jobs: deque[Job]) -> None:
    with suppress(IndexError):
        while True:
            work, result = jobs.popleft()
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(work())
                except Exception as error:
                    result.set_exception(error)
