"""Judge what a sandboxed command really starts, and record what the sandbox denied it."""

import os
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from openguardrails import Category, GuardEvent, Session, Verdict
from openguardrails.composition import tighten
from openguardrails.display import printable
from openguardrails.models import Kind, new_id
from openguardrails.recent import Recent
from openguardrails_sandbox.srt.seccomp import Execution
from openguardrails_sandbox.srt.sidecar import Denial

# These rules stand in for what can't be foreseen. Here we see it, so they would only be false alarms.
_GUESSES = frozenset({"unanalysable", "unknown-effect", "after-untrusted"})
_GUESSERS = frozenset({"ogr.effects", "ogr.provenance"})
_PIPES, _PER_PIPE, _STAGES = 256, 4, 5


def _refuse(verdict: Verdict) -> str:
    needs = "Blocked" if verdict.decision == "block" else "Refused, as it needs a person's approval,"
    return f"{needs} by OpenGuardrails. {verdict.explain()}"


class Watch:
    """One command's watcher. `settle` turns a verdict that stops into a refusal, or into "" once approved."""

    def __init__(
        self,
        session: Session,
        guard_id: str | None = None,
        *,
        settle: Callable[[Verdict], str] = _refuse,
        ignore: Callable[[Execution], bool] = lambda _: False,
    ) -> None:
        self.denials: list[Denial] = []
        self._session, self._guard_id = session, guard_id or new_id()
        self._settle, self._ignore = settle, ignore
        self._pipes = Pipes()

    def refusal(self, execution: Execution) -> str:
        """Why the program must not start, or an empty string."""
        if self._ignore(execution) or _is_git_at_work(execution):
            return ""
        session, pipeline = self._session, self._pipes.around(execution)
        argv = ["bash", "-c", pipeline] if pipeline else execution.argv
        event = self._event("exec", {"argv": argv, "cwd": execution.cwd}, execution.cwd)
        verdict = session.guard.runtime.judge(event)
        if _is_a_guess(verdict):
            return ""
        # A build starts thousands of programs, so only the notable ones reach the audit trail.
        if verdict.stops or verdict.rules or any(effect.kind == "connect" for effect in event.effects):
            verdict = tighten(verdict, session.exec(argv, guard_id=self._guard_id, cwd=execution.cwd))
        return self._settle(verdict) if verdict.stops else ""

    def denied(self, denial: Denial) -> None:
        """Record it on the action. The command goes on, so its later execs are judged on their own."""
        self.denials.append(denial)
        if denial.port:
            event = self._event(
                "network", {"host": denial.target, "port": denial.port, "direction": "egress"}
            )
            rule, category = "sandbox-egress", "security.ssrf"
        else:
            event = self._event("file", {"op": "write", "path": denial.target})
            rule, category = "sandbox-write", "security.sandbox_escape"
        reasons = [f"matched '{rule}': {describe(denial)}"]
        reasons += [f"to allow it, run `ogr sandbox allow {denial.entry}`"] if denial.entry else []
        evidence = [{"rule": rule, "category": category}]
        block = Verdict(
            event.event_id, event.guard_id, "ogr.sandbox", "block", [Category.of(category)], reasons, evidence
        )
        guard = self._session.guard
        guard.conclude(event, tighten(block, guard.runtime.judge(event)))

    def _event(self, kind: Kind, payload: Mapping[str, Any], cwd: str | None = None) -> GuardEvent:
        session = self._session
        labels = session.labels
        return GuardEvent(
            kind,
            "sandbox",
            session.subject,
            payload=payload,
            guard_id=self._guard_id,
            session_id=session.id,
            provenance=labels.provenance,
            context=session.context(labels, cwd),
        )


def describe(denial: Denial) -> str:
    what = (
        f"a connection to {denial.target}:{denial.port} ({denial.why})"
        if denial.port
        else f"a write to {denial.target}"
    )
    return printable(f"the sandbox denied {what}")


def _is_a_guess(verdict: Verdict) -> bool:
    objectors = {item["provider"] for item in verdict.providers if item.get("decision") != "allow"}
    return bool(verdict.rules) and _GUESSES.issuperset(verdict.rules) and objectors <= _GUESSERS


def _is_git_at_work(execution: Execution) -> bool:
    """git does a judged command's work through others, as `git stash` does through `git reset --hard`."""
    helper = os.path.basename(os.path.dirname(execution.argv[0])) == "git-core"
    return helper and os.path.basename(execution.caller) == "git"


class Pipes:
    """`curl | sh` arrives as two execs, in either order. The pipe that they share joins them again."""

    def __init__(self) -> None:
        self._writers: Recent[str, list[Execution]] = Recent(_PIPES)
        self._readers: Recent[str, list[Execution]] = Recent(_PIPES)

    def around(self, execution: Execution) -> str:
        """The pipeline that this program joins, as shell text, or "" if it stands alone."""
        before = _follow(execution, self._writers, lambda member: member.stdin)
        after = _follow(execution, self._readers, lambda member: member.stdout)
        for ends, pipe in (self._readers, execution.stdin), (self._writers, execution.stdout):
            if pipe:
                ends.put(pipe, [*(ends.get(pipe) or ()), execution][-_PER_PIPE:])
        stages = [*reversed(before), [execution], *after]
        return " | ".join(map(_shell_text, stages)) if len(stages) > 1 else ""


def _follow(
    start: Execution, ends: Recent[str, list[Execution]], pipe_of: Callable[[Execution], str]
) -> list[list[Execution]]:
    stages = [[start]]
    while len(stages) <= _STAGES:
        pipes = dict.fromkeys(map(pipe_of, stages[-1]))
        if not (stage := [member for pipe in pipes for member in ends.get(pipe) or ()]):
            break
        stages.append(stage[-_PER_PIPE:])
    return stages[1:]


def _shell_text(stage: list[Execution]) -> str:
    commands = [shlex.join(member.argv) for member in stage]
    return commands[0] if len(commands) == 1 else f"{{ {'; '.join(commands)}; }}"
