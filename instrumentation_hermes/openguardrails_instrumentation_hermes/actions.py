"""One tool call on its way through the altitudes, and the words for stopping it."""

import json
import os
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from openguardrails import OGRError, Session, Verdict
from openguardrails.audit.record import tidy
from openguardrails.display import printable

_SHOWN_CHARS = 1500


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

    def shown(self) -> str:
        """The action for a person. Hermes' prompt doesn't show it."""
        extra = {key: value for key, value in self.args.items() if key in ("workdir", "background")}
        command = self.args.get("command") if self.tool == "terminal" else None
        text = (
            f"{tidy(command)} {json.dumps(extra) if extra else ''}"
            if command
            else f"{self.tool} {json.dumps(tidy(self.args), ensure_ascii=False)}"
        )
        text = printable(text.strip())
        return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]} … ({len(text):,} characters)"


current: ContextVar[Action | None] = ContextVar("ogr_action", default=None)
"""The tool call that is running on this thread, or in whose `execute_code` we are."""


def blocked(verdict: Verdict) -> str:
    return f"Blocked by OpenGuardrails. {verdict.explain()}"


def withheld(what: str, why: str) -> str:
    return f"[OpenGuardrails withheld this {what}. {why}]"


def fault(error: BaseException) -> str:
    why = str(error) if isinstance(error, OGRError) else f"{type(error).__name__}: {error}"
    return f"Blocked by OpenGuardrails, which can't judge actions until this is fixed: {why}. Tell the user."
