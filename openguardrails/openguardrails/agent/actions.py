"""One tool call on its way through the altitudes."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any, Self

from openguardrails import edits
from openguardrails.agent import asked_above, grants, learning, shells, typed_input, wording
from openguardrails.agent.approvals import Identity, Outcome, Request
from openguardrails.agent.observer import Observer, Where
from openguardrails.agent.questions import Ask, Reply
from openguardrails.agent.undo.keeper import NO_COPY, Keeper, relies_on_copy
from openguardrails.agent.undo.records import Cause
from openguardrails.agent.waiting import Waiting, WaitingCall
from openguardrails.contract.context import ReadFile
from openguardrails.contract.effects import Effect
from openguardrails.contract.errors import OGRError
from openguardrails.contract.events import GuardEvent, Kind
from openguardrails.contract.frozen import freeze
from openguardrails.contract.verdicts import Finding, Verdict
from openguardrails.contract.wire import new_id
from openguardrails.effects.disk import OneLook
from openguardrails.engine.composition import joined, own_verdict
from openguardrails.state import Moment


class Action(Request):
    """`Session.prepare` makes one. If it has a `question`, put that to the person and call `finish`."""

    def __init__(
        self, session: Observer, tool: str, arguments: Any, where: Where, guard_id: str = ""
    ) -> None:
        super().__init__(session, guard_id or new_id(), arguments)
        self._is_first = not guard_id
        self.tool, self.where = tool, where
        self.is_edited = False
        self._event: GuardEvent | None = None
        self._commands: list[GuardEvent] = []
        self._given: Any = None
        self._has_started = False
        self.keeps_copies = session.guard.keeps_copies  # a host clears it if the tool uses another disk
        self._keeper: Keeper | None = None
        self._starting: list[GuardEvent] | None = None  # the command that the host last said is starting
        self._may_have_run = False

    @classmethod
    def of_command(cls, session: Observer, command: str, cwd: str | None = None, guard_id: str = "") -> Self:
        """A command that no tool call announced. It is judged as it starts."""
        return cls(session, "terminal", {"command": command}, Where(cwd), guard_id)

    def judge(self) -> Self:
        """Judge the call, and again if it must be edited. Then read the scripts that it runs.

        If the host reports each command as it starts, its scripts are read now only for a question's sake.
        """
        try:
            with Moment(), OneLook():
                self._consider(self._whole_verdict())
            if not (self.refusal or self.question):
                self._note_typing()
        except Exception as error:
            self._fail(error)
        return self

    @property
    def effects(self) -> list[Effect]:
        """All that it would do, with that of the scripts that have been read so far."""
        events = [self._event, *self._commands] if self._event else self._commands
        return list(dict.fromkeys(effect for event in events for effect in event.effects))

    def revise(self, arguments: Any) -> None:
        """A host may change the arguments after its hook. They are then judged again."""
        try:
            is_same = self._given == freeze(arguments)
        except OGRError:
            is_same = False
        if not (is_same or self.refusal):
            self.arguments, self.is_edited, self.question = arguments, False, None
            self._starting = None
            self.judge()

    def settle(self, ask: Ask | None = None) -> Outcome:
        """The copy is tried before a question only if its failure would belong in that question."""
        self.keep_copy(only_if_relied_on=self.question is not None)
        return super().settle(ask)

    def finish(self, reply: Reply = None) -> Outcome:
        was_open = self.question is not None
        if super().finish(reply).allowed and was_open:
            self.keep_copy(looks_again=True)  # the files may have changed while the person thought
            super().finish(None)  # if it fails only now, there is nobody left to ask
        if self.refusal and self._keeper and not self._may_have_run:
            self._keeper.discard()
        self._may_have_run |= not self.refusal
        return self.outcome

    def keep_copy(self, *, only_if_relied_on: bool = False, looks_again: bool = False) -> None:
        """Keep what it would lose, once. If the verdict relied on a copy that can't be made, open a question."""
        try:
            events = self._about_to_run() if self.keeps_copies and not self.refusal else []
            if not events or (only_if_relied_on and not relies_on_copy(events)):
                return
            self._keeper = self._keeper or Keeper(self.session.guard.copies, self._cause)
            failure = self._keeper.keep([replace(event) for event in events] if looks_again else events)
            if failure and NO_COPY not in self.verdict.rules:
                self._add(events[0], failure)
        except Exception as error:
            self._fail(error)

    def object_to(self, finding: Finding) -> None:
        """Add what only the host's adapter knows against the call."""
        self._add(self._as_judged(), finding)
        if self.refusal:
            self.finish()

    def _add(self, event: GuardEvent, finding: Finding) -> None:
        verdict = self.session.guard.conclude(event, own_verdict(event, finding))
        if verdict.stops:
            self._consider(replace(joined(self.verdict, verdict), modifications=self.verdict.modifications))

    def has_ended(self) -> None:
        """The tool has returned. If a delete didn't happen, this puts its copy out of later edits' reach at once."""
        self._starting, self._may_have_run = [], True
        if self._keeper:
            self._keeper.part_from_originals()

    def command_starts(
        self,
        command: str,
        *,
        ask: Ask | None = None,
        cwd: str | None = None,
        environment: Mapping[str, str] | None = None,
        read_file: ReadFile | None = None,
    ) -> Outcome:
        """One of the action's shell commands is about to run. Its scripts are read as they are now.

        If it runs on another machine, `read_file` fetches them from there.
        """
        self.where = self.where._replace(read_file=read_file)
        variables = self.where.environment if environment is None else environment
        return self._later(command, Where(self._folder(cwd), variables, read_file=read_file), ask)

    def program_starts(self, argv: Sequence[str], cwd: str, *, ask: Ask | None = None) -> Outcome:
        """A sandbox saw a program start. One approval covers all that the action starts, short of a block."""
        self._has_started = True
        return self._later(argv, Where(cwd, watched=True), ask)

    def was_denied(self, kind: Kind, payload: Mapping[str, Any], *findings: Finding) -> None:
        """Record what a sandbox denied the action. It goes on, so this doesn't stop what it does next."""
        event = GuardEvent(kind, guard_id=self.guard_id)
        denial = reduce(joined, (own_verdict(event, finding) for finding in findings))
        self.session.observe(kind, payload, self.guard_id, Where(watched=True), floor=denial)

    def _folder(self, workdir: object) -> str | None:
        """Where a command of this action runs, if that is known."""
        if not (workdir and isinstance(workdir, str)):
            return self.where.cwd
        return os.path.join(self.where.cwd or self.session.cwd, os.path.expanduser(workdir))

    def _later(self, command: str | Sequence[str], where: Where, ask: Ask | None) -> Outcome:
        if self.refusal:
            return self.outcome
        self._starting = []
        verdict = self._judge_command(command, where)
        try:
            if verdict.decision == "block" or (verdict.stops and not (where.watched and self.approved)):
                self._consider(joined(self.verdict, verdict))
        except Exception as error:
            self._fail(error)
        return self.settle(ask)

    def _whole_verdict(self) -> Verdict:
        verdict = self._judge_call()
        is_edit = verdict.modifications or verdict.decision in ("redact", "modify")
        if verdict.decision != "block" and is_edit:
            verdict = self._edit(verdict)
        if verdict.decision != "block" and (verdict.stops or not self.where.reports_commands):
            verdict = self._read_scripts(verdict)
        return verdict

    def _judge_call(self) -> Verdict:
        session, self._event = self.session, None

        def payload() -> Mapping[str, Any]:
            given = freeze({"name": self.tool, "arguments": self.arguments})
            self._given = self._given if self.is_edited else given["arguments"]
            return typed_input.whole_line(session.guard, session.id, given)

        def keep(event: GuardEvent, _: Verdict) -> None:
            self._event = event if event.context else None

        objection = session.guard.definitions.objection(self.tool)
        first, self._is_first = self._is_first, False
        return session.observe(
            "tool_call", payload, self.guard_id, self.where, learn=keep, floor=objection, first=first
        )

    def _edit(self, verdict: Verdict) -> Verdict:
        try:
            self.arguments = edits.apply(verdict, {"name": self.tool, "arguments": self.arguments})[
                "arguments"
            ]
        except OGRError as error:
            self.refusal = wording.not_editable(error)
            return verdict
        self.is_edited = True
        again = self._judge_call()
        return replace(again, modifications=verdict.modifications) if again.stops else verdict

    def _read_scripts(self, verdict: Verdict) -> Verdict:
        if not (self._event and self.session.guard.local):
            return verdict
        call = self._event.call
        is_served_here = call.name.startswith("mcp_") and not call.other_machine()
        if not (call.profile.source == "file" or is_served_here):  # it runs elsewhere, or runs nothing
            return verdict
        where = self.where._replace(cwd=self._folder(call.workdir()))
        for command in call.programs(self._event.places):
            if (later := self._judge_command(command, where)).stops:
                verdict = replace(joined(verdict, later), modifications=verdict.modifications)
        return verdict

    def _judge_command(self, command: str | Sequence[str], where: Where) -> Verdict:
        def keep(event: GuardEvent, _: Verdict) -> None:
            self._commands += [event] if event.context and not where.watched else []
            if self._starting is not None and event.context and not where.read_file:
                self._starting = [event]

        payload = self.session.exec_payload(command, where.cwd)
        return self.session.observe("exec", payload, self.guard_id, where, learn=keep)

    def _about_to_run(self) -> list[GuardEvent]:
        """The events whose losses come next. Where the host reports commands, each has its own turn."""
        if self._starting is not None:
            return self._starting
        return [self._event, *self._commands] if self._event and not self.where.reports_commands else []

    def _cause(self) -> Cause:
        return Cause(self._in_words(), self.session.id, self.guard_id)

    def _note_typing(self) -> None:
        if self._event:
            typed_input.sent(self.session.guard.store, self.session.id, self._event.call)

    def _as_judged(self) -> GuardEvent:
        payload = {"name": self.tool, "arguments": self.arguments}
        return self._event or self.session.event("tool_call", payload, self.guard_id, self.where)

    def _identity(self) -> Identity:
        call = self._as_judged()
        context = call.surroundings._replace(read_file=self.where.read_file, reads_scripts=True)
        call = replace(call, context=context)
        return Identity(grants.fingerprint(call), grants.meaning(call), grants.links(call))

    def _in_words(self) -> str:
        event = self._as_judged()
        call = event.call
        command_key = call.profile.commands[0] if grants.is_plain_shell(call) else ""
        action = wording.whole_action(call.name, grants.essential(call.arguments), command_key)
        folder = grants.starting_folder(event.surroundings)
        return wording.in_folder(action, folder) if command_key and folder != self.session.cwd else action

    def _on_approval(self) -> None:
        self._note_typing()
        self._tell_proxies(self.verdict.rules)
        call = learning.with_scripts_read(self._as_judged())
        learning.from_approval(
            self.session.guard, call, self.verdict.rules, is_guessed=self.session.is_guessed
        )

    def _on_waiting(self) -> None:
        with suppress(OGRError):  # a later `approved` then stands alone in the trail
            call = WaitingCall(self.session.guard.store, self.session.id, self.tool, self.arguments)
            call.put(Waiting(self.guard_id, self.verdict.rules, self.hold_id))
            self._tell_proxies(() if self.hold_id else self.verdict.rules)

    def _tell_proxies(self, rules: Sequence[str]) -> None:
        if self.session.hears_user and self._event and self._event.call.profile.source != "file":
            asked_above.note(self.session.guard.store, self.tool, self.arguments, rules)

    def _on_refusal(self) -> None:
        if not self._has_started:
            with suppress(OGRError):  # later commands are then judged both with it and without it
                shells.take_back(self.session.guard.store, self.session.id, self.guard_id)
