"""What a compiler hands back: files, and an honest account of each setting."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from openguardrails.policy.sandbox import Sandbox

Status = Literal["enforced", "approximate", "unenforced"]


class Coverage(NamedTuple):
    """How far a backend honours one value of the `sandbox` block."""

    setting: str
    value: str
    status: Status = "enforced"
    why: str = ""

    def __str__(self) -> str:
        return f"{self.setting} {self.value}" + (f": {self.why}" if self.why else "")


class Compiled(NamedTuple):
    files: dict[str, str]  # text, by relative path
    report: list[Coverage]


def values(block: Sandbox) -> Iterator[tuple[str, str]]:
    """Each setting that draws the boundary, with each of its values."""
    for setting in "workspace_write", "deny_read", "deny_write", "egress_allowlist":
        yield from ((setting, value) for value in getattr(block, setting))
    for name, limit in block.resource_limits or ():
        if limit:
            yield f"resource_limits.{name}", str(limit).removesuffix(".0")
