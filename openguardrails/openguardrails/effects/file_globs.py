"""The globs that a search tool takes, such as `src/**/*.{ts,tsx}`."""

import posixpath
import re

from openguardrails.contract.errors import LimitError

_CHOICE = re.compile(r"\{([^{}]*)\}")
_MOST_STEPS = 256


def each_in(text: str) -> list[str]:
    """One glob for each choice in braces and each item of a list. Those that only exclude are left out."""
    pending, plain = [text], []
    for _ in range(_MOST_STEPS):
        glob = pending.pop()
        if choice := _CHOICE.search(glob):
            options = choice[1].split(",", _MOST_STEPS)
            pending += [glob[: choice.start()] + option + glob[choice.end() :] for option in options]
        else:
            plain.append(glob)
        if not pending or len(pending) > _MOST_STEPS:
            break
    if pending:
        raise LimitError("a glob has too many choices in braces")
    items = (item for glob in plain for item in glob.replace(",", " ").split())
    return [item for item in dict.fromkeys(items) if not item.startswith("!")]


def split(folder: str, glob: str) -> tuple[str, str]:
    """The folder in which a search starts, and the names that it looks at."""
    if "/" not in glob:
        return folder, "*" if glob == "**" else glob
    below, names = posixpath.split(glob)
    steps = [step for step in below.split("/") if step != "**"]
    start = "/".join(steps) if glob.startswith("~") else posixpath.join(folder, "/".join(steps))
    return start.rstrip("/") or "/", "*" if names in ("", "**") else names
