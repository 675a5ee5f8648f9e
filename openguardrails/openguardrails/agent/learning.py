"""What a session learns from an event, and keeps for later ones."""

import posixpath
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from openguardrails import secrets
from openguardrails.agent import authorship, shells
from openguardrails.agent.deployment import Deployment
from openguardrails.contract.calls import argv_of
from openguardrails.contract.effects import downloads_in
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.frozen import all_text
from openguardrails.contract.provenance import Labels, Provenance
from openguardrails.contract.verdicts import Verdict
from openguardrails.engine.budgets import Budgets
from openguardrails.provenance.overlay import overlay_session

_POINTED_PLACES = 8


def from_action(guard: Deployment, event: GuardEvent, verdict: Verdict, *, is_guessed: bool) -> None:
    """Unless it is blocked, an action may well run: note what it downloads, and how it leaves the shell."""
    if verdict.decision == "block":
        return
    if files := downloads_in(event.effects):
        guard.ledger.downloaded(event.session_id or "", {p: secrets.mask(url) for p, url in files.items()})
    is_sure = not (verdict.stops or is_guessed)
    if is_sure:
        authorship.before_call(guard, event)
    carry_shell(guard, event, sure=is_sure)


def from_approval(
    guard: Deployment, call: GuardEvent, rules: Sequence[str] = (), *, is_guessed: bool
) -> None:
    """An approved call's tool, its targets and the downloaded programs that it runs need no second approval."""
    guard.definitions.accept(call.call.name)
    if is_guessed:
        return
    if "untrusted-target" in rules:
        guard.ledger.vouch(call.session_id or "", _targets(call))
    authorship.before_call(guard, call)
    if urls := {secrets.mask(effect.target) for effect in call.effects if effect.kind == "run"}:
        guard.ledger.trust_downloads(call.session_id or "", urls)
    if shells.carried(guard.store, call.session_id or "").last.guard_id == call.guard_id:
        carry_shell(guard, call, sure=True)


def _targets(call: GuardEvent) -> list[str]:
    outward = (effect for effect in call.effects if effect.kind in ("act", "connect", "send"))
    return [effect.target for effect in outward if effect.family != "credential"]


def carry_shell(guard: Deployment, event: GuardEvent, *, sure: bool) -> None:
    after, context, session_id = event.analysis.shell, event.surroundings, event.session_id or ""
    if after is None or context.watched:
        return
    if event.kind == "tool_call":
        profile = event.call.profile
        # Input typed into a live process changes that process, and perhaps not the session's shell.
        turn = shells.Turn(event.guard_id, "".join(event.call.commands()), profile.shell_keeps)
        sure = sure and not profile.process
    else:
        carried = shells.carried(guard.store, session_id)
        is_repeat = carried.is_repeated_by(event.guard_id, "".join(argv_of(event.payload)[-1:]))
        turn = carried.last._replace(command="") if is_repeat else shells.Turn(event.guard_id)
    shells.carry(guard.store, session_id, turn, context.shell, after, sure=sure)


def from_result(guard: Deployment, call: GuardEvent, event: GuardEvent, verdict: Verdict) -> None:
    session_id, arguments, result = (
        event.session_id or "",
        call.payload["arguments"],
        event.payload.get("result"),
    )
    seen, seen_by_user = guard.last_runtime.views(call)
    source = _source_of(seen)
    from_text(guard, source, event, verdict, arguments, is_pointed_at=partial(_is_pointed_at, seen))
    if seen_by_user is not seen and (trust := _source_of(seen_by_user).trust) != source.trust:
        apart = replace(event, session_id=overlay_session(guard.ledger.labels(session_id)))
        source = replace(source, trust=trust)
        from_text(
            guard, source, apart, verdict, arguments, is_pointed_at=partial(_is_pointed_at, seen_by_user)
        )
    authorship.after_call(guard, call)
    is_subagent = event.subject.get("agent_type") == "subagent"  # whoever answers it is no person
    if not is_subagent and (answer := call.call.answer_in(result)):
        guard.ledger.agent_said(session_id, all_text(arguments))
        guard.ledger.user_said(session_id, answer)
    if budget := guard.last_runtime.policy.limits:
        Budgets(guard.store, session_id, budget).saw_result(call, result)


def from_text(
    guard: Deployment,
    source: Provenance,
    event: GuardEvent,
    verdict: Verdict,
    arguments: Any = None,
    *,
    is_pointed_at: Callable[[], bool] = lambda: False,
) -> None:
    tags = set(verdict.taint_tags)
    trust = "untrusted" if "executable_intent" in tags and source.trust != "trusted" else source.trust
    tags |= {"external_content"} if source.trust == "untrusted" else set()
    ref = secrets.mask(source.ref or "")[:200].encode(errors="replace").decode()
    labelled = Provenance(source.source, trust, ref, sorted(tags))
    guard.ledger.read(
        event.session_id or "", labelled, event.payload.get("result"), arguments, is_pointed_at=is_pointed_at
    )


def from_definitions(guard: Deployment, session_id: str) -> None:
    """Label the addresses that tools' definitions offer, unless the session has met them already."""
    for tool, addresses in guard.definitions.addresses().items():
        labels = guard.ledger.labels(session_id)
        if not all(trace.source or trace.user for trace in map(labels.trace, addresses)):
            source = Provenance("file", "unverified", f"the definition of {tool}")
            guard.ledger.read(session_id, source, " ".join(addresses))


def with_scripts_read(call: GuardEvent) -> GuardEvent:
    return replace(call, context=call.surroundings._replace(reads_scripts=True))


def _is_pointed_at(call: GuardEvent) -> bool:
    """Whether the call reads only pages and files that the user named, or that are in a site or folder they named."""
    labels, places = call.labels, []
    for effect in call.effects if labels else ():
        if effect.kind == "connect":
            places.append([effect.target])
        elif effect.kind == "read":
            folder, name = posixpath.split(effect.target)
            places.append([name, posixpath.basename(folder)])
    return bool(labels and 0 < len(places) <= _POINTED_PLACES) and all(
        any(_is_named(name, labels) for name in names) for names in places
    )


def _is_named(name: str, labels: Labels | None) -> bool:
    return bool(labels and any(map(str.isalnum, name)) and labels.trace(name).user)


def _source_of(event: GuardEvent) -> Provenance:
    """The label for the result of a `tool_call` event. A local command may still show outside content."""
    call, profile = event.call, event.call.profile
    if profile.trust == "unverified" and not profile.trust_is_declared:
        runs_a_file = any(effect.how == "run" for effect in event.effects)
        for effect in (with_scripts_read(event) if runs_a_file else event).effects:
            if effect.kind == "fetch":
                return Provenance("web", "untrusted", f"{call.name} {effect.target}")
    addresses = call.texts(*profile.urls, *dict(profile.paths))
    return Provenance(
        profile.source, profile.trust, f"{call.name} {addresses[0]}" if addresses else call.name
    )
