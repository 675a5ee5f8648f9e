"""The agent_hook altitude: each tool call, and its result."""

import json
import shlex
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from openguardrails._util.recent import Recent
from openguardrails.agent import wording
from openguardrails.agent.session import RESULT, screened
from openguardrails.contract.frozen import freeze
from openguardrails_instrumentation_hermes import approvals, host, job_scripts, shell_variables
from openguardrails_instrumentation_hermes.bridge import Bridge, Call, current, log
from openguardrails_instrumentation_hermes.earlier_code import EarlierCode, browser_helpers
from openguardrails_instrumentation_hermes.gateway import Gateway

_IN_FLIGHT = 1024
_BACKEND_TOOLS = ("terminal", "process", "process_manage", "execute_code", "write_file", "patch")


class ToolCalls:
    """In a parallel batch every `pre_tool_call` runs before any tool, so calls are kept by id.

    In 0.19 the middleware comes after `pre_tool_call`. From 0.20 it is usually around both hooks.
    """

    def __init__(self, bridge: Bridge, gateway: Gateway, *, has_middleware: bool) -> None:
        self._bridge, self._gateway, self._has_middleware = bridge, gateway, has_middleware
        self._calls: Recent[tuple[Any, ...], Call] = Recent(_IN_FLIGHT)
        self._earlier_code = EarlierCode()

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **ids: Any) -> dict[str, str] | None:
        try:
            if self._around(tool_name, ids):
                return None
            call = self._prepare(tool_name, args, ids)
            action = call.action
            if (question := action.question) and not self._middleware_asks():
                if approvals.is_remembered(question):
                    action.finish(approvals.approval_of(question, is_earlier=True))
                elif prompt := approvals.prompt_for(question):
                    call.is_with_hermes = True
                    return {"action": "approve", "message": prompt, "rule_key": approvals.key_of(question)}
                else:
                    action.finish(None)
        except Exception as error:
            log.error(wording.fault(error))
            return {"action": "block", "message": wording.fault(error)}
        return {"action": "block", "message": action.refusal} if action.refusal else None

    def tool_execution(self, tool_name: str, args: Any, next_call: Callable[[Any], Any], **ids: Any) -> Any:
        """Enforce again, since another plugin's directive may have won or changed the arguments."""
        try:
            call = self._settle(tool_name, args, ids)
        except Exception as error:
            return json.dumps({"error": wording.fault(error)})
        action = call.action
        if action.refusal:
            return json.dumps({"error": action.refusal})
        token, call.is_in_middleware = current.set(call), True
        try:
            result = next_call(deepcopy(action.arguments) if action.is_edited else args)
        finally:
            current.reset(token)
            call.is_in_middleware = False
            self._earlier_code.note(call)
        _note_end(call)
        if refusal := _refusal_of_changed_scripts(call):
            return json.dumps({"error": refusal})
        return result if call.result_judged else _screened_result(call, result)

    def post_tool_call(self, tool_name: str = "", args: Any = None, result: Any = None, **ids: Any) -> None:
        """Labels a result that the middleware didn't see."""
        try:
            if self._around(tool_name, ids):
                return
            call = self._calls.pop(_key(tool_name, ids))
            if call and ids.get("status") != "blocked":
                _note_end(call)
            if call and call.is_with_hermes:
                call.action.finish(
                    ids.get("status") != "blocked" and approvals.approval_of(call.action.question)
                )
            if ids.get("status") != "blocked" and not (call and (call.result_judged or call.action.refusal)):
                session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
                session.tool_result(tool_name, args, result)
        except Exception as error:
            log.error("OpenGuardrails could not label a result of %s: %s", tool_name, error)

    def after_every_hook(self, original: Callable[..., Any], tool: str, args: Any, **ids: Any) -> Any:
        """Another plugin can change the arguments once our middleware has passed them on."""
        block, modified = original(tool, args, **ids)
        final = args if modified is None else modified
        try:
            if block or not (call := self._around(tool, ids)) or call.passed_on == freeze(final):
                return block, modified
            call.action.revise(final)
            self._enforce(call)
            return call.action.refusal or None, call.action.arguments
        except Exception as error:
            return wording.fault(error), None

    def _around(self, tool: str, ids: dict[str, Any]) -> Call | None:
        """The call, if our middleware has already judged it and is waiting for its result."""
        call = self._calls.get(_key(tool, ids)) if ids.get("tool_call_id") else None
        return call if call and call.is_in_middleware else None

    def _middleware_asks(self) -> bool:
        return self._has_middleware and host.is_present() and not host.obeys_our_directive()

    def _prepare(self, tool: str, args: Any, ids: dict[str, Any]) -> Call:
        if self._bridge.fault:
            raise self._bridge.fault
        task_id, is_terminal = ids.get("task_id") or "", tool == "terminal"
        session = self._bridge.session(ids.get("session_id"), task_id)
        self._gateway.before_call(session, tool)
        is_remote = tool in _BACKEND_TOOLS and not host.uses_local_backend()
        action = session.prepare(
            tool,
            args,
            cwd=host.current_folder(task_id, shell=is_terminal),
            environment=shell_variables.for_task(task_id) if is_terminal else None,
            reports_commands=is_terminal and self._bridge.wraps_exec,
            settles_later=self._has_middleware or is_remote,
            earlier_code=self._earlier_code.of(tool, task_id),
        )
        if is_remote and not action.where.reports_commands:  # else each command says where it runs
            action.keeps_copies = False
        self._calls.put(_key(tool, ids), call := Call(session, action, task_id))
        return call

    def _settle(self, tool: str, args: Any, ids: dict[str, Any]) -> Call:
        call = self._calls.get(_key(tool, ids))
        if call and call is current.get():  # a parallel call passes the middleware twice
            return call
        if call is None or call.running:
            call = self._prepare(tool, args, ids)
        elif call.is_with_hermes:  # Hermes asked, and let it through
            call.action.finish(approvals.approval_of(call.action.question))
        call.running, call.is_with_hermes = True, False
        call.action.revise(args)
        self._enforce(call)
        return call

    def _enforce(self, call: Call) -> None:
        action, ask = call.action, partial(approvals.ask, call.action.tool)
        if action.settle(ask).allowed:
            job_scripts.note_changes(action)
            call.scripts_before = job_scripts.contents_before(action) | call.scripts_before
            call.passed_on = freeze(action.arguments)
            if action.tool == "browser_exec" and (helpers := browser_helpers(call.task_id)):
                action.command_starts(shlex.join(["python", helpers]), ask=ask)


