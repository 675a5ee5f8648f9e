"""The name that a program is known by."""

import re

from openguardrails.effects.marks import UNKNOWN

_VARIANT = re.compile(
    r"(python|pypy|pip|perl|ruby|php|node|lua|bash|zsh)[-\d.]*|(mkfs|newfs)[._]\w+|g(rm|sed|awk|find|tar|dd|cp|mv|chmod|chown|xargs|timeout)"
)


def program_name(path: str) -> str:
    """Without folder, version or `.exe`, so that `/usr/bin/python3.11` is `python`."""
    name = path.rpartition("/")[2].lower().removesuffix(".exe")
    match = _VARIANT.fullmatch(name)
    return match[match.lastindex or 0] if match else name


def found_on_path(name: str) -> str:
    """The path that `which` prints for a program."""
    return name if "/" in name else f"{UNKNOWN}/bin/{name}"
