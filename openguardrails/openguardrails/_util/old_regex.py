"""Before Python 3.11.5, and so in Debian 12, `(?:...)*+` can keep text from a round that failed.

Our parsers would then misread commands, and miss every redirection. `(?>(?:...)*)` means the same and works, so
on those versions `re` compiles that in its place. See CPython's issue 106052.
"""

import re
import sys
from typing import Any


def mend() -> None:
    if sys.version_info >= (3, 11, 5):
        return
    compiler, parser = re._compiler, re._parser  # type: ignore[attr-defined]
    original = compiler._compile

    def compile_as_atomic(code: list[int], pattern: Any, flags: int) -> None:
        steps = [
            (parser.ATOMIC_GROUP, parser.SubPattern(value[2].state, [(parser.MAX_REPEAT, value)]))
            if operation is parser.POSSESSIVE_REPEAT and not compiler._simple(value[2])
            else (operation, value)
            for operation, value in pattern
        ]
        original(code, steps, flags)

    compiler._compile = compile_as_atomic


mend()
