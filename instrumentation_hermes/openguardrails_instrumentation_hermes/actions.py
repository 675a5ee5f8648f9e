"""One tool call on its way through the altitudes, and the words for stopping it."""

import os
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from openguardrails import OGRError, Session, Verdict


@dataclass
class Action:
    session: Session
    tool: str
    args: dict[str, Any]
    cwd: str | None
    verdict: Verdict
    refusal: str = ""
    asked: set[str] = field(default_factory=set)  # the reasons that a person has been shown
    approved: bool = False
    edited: bool = False
    running: bool = False
    result_judged: bool = False

    def folder(self, workdir: object) -> str:
        """Where a command of this action runs."""
        start = self.cwd or self.session.cwd
        return (
            os.path.join(start, os.path.expanduser(workdir))
            if workdir and isinstance(workdir, str)
            else start
        )


current: ContextVar[Action | None] = ContextVar("ogr_action", default=None)
"""The tool call that is running on this thread, or in whose `execute_code` we are."""


def blocked(verdict: Verdict) -> str:
    return f"Blocked by OpenGuardrails. {verdict.explain()}"


def withheld(what: str, why: str) -> str:
    return f"[OpenGuardrails withheld this {what}. {why}]"


def fault(error: BaseException) -> str:
    why = str(error) if isinstance(error, OGRError) else f"{type(error).__name__}: {error}"
    return f"Blocked by OpenGuardrails, which can't judge actions until this is fixed: {why}. Tell the user."
