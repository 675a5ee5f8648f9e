"""One conversation's view of a guard. Every call returns a verdict, and none raises."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Literal

from openguardrails import limits, secrets
from openguardrails.composition import tighten
from openguardrails.context import Context
from openguardrails.effects.model import downloads_in
from openguardrails.effects.places import Places
from openguardrails.errors import LimitError
from openguardrails.frozen import FrozenDict, all_text
from openguardrails.models import (
    ACTIONS,
    ALTITUDES,
    ANONYMOUS,
    GuardEvent,
    Kind,
    Provenance,
    Source,
    Trust,
    Verdict,
    new_id,
)
from openguardrails.oversight.budgets import Budgets
from openguardrails.provenance import Labels

if TYPE_CHECKING:
    from openguardrails.guard import Guard

Learn = Callable[[GuardEvent, Verdict], None]
_SUBAGENT = FrozenDict(agent_id="agent", agent_type="subagent")


class Session:
    def __init__(self, guard: "Guard", session_id: str, workspace: str | None) -> None:
        self.guard = guard
        self.id = str(session_id)
        self.workspace = workspace
        self.cwd = (
            os.path.abspath(os.path.expanduser(workspace or "."))
            if guard.local
            else workspace or "/workspace"
        )
        self._places = Places(self.cwd, local=guard.local, protected=guard.protected)
        self._started = time.time()
        self.subject = ANONYMOUS

    @property
    def labels(self) -> Labels:
        """What this session has read so far."""
        return self.guard.ledger.labels(self.id)

    def inherit(self, parent_id: str, *, subagent: bool = False) -> None:
        """Share labels with the session that this one was delegated or continued from."""
        self.guard.ledger.link(self.id, parent_id)
        if subagent:
            self.subject = _SUBAGENT

    def approved(self, name: str, arguments: Any, *, cwd: str | None = None) -> None:
        """A person approved this call. The downloaded programs that it runs need no second approval."""
        call = GuardEvent(
            "tool_call",
            payload={"name": name, "arguments": arguments},
            context=self.context(self.labels, cwd),
        )
        urls = {secrets.mask(effect.target) for effect in call.effects if effect.kind == "run"}
        if urls:
            self.guard.ledger.trust_downloads(self.id, urls)

    def user_input(self, text: str) -> Verdict:
        """What the user typed. It is trusted, so pass anything else to `content`."""
        return self.observe(
            "user_input", {"text": text}, learn=lambda *_: self.guard.ledger.user_said(self.id, str(text))
        )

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
        pin: Literal["first", "this", "none"] = "first",
    ) -> Verdict:
        """A tool's definition. `annotations` are MCP's hints, such as `readOnlyHint`.

        It is compared with the `first` one seen. `this` accepts a change, and `none` suits a host's
        own tools, whose wording varies.
        """
        definition = {"name": name, "description": description, "schema": parameters or {}}

        def payload() -> Mapping[str, Any]:
            self.guard.tools.register(name, description or "", annotations)
            if pin == "none":
                return definition
            digest = sha256(json.dumps(definition, sort_keys=True, default=str).encode()).digest()
            key, keep = f"definition:{name}", pin == "first"
            pinned = self.guard.store.update(
                key, lambda old: (keep and old) or digest, limits.SESSION_SECONDS
            )
            return definition | {"changed": pinned != digest}

        return self.observe("tool_register", payload)

    def mcp_connect(self, server: str, url: str = "", tools: Sequence[Mapping[str, Any]] = ()) -> Verdict:
        return self.observe("mcp_connect", {"server": server, "url": url, "tools": tools})

    def skill_load(self, name: str, content: str, source: str = "") -> Verdict:
        payload = {"name": name, "source": source, "content_ref": source or name, "content": content}
        return self.observe("skill_load", payload)

    def tool_call(
        self, name: str, arguments: Any, *, guard_id: str | None = None, cwd: str | None = None
    ) -> Verdict:
        payload = {"name": name, "arguments": arguments}
        return self.observe("tool_call", payload, guard_id=guard_id, cwd=cwd, learn=self._note_downloads)

    def exec(
        self, command: str | Sequence[str], *, guard_id: str | None = None, cwd: str | None = None
    ) -> Verdict:
        """A command that is about to start. The scripts that it runs are read from disk."""
        argv = ["bash", "-c", command] if isinstance(command, str) else command
        payload = {"argv": argv, "cwd": cwd or self.cwd}
        return self.observe("exec", payload, guard_id=guard_id, cwd=cwd, learn=self._note_downloads)

    def tool_result(self, name: str, arguments: Any, result: Any, *, cwd: str | None = None) -> Verdict:
        def learn(event: GuardEvent, verdict: Verdict) -> None:
            from openguardrails.provenance.sources import answer_in, source_of

            call = GuardEvent(
                "tool_call", payload={"name": name, "arguments": arguments}, context=event.context
            )
            self._remember(source_of(call), event, verdict, call.payload["arguments"])
            if answer := answer_in(call, event.payload["result"]):
                self.guard.ledger.agent_said(self.id, all_text(call.payload["arguments"]))
                self.guard.ledger.user_said(self.id, answer)
            if budget := self.guard.policy.limits:
                Budgets(self.guard.store, self.id, budget).saw_result(call, event.payload["result"])

        return self.observe("tool_result", {"name": name, "result": result}, cwd=cwd, learn=learn)

    def content(
        self, text: str, ref: str, source: Source = "retrieved", trust: Trust = "untrusted"
    ) -> Verdict:
        """Text that reaches the model by another way than a tool or the user, such as an attachment."""
        return self.observe(
            "tool_result",
            {"name": ref, "result": text},
            learn=lambda event, verdict: self._remember(Provenance(source, trust, ref), event, verdict),
        )

    def observe(
        self,
        kind: Kind,
        payload: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
        *,
        guard_id: str | None = None,
        cwd: str | None = None,
        learn: Learn | None = None,
    ) -> Verdict:
        """Judge an event of any kind. Pass the `guard_id` of an action that was already seen."""
        guard, event = self.guard, None
        altitude, action = ALTITUDES[kind], str(guard_id or new_id())
        try:
            runtime = guard.runtime
            labels = guard.ledger.labels(self.id)
            data = payload() if callable(payload) else payload
            event = GuardEvent.observed(
                kind, self.subject, data, action, self.id, labels.provenance, self.context(labels, cwd)
            )
            if kind not in ACTIONS and len(all_text(event.payload)) > limits.TEXT_CHARS:
                raise LimitError(f"the text is longer than {limits.TEXT_CHARS:,} characters")
            verdict = runtime.judge(event)
            if runtime.policy.limits and (
                over := Budgets(guard.store, self.id, runtime.policy.limits).check(event)
            ):
                verdict = tighten(over, verdict)
            verdict = runtime.correlate(verdict, first=guard_id is None)
            if learn:
                learn(event, verdict)
        except Exception as error:
            event = event or GuardEvent(kind, altitude, guard_id=action, session_id=ascii(self.id)[1:-1])
            verdict = guard.refuse(event, error)
        return guard.conclude(event, verdict)

    def context(self, labels: Labels | None, cwd: str | None = None) -> Context:
        guard = self.guard
        if self._places.protected is not guard.protected:  # the policy was reloaded
            self._places = Places(self.cwd, local=guard.local, protected=guard.protected)
        if labels is None:
            return Context(cwd or self.cwd, self._places, guard.tools)
        started = labels.started or self._started
        return Context(cwd or self.cwd, self._places, guard.tools, labels, labels.downloads, started)

    def _remember(
        self, source: Provenance, event: GuardEvent, verdict: Verdict, arguments: Any = None
    ) -> None:
        tags = {str(tag) for item in verdict.evidence for tag in item.get("taint_tags", ())}
        trust = "untrusted" if "executable_intent" in tags and source.trust != "trusted" else source.trust
        tags |= {"external_content"} if source.trust == "untrusted" else set()
        ref = secrets.mask(source.ref or "")[:200].encode(errors="replace").decode()
        labelled = Provenance(source.source, trust, ref, sorted(tags))
        self.guard.ledger.read(self.id, labelled, event.payload["result"], arguments)

    def _note_downloads(self, event: GuardEvent, verdict: Verdict) -> None:
        if verdict.decision != "block" and event.analysed and (files := downloads_in(event.effects)):
            self.guard.ledger.downloaded(self.id, files)
