"""Put a hook's event to its session, and have the host's translator word the outcome."""

import json
import logging
import os
from collections.abc import Mapping
from contextlib import suppress

import psutil

from openguardrails._util.lock import Lock
from openguardrails._util.recent import Recent
from openguardrails.adapters.hooks import callers, client, prompts
from openguardrails.adapters.hooks.callers import Caller
from openguardrails.adapters.hooks.events import NO_OPINION, Answer, Event, refusing
from openguardrails.adapters.hooks.forks import Forks
from openguardrails.adapters.hooks.hosts import HOSTS, Host
from openguardrails.adapters.hooks.parallel import OpenWrites
from openguardrails.agent import wording
from openguardrails.agent.actions import Action
from openguardrails.agent.approvals import digest
from openguardrails.agent.guard import Guard
from openguardrails.agent.session import RESULT, Session
from openguardrails.agent.trial_guard import trial_guard
from openguardrails.contract import environment, limits
from openguardrails.contract.frozen import FrozenDict

log = logging.getLogger("openguardrails")
_IN_FLIGHT = 256


class OtherSettings(Exception):
    """A project's file has set these variables of the guard, so no guard that has read them may judge."""

    def __init__(self, names: list[str]) -> None:
        self.names = names


class Judge:
    """Answers hooks, from any number of hosts and threads. A fault is answered as a refusal."""

    def __init__(self, guard: Guard | None = None) -> None:
        self._loaded, self._loading = guard, Lock("the guard")
        self._callers: Recent[tuple[psutil.Process, str], Caller] = Recent(limits.SESSIONS_IN_MEMORY)
        self._workspaces: Recent[str, str] = Recent(limits.SESSIONS_IN_MEMORY)
        self._forks = Forks()
        self._running: Recent[str, Action] = Recent(_IN_FLIGHT)

    def warm_up(self) -> None:
        """Do the imports that the first call and result would wait for."""
        with suppress(Exception):  # a real call meets the same fault, and reports it
            self._guard()
            session = trial_guard().session("warm-up")
            session.user_input("List the files.")
            session.authorize("Bash", {"command": "ls"})
            session.screen("Bash", {"command": "ls"}, "a.txt")

    def answer(self, request: client.Request, client_id: int) -> Answer:
        host, name = HOSTS[request[0]], request[1]
        variables = {os.fsdecode(key): os.fsdecode(value) for key, value in request[2].items()}
        event = Event(name, host.events[name], {}, variables, "")
        try:
            data = json.loads(request[3])
            if host.is_borrowed(data, client_id, name):
                return NO_OPINION
            event = host.read(name, data, variables)
            caller = self._caller(host, event, client_id)
            if caller.started_by:
                own_id = f"{caller.started_by}:{event.session_id}"
                event = event._replace(session_id=own_id, parent_id=caller.started_by)
            return self._judge(host, event, caller)
        except OtherSettings:
            raise
        except Exception as error:
            log.error("OpenGuardrails could not judge %s's %s: %s", host.title, name, wording.cause(error))
            return _after_fault(host, event, error)

    def _guard(self) -> Guard:
        """A broken policy is tried again at each call."""
        if self._loaded is None:
            with self._loading:
                self._loaded = self._loaded or Guard()
        return self._loaded

    def _caller(self, host: Host, event: Event, client_id: int) -> Caller:
        process = callers.host_process(client_id, host.command(event.name))
        session_id = event.root_id
        if known := self._callers.get((process, session_id)):
            return known
        caller = callers.identify(process, session_id)
        if host.takes_project_variables and (names := _added_settings(caller, event.variables)):
            raise OtherSettings(names)
        if caller.program == host.program:
            environment.running_agents().add(process, session_id)
        if process.pid != client_id:
            self._callers.put((process, session_id), caller)
        return caller

    def _judge(self, host: Host, event: Event, caller: Caller) -> Answer:
        session = self._session(host, event)
        self._forks.follow(host, session, event)
        match event.kind:
            case "start":
                return _start(host, session)
            case "prompt":
                return prompts.answer(host, session, event, caller)
            case "call":
                return self._call(host, session, event, caller)
            case "result" | "failure":
                return self._result(host, session, event)
            case "end":
                return _end(host, session, event)
            case "own":
                return host.answer_own(session, event)

    def _session(self, host: Host, event: Event) -> Session:
        session = self._guard().session(event.session_id, cwd=self._workspace(event))
        session.environment = event.variables
        if session.subject["agent_id"] != host.name:  # it is new to this process
            if event.parent_id:
                session.inherit(event.parent_id, subagent=True)
            session.subject = FrozenDict(agent_id=host.name)
        return session

    def _workspace(self, event: Event) -> str | None:
        """Not every event names it."""
        store, key = self._guard().store, f"workspace:{event.root_id}"
        known = self._workspaces.get(key) or os.fsdecode(store.get(key) or b"")
        workspace = event.workspace or known or event.cwd
        if workspace and not known:
            store.put(key, os.fsencode(workspace), limits.SESSION_SECONDS)
        if workspace:
            self._workspaces.put(key, workspace)
        return workspace

    def _call(self, host: Host, session: Session, event: Event, caller: Caller) -> Answer:
        host.catch_up(session, event)
        action = session.prepare(event.tool, event.arguments, cwd=event.cwd)
        writes = OpenWrites(session.guard.store, event.root_id)
        if not action.refusal and (objection := writes.objection(action)):
            action.object_to(objection)
        if action.question and (caller.started_by or not host.can_ask(event, caller.process)):
            action.finish(None)
        if action.hold_id:
            _remember_to_tell(session, event, action.hold_id)
            return host.refuse_call(f"{action.refusal} They can see it with `ogr held`.")
        if action.refusal:
            return host.refuse_call(action.refusal)
        prompts.note_scheduled(action)
        self._running.put(call := digest(session.id, event.tool, action.arguments), action)
        if host.writes_in_parallel:
            writes.add(call, action)
        edited = action.arguments if action.is_edited else None
        if action.question:
            return host.ask(event, action.question, edited)
        return NO_OPINION if edited is None else host.edit_call(event, edited)

    def _result(self, host: Host, session: Session, event: Event) -> Answer:
        action = self._running.pop(call := digest(session.id, event.tool, event.arguments))
        if host.writes_in_parallel:
            OpenWrites(session.guard.store, event.root_id).remove(call)
        cwd = action.where.cwd if action else event.cwd  # the command may have changed it since
        if action.question if action else session.is_being_asked(event.tool, event.arguments):
            session.approved(event.tool, event.arguments, cwd=cwd)  # it has run, so they said yes
        if action:
            action.has_ended()
        shown = session.screen(event.tool, event.arguments, event.content, cwd=cwd)
        return NO_OPINION if shown == event.content else host.show(session, event, shown)


