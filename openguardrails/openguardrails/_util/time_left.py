"""How long the caller of this thread will still wait."""

import math
from contextvars import ContextVar
from time import perf_counter

ENDS: ContextVar[float] = ContextVar("ends", default=math.inf)  # by `perf_counter`


def time_left() -> float:
    """The seconds until a detector's deadline, or infinity if it has none."""
    return ENDS.get() - perf_counter()
