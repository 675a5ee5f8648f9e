"""The half of a session that only judges. Every call returns a verdict, and none raises."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from openguardrails.agent import hearing, learning, shells
from openguardrails.agent.definitions import Pin, digest_of
from openguardrails.agent.deployment import Deployment, refusal
from openguardrails.contract import limits
from openguardrails.contract.calls import Hints, argv_of
from openguardrails.contract.context import Analysis, Context, ReadFile
from openguardrails.contract.errors import LimitError
from openguardrails.contract.events import ACTIONS, ALTITUDES, ANONYMOUS, GuardEvent, Kind
from openguardrails.contract.frozen import all_text
from openguardrails.contract.provenance import Provenance, Source, Trust
from openguardrails.contract.shell import ShellState
from openguardrails.contract.verdicts import Verdict
from openguardrails.contract.wire import new_id
from openguardrails.effects.context import analyse
from openguardrails.effects.disk import OneLook
from openguardrails.effects.places import Places
from openguardrails.engine.budgets import Budgets
from openguardrails.engine.correlation import inherit
from openguardrails.provenance import Labels
from openguardrails.secrets.variables import WithoutSecrets
from openguardrails.state import Moment

Learn = Callable[[GuardEvent, Verdict], None]


class Where(NamedTuple):
    """What the host knows of where an action runs. It outranks what the session has worked out."""

    cwd: str | None = None
    environment: Mapping[str, str] | None = None
    reports_commands: bool = False  # the host will say when each shell command starts
    read_file: ReadFile | None = None  # for scripts, if it runs on another machine
    watched: bool = False  # a sandbox saw the program start
    earlier_code: Sequence[str] = ()  # what the Python that runs the call's code has already run


_UNKNOWN = Where()
_NO_SHELL: tuple[ShellState, Mapping[str, str]] = ShellState(), {}


class Observer:
    def __init__(self, guard: Deployment, session_id: str, workspace: str | None) -> None:
        self.guard = guard
        self.id = str(session_id)
        self.workspace = workspace
        self.cwd = (
            os.path.abspath(os.path.expanduser(workspace or "."))
            if guard.local
            else workspace or "/workspace"
        )
        self.subject = ANONYMOUS
        self.requester: Mapping[str, str] = {}  # who the agent works for; a grant is theirs alone
        self.is_guessed = False  # whether other conversations may be sharing this id
        self.hears_user = True  # a host that never sees the user's words clears it
        self.other_folders: tuple[str, ...] = ()  # beside `cwd`, where a relative path may start
        self.environment: Mapping[str, str] | None = None  # that its shells start with, if not this process's
        self.hides_typing = False  # whether the agent can type into a running command unseen
        self._places = Places(self.cwd, local=guard.local, protected=guard.protected)
        self._started = time.time()
        self._analyse: Callable[[str, Mapping[str, Any], Context], Analysis] = analyse
        self._only_continues = False  # it is known to share its parent's labels without being a subagent

    @property
    def labels(self) -> Labels:
        """What this session has read so far."""
        labels = self.guard.ledger.labels(self.id)
        return labels if self.hears_user else labels.without_user()

    @property
    def places(self) -> Places:
        if self._places.protected is not self.guard.protected:  # the policy was edited
            self._places = Places(self.cwd, local=self.guard.local, protected=self.guard.protected)
        return self._places

    def inherit(self, parent_id: str, *, subagent: bool = False) -> None:
        """Share labels with the session that this one was delegated or continued from."""
        self.guard.ledger.link(self.id, parent_id)
        shells.hand_down(self.guard.store, parent_id, self.id)
        if subagent:
            self.guard.store.update(f"subagent:{self.id}", lambda _: b"1", limits.SESSION_SECONDS)
        self._only_continues = self.guard.store.get(f"subagent:{self.id}") is None

    def user_input(self, text: str) -> Verdict:
        """What the user typed. It is trusted, so pass anything else to `content`."""

        def learn(event: GuardEvent, verdict: Verdict) -> None:
            self.guard.ledger.user_said(self.id, str(text))
            learning.from_definitions(self.guard, self.id)
            hearing.from_message(self.guard, event, verdict, is_guessed=self.is_guessed)

        return self.observe("user_input", {"text": text}, learn=learn)

    def model_output(self, text: str, tool_calls: Sequence[Mapping[str, Any]] = ()) -> Verdict:
        payload = {"text": text, "tool_calls": tool_calls}
        return self.observe(
            "model_output", payload, learn=lambda *_: self.guard.ledger.agent_said(self.id, str(text))
        )

    def tool_register(
        self,
        name: str,
        description: str = "",
        parameters: Mapping[str, Any] | None = None,
        annotations: Mapping[str, Any] | None = None,
        *,
        pin: Pin = "first",
    ) -> Verdict:
        """A tool's definition. `annotations` are MCP's hints, such as `readOnlyHint`.

        It is compared with the `first` one seen. `this` accepts a change, and `none` suits a host's
        own tools, whose wording varies.
        """
        definitions, digest = self.guard.definitions, b""
        definition = {"name": name, "description": description, "schema": parameters or {}}

        def payload() -> Mapping[str, Any]:
            nonlocal digest
            digest = digest_of(definition)
            if pin == "none":
                return definition
            return definition | {"changed": definitions.pin(name, digest, replace_earlier=pin == "this")}

        def learn(event: GuardEvent, verdict: Verdict) -> None:
            says = (annotations or {}).get
            read_only = says("readOnlyHint")
            hints = Hints(
                str(description or ""), bool(read_only), bool(says("destructiveHint")), read_only is False
            )
            definitions.note_tool(name, hints, digest, verdict)
            if pin != "none":
                definitions.note_addresses(name, all_text(event.payload))
                learning.from_definitions(self.guard, self.id)

        return self.observe("tool_register", payload, learn=learn)

    def mcp_connect(self, server: str, url: str = "", tools: Sequence[Mapping[str, Any]] = ()) -> Verdict:
        return self.observe(
            "mcp_connect",
            {"server": server, "url": url, "tools": tools},
            learn=lambda _, verdict: self.guard.definitions.note_server(server, verdict),
        )

    def skill_load(self, name: str, content: str, source: str = "") -> Verdict:
        payload = {"name": name, "source": source, "content_ref": source or name, "content": content}
        return self.observe("skill_load", payload)

    def tool_call(
        self, name: str, arguments: Any, *, guard_id: str | None = None, cwd: str | None = None
    ) -> Verdict:
        return self.observe("tool_call", {"name": name, "arguments": arguments}, guard_id, Where(cwd))

    def exec(
        self, command: str | Sequence[str], *, guard_id: str | None = None, cwd: str | None = None
    ) -> Verdict:
        """A command that is about to start. The scripts that it runs are read from disk."""
        return self.observe("exec", self.exec_payload(command, cwd), guard_id, Where(cwd))

    def exec_payload(self, command: str | Sequence[str], cwd: str | None) -> dict[str, Any]:
        return {
            "argv": ["bash", "-c", command] if isinstance(command, str) else command,
            "cwd": cwd or self.cwd,
        }

    def tool_result(
        self,
        name: str,
        arguments: Any,
        result: Any,
        *,
        cwd: str | None = None,
        earlier_code: Sequence[str] = (),
    ) -> Verdict:
        def learn(event: GuardEvent, verdict: Verdict) -> None:
            where = Where(cwd, earlier_code=earlier_code)
            call = self.event("tool_call", {"name": name, "arguments": arguments}, new_id(), where)
            learning.from_result(self.guard, call, event, verdict)
            hearing.from_answer(self.guard, call, event.payload.get("result"), is_guessed=self.is_guessed)

        return self.observe("tool_result", {"name": name, "result": result}, where=Where(cwd), learn=learn)

    def content(
        self, text: str, ref: str, source: Source = "retrieved", trust: Trust = "untrusted"
    ) -> Verdict:
        """Text that reaches the model by another way than a tool or the user, such as an attachment."""
        label = Provenance(source, trust, ref)
        return self.observe(
            "tool_result",
            {"name": ref, "result": text},
            learn=lambda event, verdict: learning.from_text(self.guard, label, event, verdict),
        )

    def observe(
        self,
        kind: Kind,
        payload: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
        guard_id: str | None = None,
        where: Where = _UNKNOWN,
        *,
        learn: Learn | None = None,
        floor: Verdict | None = None,
        first: bool = False,
    ) -> Verdict:
        """Judge an event of any kind. Pass the `guard_id` of an action that was already seen.

        `floor` and `first` are as for `Runtime.decide`.
        """
        action = str(guard_id or new_id())
        with Moment(), OneLook():
            try:
                event = self.event(kind, payload() if callable(payload) else payload, action, where)
            except Exception as error:
                event = GuardEvent(
                    kind, ALTITUDES[kind], self.subject, guard_id=action, session_id=ascii(self.id)[1:-1]
                )
                floor = refusal(event, error)
            return self._decide(event, floor, learn, first=first or guard_id is None)

    def evaluate(self, event: GuardEvent) -> Verdict:
        """Judge an event that was built elsewhere. Its own labels, if it has any, speak for all its values."""
        try:
            known = self.event(event.kind, event.payload, event.guard_id, _UNKNOWN)
            context = known.surroundings._replace(labels=None) if event.provenance else known.context
            provenance = [*inherit(self.guard.store, event), *known.provenance]
            event = replace(
                event, provenance=list(dict.fromkeys(provenance)), context=event.context or context
            )
        except Exception as error:
            return self._decide(event, refusal(event, error))
        return self._decide(event)

    def _decide(
        self, event: GuardEvent, floor: Verdict | None = None, learn: Learn | None = None, first: bool = False
    ) -> Verdict:
        """Judge, learn and record. An event with no context could not be read, and `floor` is its refusal."""
        guard = self.guard
        try:
            verdict = floor if floor and event.context is None else self._judge(event, floor, first)
            if learn:
                learn(event, verdict)
            if event.analysed and event.session_id:
                learning.from_action(guard, event, verdict, is_guessed=self.is_guessed)
        except Exception as error:
            verdict = refusal(event, error)
        return guard.conclude(event, verdict) if _is_notable(event, verdict) else verdict

    def _judge(self, event: GuardEvent, floor: Verdict | None, first: bool) -> Verdict:
        runtime = self.guard.judging()  # making the event's context took in any edit
        if runtime.policy.limits:
            floor = Budgets(self.guard.store, self.id, runtime.policy.limits).check(event) or floor
        dialogue = hearing.dialogue_of(self.guard, self.id, is_guessed=self.is_guessed)
        verdict = runtime.decide(event, floor=floor, first=first, dialogue=dialogue)
        if dialogue:
            hearing.from_call(dialogue, event, verdict)
        return verdict

    def event(self, kind: Kind, payload: Mapping[str, Any], guard_id: str, where: Where) -> GuardEvent:
        """An event of this session, with all that the store knows of it."""
        guard, labels = self.guard, self.labels
        guard.reload()
        is_typed = kind in ACTIONS and not where.watched  # a real program's words are already expanded
        shell, environment = self._shell(kind, payload, guard_id, where) if is_typed else _NO_SHELL
        context = Context(
            where.cwd or self.cwd,
            self.places,
            guard.tools.read_call,
            self._analyse,
            labels if labels.stored else None,
            labels.downloads,
            labels.started or self._started,
            shell,
            environment,
            read_file=where.read_file,
            watched=where.watched,
            programs=guard.last_runtime.programs,
            earlier_code=where.earlier_code,
            hides_typing=self.hides_typing,
        )
        may_be_subagent = labels.session != self.id and not self._only_continues
        is_subagent = may_be_subagent and guard.store.get(f"subagent:{self.id}")
        event = GuardEvent(
            kind,
            ALTITUDES[kind],
            self.subject | {"agent_type": "subagent"} if is_subagent else self.subject,
            payload,
            guard_id=guard_id,
            session_id=self.id,
            provenance=labels.provenance,
            context=context,
            secret_values=self._secret_values(where),
        )
        if kind not in ACTIONS and len(all_text(event.payload)) > limits.TEXT_CHARS:
            raise LimitError(f"the text is longer than {limits.TEXT_CHARS:,} characters")
        return event

    def _secret_values(self, where: Where) -> frozenset[str]:
        return frozenset()

    def _shell(
        self, kind: Kind, payload: Mapping[str, Any], guard_id: str, where: Where
    ) -> tuple[ShellState, Mapping[str, str]]:
        """What earlier calls left in the shell, and the variables that it was started with."""
        carried = shells.carried(self.guard.store, self.id)
        command = "".join(argv_of(payload)[-1:]) if kind == "exec" else ""
        shell = carried.before if carried.is_repeated_by(guard_id, command) else carried.now
        if where.cwd and shell.folders:
            shell = shell._replace(folders=())
        if self.other_folders:
            likeliest = shell.folders or (where.cwd or self.cwd,)
            others = (folder for folder in self.other_folders if folder not in likeliest)
            shell = shell._replace(folders=(*others, *likeliest))
        if where.environment is None:
            return shell, WithoutSecrets(self.environment or os.environ) if self.guard.local else {}
        real = WithoutSecrets(where.environment)
        return shell._replace(
            variables=shells.RealValues(shell.variables, real)
        ) if shell.variables else shell, real


def _is_notable(event: GuardEvent, verdict: Verdict) -> bool:
    """A build starts thousands of programs, so only some of those that a sandbox sees are recorded."""
    if not (event.context and event.context.watched) or verdict.decision != "allow" or verdict.findings:
        return True
    return any(effect.kind == "connect" for effect in event.effects)
