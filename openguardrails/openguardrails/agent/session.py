"""One conversation's view of a guard."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from openguardrails import edits
from openguardrails.agent import learning, shells, wording
from openguardrails.agent.actions import Action
from openguardrails.agent.approvals import Outcome, note_answer
from openguardrails.agent.deployment import Deployment
from openguardrails.agent.known_secrets import KnownSecrets
from openguardrails.agent.observer import Observer, Where
from openguardrails.agent.own_env_files import OwnEnvFiles
from openguardrails.agent.questions import Approval, Ask
from openguardrails.agent.waiting import Waiting, WaitingCall
from openguardrails.contract.errors import OGRError
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.frozen import all_text
from openguardrails.contract.secret_names import is_secret_variable
from openguardrails.contract.verdicts import Verdict
from openguardrails.contract.wire import new_id
from openguardrails.secrets import known, printed
from openguardrails.state import Moment

_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]{3,}")
_printed: ContextVar[known.Values] = ContextVar("what the result being judged prints", default=known.NONE)


class Session(Observer):
    """`authorize` and `screen` enforce. `tool_call` and its siblings only judge."""

    def __init__(self, guard: Deployment, session_id: str, workspace: str | None) -> None:
        super().__init__(guard, session_id, workspace)
        self._secrets = KnownSecrets(self.cwd)
        self._env_files = OwnEnvFiles(guard.store, self.id)
        self._analyse = self._env_files.analyse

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
        earlier_code: Sequence[str] = (),
    ) -> Action:
        """The first half of `authorize`, for a host that asks by itself. `Action.finish` is the second.

        With `reports_commands`, the host will call `Action.command_starts` for each shell command.
        With `settles_later`, it will call `Action.settle` just before the tool runs, so no copy is kept yet.
        If the call's Python code runs in a process that lasts, `earlier_code` is what that has run so far.
        """
        where = Where(cwd, environment, reports_commands, earlier_code=earlier_code)
        action = Action(self, name, arguments, where).judge()
        if not settles_later:
            action.keep_copy()
        action.redeem()
        return action

    def approved(self, name: str, arguments: Any, *, cwd: str | None = None) -> None:
        """A person approved this call. It stands in for `Action.finish(True)` in another process."""
        payload = {"name": name, "arguments": arguments}
        waiting = WaitingCall(self.guard.store, self.id, name, arguments).take() or Waiting(new_id(), [])
        call = self.event("tool_call", payload, waiting.guard_id, Where(cwd))
        carried = shells.carried(self.guard.store, self.id)
        if carried.is_repeated_by(call.guard_id, "".join(call.call.commands())):
            call = self.event("tool_call", payload, carried.last.guard_id, Where(cwd))
        if waiting.hold_id:
            self.guard.holds.withdraw(waiting.hold_id, waiting.guard_id)
        note_answer(self, waiting.guard_id, Approval())
        call = learning.with_scripts_read(call)
        learning.from_approval(self.guard, call, waiting.rules, is_guessed=self.is_guessed)

    def is_being_asked(self, name: str, arguments: Any) -> bool:
        """Whether `prepare` left the host a question about this call, in any process."""
        waiting = WaitingCall(self.guard.store, self.id, name, arguments).get()
        return bool(waiting and not waiting.hold_id)

    def screen(self, name: str, arguments: Any, result: Any, *, cwd: str | None = None) -> Any:
        """A tool's result as the model may see it: masked, or replaced by a note that says why not."""
        return screened(self.tool_result(name, arguments, result, cwd=cwd), "result", result, RESULT)

    def keep_secret(self, values: known.Values) -> None:
        """Mask these wherever they appear, as the secrets in the environment are."""
        self._secrets.add(values)

    def tool_result(
        self,
        name: str,
        arguments: Any,
        result: Any,
        *,
        cwd: str | None = None,
        earlier_code: Sequence[str] = (),
    ) -> Verdict:
        with Moment():
            values = known.NONE
            with suppress(Exception):  # judging the result meets the same fault, and refuses it
                values = self._printed_by(name, arguments, result, cwd)
                self._env_files.call_ended(arguments)
            token = _printed.set(values)
            try:
                return super().tool_result(name, arguments, result, cwd=cwd, earlier_code=earlier_code)
            finally:
                _printed.reset(token)

    def _secret_values(self, where: Where) -> known.Values:
        variables = where.environment or self.environment
        values = self._secrets.values(self.places, None if where.watched else where.cwd, variables)
        values = values | self.guard.own_secrets if self.guard.own_secrets else values
        return values | _printed.get() if _printed.get() else values

    def evaluate(self, event: GuardEvent) -> Verdict:
        values = self._secrets.values(self.places, None, None) | self.guard.own_secrets
        return super().evaluate(replace(event, secret_values=values))

    def _judge(self, event: GuardEvent, floor: Verdict | None, first: bool) -> Verdict:
        verdict = super()._judge(event, floor, first)
        if event.kind == "tool_call" and event.analysed and verdict.decision != "block":
            self._env_files.call_may_run(event)
        return verdict

    def _printed_by(self, name: str, arguments: Any, result: Any, cwd: str | None) -> known.Values:
        """The values in the result, if the call prints a secret variable."""
        text = all_text(arguments)
        if not any(map(is_secret_variable, _VARIABLE.findall(text))):
            return known.NONE
        call = self.event("tool_call", {"name": name, "arguments": arguments}, new_id(), Where(cwd))
        if any(effect.how == "show" and is_secret_variable(effect.target) for effect in call.effects):
            return printed.values_in(result, text)
        return known.NONE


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
