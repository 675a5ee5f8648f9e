"""Judge what a sandboxed command really starts, ask about its hosts, and record what the sandbox denied it."""

import os
import shlex
import threading
from collections.abc import Callable

from openguardrails import Action, Finding
from openguardrails._util import addresses
from openguardrails._util.recent import Recent
from openguardrails.agent.questions import Ask, Question, Reply
from openguardrails_sandbox import indexes
from openguardrails_sandbox.srt.connections import Connection, findings_for
from openguardrails_sandbox.srt.denials import Denial
from openguardrails_sandbox.srt.seccomp import Execution

_PIPES, _PER_PIPE, _STAGES = 256, 4, 5
_MOST_REFUSALS = 5  # of hosts, after which an action asks about no more


class Watch:
    """One command's watcher. What needs approval is put to `ask`, or else held."""

    def __init__(
        self, action: Action, *, ask: Ask | None = None, ignore: Callable[[Execution], bool] = lambda _: False
    ) -> None:
        self.action, self.ask = action, ask
        self.denials: list[Denial] = []
        self._ignore, self._pipes = ignore, Pipes()
        self._asking = threading.Lock()  # a person is shown one question at a time
        self._connections: dict[tuple[str, ...], Connection] = {}

    def refusal(self, execution: Execution) -> str:
        """Why the program must not start, or an empty string."""
        if self._ignore(execution) or _is_git_at_work(execution):
            return ""
        pipeline = self._pipes.around(execution)
        argv = ["bash", "-c", pipeline] if pipeline else execution.argv
        return self.action.program_starts(argv, execution.cwd, ask=self.ask and self._ask_in_turn).message

    def may_connect(self, denial: Denial) -> bool:
        """Whether a person allows what the policy didn't. One answer holds for the rest of the action."""
        action = self.action
        listed = action.session.guard.policy.sandbox.egress_allowlist
        if addresses.allowed(denial.target, denial.port, listed):  # since the command started
            return True
        with self._asking:
            key = self._key(denial)
            connection = self._connections.get(key)
            if connection.was_decided() if connection else self._may_ask(denial):
                connection = self._connections[key] = Connection(action, denial)
                connection.settle(self.ask)
            return connection is not None and connection.outcome.allowed

    def answer_about(self, denial: Denial) -> str:
        """What became of the question about a host, for the agent. It waits while one is open."""
        with self._asking:
            connection = self._connections.get(self._key(denial))
        return connection.refusal if connection else ""

    def denied(self, denial: Denial) -> None:
        self.denials.append(denial)
        if denial.port:
            findings = findings_for(denial, self.action.session.guard.policy)
        else:
            findings = [Finding("sandbox-write", "block", "security.sandbox_escape", str(denial))]
        self.action.was_denied("network" if denial.port else "file", denial.payload, *findings)

    def _may_ask(self, denial: Denial) -> bool:
        own = (each for each in self._connections.values() if each.guard_id == self.action.guard_id)
        return bool(denial.entry) and sum(bool(each.refusal) for each in own) < _MOST_REFUSALS

    def _key(self, denial: Denial) -> tuple[str, ...]:
        return self.action.guard_id, *indexes.needed_with(denial.entry)

    def _ask_in_turn(self, question: Question) -> Reply:
        with self._asking:
            return self.ask(question) if self.ask else None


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
