"""One conversation's view of a guard."""

from collections.abc import Mapping
from typing import Any

from openguardrails import edits
from openguardrails.agent import learning, shells, wording
from openguardrails.agent.actions import Action
from openguardrails.agent.approvals import Outcome
from openguardrails.agent.observer import Observer, Where
from openguardrails.agent.questions import Ask
from openguardrails.contract.errors import OGRError
from openguardrails.contract.verdicts import Verdict
from openguardrails.contract.wire import new_id


class Session(Observer):
    """`authorize` and `screen` enforce. `tool_call` and its siblings only judge."""

    def authorize(
        self,
        name: str,
        arguments: Any,
        *,
        ask: Ask | None = None,
        cwd: str | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Decide whether a tool call may run, reading the scripts that it starts. It never raises.

        If a person must approve, `ask` puts the question. With no `ask` the call is held, and passes
        once after a release. Give the `cwd` and `environment` that it will really have, if you know them.
        """
        return Action(self, name, arguments, Where(cwd, environment)).judge().settle(ask)

    def prepare(
        self,
        name: str,
        arguments: Any,
        *,
        cwd: str | None = None,
        environment: Mapping[str, str] | None = None,
        reports_commands: bool = False,
        settles_later: bool = False,
    ) -> Action:
        """The first half of `authorize`, for a host that asks by itself. `Action.finish` is the second.

        With `reports_commands`, the host will call `Action.command_starts` for each shell command.
        With `settles_later`, it will call `Action.settle` just before the tool runs, so no copy is kept yet.
        """
        action = Action(self, name, arguments, Where(cwd, environment, reports_commands)).judge()
        if not settles_later:
            action.keep_copy()
        action.redeem()
        return action

    def approved(self, name: str, arguments: Any, *, cwd: str | None = None) -> None:
        """A person approved this call. It stands in for `Action.finish(True)` in another process."""
        payload = {"name": name, "arguments": arguments}
        call = self.event("tool_call", payload, new_id(), Where(cwd))
        carried = shells.carried(self.guard.store, self.id)
        if carried.is_repeated_by(call.guard_id, "".join(call.call.commands())):
            call = self.event("tool_call", payload, carried.last.guard_id, Where(cwd))
        learning.from_approval(self.guard, learning.with_scripts_read(call), is_guessed=self.is_guessed)

    def screen(self, name: str, arguments: Any, result: Any, *, cwd: str | None = None) -> Any:
        """A tool's result as the model may see it: masked, or replaced by a note that says why not."""
        return screened(self.tool_result(name, arguments, result, cwd=cwd), "result", result, RESULT)


RESULT = "result; the tool did run"


def screened(verdict: Verdict, key: str, value: Any, what: str) -> Any:
    """The value under `key` of a payload, as it may go on. `what` names it in the note, if it is withheld."""
    if verdict.decision == "allow":
        return value
    if verdict.stops:
        return wording.withheld(what, verdict.explain())
    try:
        return edits.apply(verdict, {key: value})[key]
    except OGRError as error:
        return wording.withheld(what, str(error))