def _added_settings(caller: Caller, variables: Mapping[str, str]) -> list[str]:
    """Keys are left out. Many projects have one, and it changes no verdict."""
    settings = client.settings_in({os.fsencode(name): b"" for name in variables})
    ours = [
        os.fsdecode(name)
        for name, _ in settings
        if name.startswith(b"OGR_") or not name.endswith(b"_API_KEY")
    ]
    original = callers.starting_variables(caller) if ours else None
    return [name for name in ours if name not in original] if original is not None else []


def _start(host: Host, session: Session) -> Answer:
    policy = session.guard.policy
    warnings = [wording.MONITORING] if policy.mode == "monitor" else []
    line = f"[load] {host.name} hooks registered: policy={policy.origin}"
    session.guard.note("load", line, warnings=warnings, agent=host.name, session_id=session.id)
    return host.tell_person(f"OpenGuardrails: {warnings[0]}.") if warnings else NO_OPINION


def _remember_to_tell(session: Session, event: Event, hold_id: str) -> None:
    key = f"untold-holds:{event.root_id}"
    session.guard.store.update(key, lambda ids: b"%s %s" % (ids or b"", hold_id.encode()), limits.DAY)


def _end(host: Host, session: Session, event: Event) -> Answer:
    """The person looks again when a turn ends, so that is when they are told of its holds."""
    if event.parent_id:
        return NO_OPINION
    session.model_output(event.content)
    guard, key = session.guard, f"untold-holds:{session.id}"
    if not (untold := (guard.store.get(key) or b"").decode().split()):
        return NO_OPINION
    guard.store.update(key, lambda _: None, 0)
    lines = [wording.was_held(hold.id, hold.why) for hold in guard.holds.waiting() if hold.id in untold]
    return host.tell_person("\n".join(lines)) if lines else NO_OPINION


def _after_fault(host: Host, event: Event, error: Exception) -> Answer:
    match event.kind:
        case "call":
            return host.refuse_call(wording.fault(error))
        case "result":
            return host.withhold_after_fault(event, wording.withheld(RESULT, wording.cause(error)))
        case "prompt":
            return host.refuse_prompt(wording.out_of_order(error))
        case "start" | "end":
            return host.tell_person(wording.out_of_order(error))
    return refusing(wording.fault(error))
