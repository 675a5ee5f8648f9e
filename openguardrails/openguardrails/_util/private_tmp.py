"""A sandbox's own /tmp, as seen from outside it."""

import os
from typing import NamedTuple

_MOST_LINKS = 40


def first_name(path: str) -> str:
    """The entry of /tmp that holds an absolute path, or an empty string."""
    return path[5:].lstrip("/").partition("/")[0] if path.startswith("/tmp/") else ""


class PrivateTmp(NamedTuple):
    folder: str  # where its files are stored
    kept: frozenset[str]  # the entries of the machine's /tmp that show through

    def holds(self, path: str) -> bool:
        name = first_name(path)
        return bool(name) and name not in self.kept

    def stored(self, path: str) -> str:
        """Where a path lies on the machine, if no link leads to it. A name that isn't here is the machine's."""
        is_here = self.holds(path) and os.path.lexists(f"{self.folder}/{first_name(path)}")
        return self.folder + path.removeprefix("/tmp") if is_here else path

    def real(self, path: str) -> str:
        """As `os.path.realpath` inside the sandbox."""
        done, links = "", 0
        steps = os.path.join(os.getcwd() if path[:1] != "/" else "", path).split("/")[::-1]
        while steps:
            step = steps.pop()
            if step == "..":
                done = done.rpartition("/")[0]
            elif step not in ("", "."):
                target = _target(self.stored(f"{done}/{step}")) if links < _MOST_LINKS else ""
                if target:
                    done, links = "" if target[0] == "/" else done, links + 1
                    steps += target.split("/")[::-1]
                else:
                    done = f"{done}/{step}"
        return done or "/"


def _target(link: str) -> str:
    try:
        return os.readlink(link)
    except (OSError, ValueError):
        return ""
