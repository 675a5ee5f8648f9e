"""What the compilers for coding agents' own sandboxes share: the boundary for this project, as it is now."""

import os
import sys
from typing import NamedTuple, Self

from openguardrails import Policy
from openguardrails._util.denials import is_exception
from openguardrails._util.globs import is_glob, within
from openguardrails.effects.places import Places
from openguardrails_sandbox.report import Coverage, Status
from openguardrails_sandbox.srt import masks, variables
from openguardrails_sandbox.srt.boundary import Boundary, holds_anywhere
from openguardrails_sandbox.srt.entries import Entry
from openguardrails_sandbox.srt.settings import why_read_only

WITHHELD = Coverage("variables", "with secrets", "approximate", "withheld by name, if they are set now")


class Project(NamedTuple):
    boundary: Boundary
    places: Places
    unwritable: list[str]  # what exists in a writable folder, with globs expanded
    absent: list[str]  # what may not be made there
    withheld: list[str]  # variables

    @classmethod
    def of(cls, policy: Policy) -> Self:
        boundary = Boundary.of(policy, os.getcwd())
        present, absent = masks.unwritable_now(boundary)
        kept = variables.inside(os.environ, boundary.block.pass_env, "")
        return cls(
            boundary,
            Places(os.getcwd(), protected=()),
            present,
            absent,
            sorted(os.environ.keys() - kept.keys()),
        )

    @property
    def unreadable(self) -> list[Entry]:
        """None lies within a folder that is denied whole."""
        entries = self.boundary.unreadable.entries
        whole = [entry for entry in entries if not entry.glob]
        return [e for e in entries if not any(e != other and within(e.path, other.path) for other in whole)]

    def coverage(self, setting: str, value: str) -> tuple[Status, str]:
        """Of a setting that both agents treat alike."""
        is_wild = is_glob(value.removesuffix("/**"))
        match setting:
            case "workspace_write" if why := why_read_only(value, self.boundary):
                return "unenforced", why
            case "deny_read" if is_exception(value):
                return "unenforced", "stays denied"
            case "deny_read" if is_wild and sys.platform == "linux":
                where = "in the workspace and writable folders " if holds_anywhere(value) else ""
                return "approximate", f"matched {where}when each command starts"
            case "deny_write" if is_wild or is_exception(value):
                return "approximate", "only what matches now"
            case _ if setting.startswith("resource_limits."):
                return "unenforced", "this sandbox has no such limit"
            case _:
                return "enforced", ""
