"""Regexes that take linear time on any text."""

from functools import lru_cache
from typing import Any

import re2


@lru_cache(maxsize=1024)
def compile_regex(pattern: str) -> Any:
    """An RE2 pattern for UTF-8 bytes."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)
