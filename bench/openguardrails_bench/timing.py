"""A stopwatch."""

from collections.abc import Callable
from time import perf_counter


def seconds_for(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start