def _note_end(call: Call) -> None:
    """A command in the background may not have reached its delete yet."""
    arguments = call.action.arguments
    if not (isinstance(arguments, dict) and arguments.get("background")):
        call.action.has_ended()


def _refusal_of_changed_scripts(call: Call) -> str:
    if not call.scripts_before:
        return ""
    try:
        job_scripts.put_back_refused(
            call.action, call.scripts_before, partial(approvals.ask, call.action.tool)
        )
    except Exception as error:
        return wording.fault(error)
    return (
        call.action.refusal
        and f"The call ran, but its change to a job's script was undone. {call.action.refusal}"
    )


def _key(tool: str, ids: dict[str, Any]) -> tuple[Any, ...]:
    return ids.get("tool_call_id") or ids.get("task_id"), ids.get("session_id") or "", tool


def _screened_result(call: Call, result: Any) -> Any:
    call.result_judged = True
    session, action, outer = call.session, call.action, current.get()
    try:
        verdict = session.tool_result(
            action.tool,
            action.arguments,
            result,
            cwd=action.where.cwd,
            earlier_code=action.where.earlier_code,
        )
        if action.tool == "skill_view" and isinstance(result, str):
            skill = session.skill_load(str(action.arguments.get("name")), result)
            verdict = skill if skill.stops else verdict
        # A script may write back what it reads, and what it prints is masked in its own result.
        is_for_a_script = outer and outer is not call and outer.action.tool == "execute_code"
        if is_for_a_script and verdict.rules == ["secret-in-text"] and not verdict.stops:
            return result
        shown = screened(verdict, "result", result, RESULT)
    except Exception as error:
        return json.dumps({"error": wording.withheld(RESULT, str(error))})
    return json.dumps({"error": shown}) if verdict.stops else shown
