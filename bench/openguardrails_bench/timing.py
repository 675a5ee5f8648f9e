"""A stopwatch, and a row of the table of times."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple


class Row(NamedTuple):
    path: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    unit: str = "s"

    def markdown(self) -> str:
        if self.theirs is None:
            return f"| {self.path} | {self._shown(self.ours)} | {self.peer} | | |"
        ratio = f"{self.theirs / self.ours:.2f}" if self.ours else ""
        return (
            f"| {self.path} | {self._shown(self.ours)} | {self.peer} | {self._shown(self.theirs)} | {ratio} |"
        )

    def _shown(self, value: float) -> str:
        if self.unit != "s":
            return f"{value:.0f} {self.unit}"
        return f"{value * 1e6:.0f} µs" if value < 1e-3 else f"{value * 1e3:.1f} ms"


def seconds_for(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start
