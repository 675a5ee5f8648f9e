"""Judge what a sandboxed command really starts, and record what the sandbox denied it."""

import os
import shlex
from collections.abc import Callable

from openguardrails import Action, Finding
from openguardrails._util.display import printable
from openguardrails._util.recent import Recent
from openguardrails.agent.questions import Ask
from openguardrails_sandbox.srt.seccomp import Execution
from openguardrails_sandbox.srt.sidecar import Denial

_PIPES, _PER_PIPE, _STAGES = 256, 4, 5


class Watch:
    """One command's watcher. What needs approval is put to `ask`, or else held."""

    def __init__(
        self, action: Action, *, ask: Ask | None = None, ignore: Callable[[Execution], bool] = lambda _: False
    ) -> None:
        self.action, self.ask = action, ask
        self.denials: list[Denial] = []
        self._ignore, self._pipes = ignore, Pipes()

    def refusal(self, execution: Execution) -> str:
        """Why the program must not start, or an empty string."""
        if self._ignore(execution) or _is_git_at_work(execution):
            return ""
        pipeline = self._pipes.around(execution)
        argv = ["bash", "-c", pipeline] if pipeline else execution.argv
        return self.action.program_starts(argv, execution.cwd, ask=self.ask).message

    def denied(self, denial: Denial) -> None:
        self.denials.append(denial)
        advice = f"; to allow it, run `ogr sandbox allow {denial.entry}`" if denial.entry else ""
        why = describe(denial) + advice
        if denial.port:
            payload = {"host": denial.target, "port": denial.port, "direction": "egress"}
            self.action.was_denied(
                "network", payload, Finding("sandbox-egress", "block", "security.ssrf", why)
            )
        else:
            finding = Finding("sandbox-write", "block", "security.sandbox_escape", why)
            self.action.was_denied("file", {"op": "write", "path": denial.target}, finding)


def describe(denial: Denial) -> str:
    what = (
        f"a connection to {denial.target}:{denial.port} ({denial.why})"
        if denial.port
        else f"a write to {denial.target}"
    )
    return printable(f"the sandbox denied {what}")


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
