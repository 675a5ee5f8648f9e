"""What a path is to a host. Paths are written as in a profile, so those in a home start with `~`."""

import re
from fnmatch import fnmatchcase
from functools import cache

from openguardrails._util.globs import glob_regex
from openguardrails.effects.hosts import catalog


@cache
def _standing_orders() -> re.Pattern[str]:
    globs = "|".join(glob_regex(glob.removeprefix("**")) for glob in catalog.files("standing_orders"))
    return re.compile(f"(?:{globs})(?:/|$)")


def is_setting(path: str) -> bool:
    return any(_reaches(path, glob, or_above=False) for glob in catalog.files("settings"))


def holds_standing_orders(path: str) -> bool:
    """Case counts, as a project's `user.md` is not `USER.md`."""
    return bool(_standing_orders().search(path))


def is_state(path: str, *, or_above: bool) -> bool:
    globs = catalog.files("state") if path.startswith("~/.") else ()
    return any(_reaches(path, glob, or_above=or_above) for glob in globs)


def _reaches(path: str, glob: str, *, or_above: bool) -> bool:
    """Whether a path, which may be a glob too, is at or below what the glob names."""
    if path.count("/") < glob.count("/") and not or_above:
        return False
    for step, listed in zip(path.lower().split("/"), glob.lower().split("/"), strict=False):
        if not (fnmatchcase(step, listed) or fnmatchcase(listed.removesuffix("*"), step)):
            return False
    return True
