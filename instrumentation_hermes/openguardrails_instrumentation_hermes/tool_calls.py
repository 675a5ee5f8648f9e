"""The agent_hook altitude: judge each tool call, and label its result."""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from openguardrails import OGRError, edits
from openguardrails.composition import tighten
from openguardrails.frozen import freeze
from openguardrails.recent import Recent
from openguardrails_instrumentation_hermes import actions, asking, host
from openguardrails_instrumentation_hermes.actions import Action
from openguardrails_instrumentation_hermes.bridge import Bridge, log
from openguardrails_instrumentation_hermes.gateway import Gateway
from openguardrails_instrumentation_hermes.typed_input import TypedInput

_IN_FLIGHT = 1024


class ToolCalls:
    """In a parallel batch every `pre_tool_call` runs before any tool, so actions are kept by id."""

    def __init__(self, bridge: Bridge, gateway: Gateway, *, has_middleware: bool) -> None:
        self._bridge, self._gateway, self._has_middleware = bridge, gateway, has_middleware
        self._actions: Recent[tuple[Any, ...], Action] = Recent(_IN_FLIGHT)
        self._typed = TypedInput()

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **ids: Any) -> dict[str, str] | None:
        try:
            action = self._judge(tool_name, args, ids)
            decision = action.verdict.decision
            if decision != "block" and (decision != "require_approval" or self._middleware_asks()):
                return None
            question = asking.question(action, action.verdict)
        except Exception as error:
            log.error(actions.fault(error))
            return {"action": "block", "message": actions.fault(error)}
        if action.refusal:
            return {"action": "block", "message": action.refusal}
        return question and {"action": "approve", "message": question.text, "rule_key": question.key}

    def tool_execution(self, tool_name: str, args: Any, next_call: Callable[[Any], Any], **ids: Any) -> Any:
        """Enforce again, since another plugin's directive may have won or changed the arguments."""
        try:
            action = self._clear(tool_name, args, ids)
        except Exception as error:
            return json.dumps({"error": actions.fault(error)})
        if action.refusal:
            return json.dumps({"error": action.refusal})
        token = actions.current.set(action)
        try:
            result = next_call(deepcopy(action.args) if action.edited else args)
        finally:
            actions.current.reset(token)
        return result if action.result_judged else _judged_result(action, result)

    def post_tool_call(self, tool_name: str = "", args: Any = None, result: Any = None, **ids: Any) -> None:
        """Labels a result that the middleware didn't see."""
        try:
            action = self._actions.pop(_key(tool_name, ids))
            if ids.get("status") == "blocked":
                if action and action.asked and not (action.refusal or action.approved):
                    asking.record_answer(action, approved=False)
            elif not (action and (action.result_judged or action.refusal)):
                session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
                session.tool_result(tool_name, args, result)
        except Exception as error:
            log.error("OpenGuardrails could not label a result of %s: %s", tool_name, error)

    def _middleware_asks(self) -> bool:
        return self._has_middleware and host.is_present() and not host.obeys_our_directive()

    def _judge(self, tool: str, args: Any, ids: dict[str, Any], earlier: Action | None = None) -> Action:
        if self._bridge.fault:
            raise self._bridge.fault
        session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
        doubt = self._gateway.doubt_about(session, tool)
        cwd = host.current_folder(ids.get("task_id") or "", shell=tool == "terminal")
        args = freeze(self._typed.whole(tool, args))
        verdict = session.tool_call(
            tool, args, guard_id=earlier.verdict.guard_id if earlier else None, cwd=cwd
        )
        verdict = tighten(doubt, verdict) if doubt else verdict
        action = Action(session, tool, args if isinstance(args, dict) else {}, cwd, verdict)
        if earlier and verdict.stops and earlier.asked.issuperset(verdict.reasons):
            action.asked, action.approved = earlier.asked, earlier.approved
        self._actions.put(_key(tool, ids), action)
        return action

    def _clear(self, tool: str, args: Any, ids: dict[str, Any]) -> Action:
        """The action as it may run, or with its refusal."""
        action = self._actions.get(_key(tool, ids))
        if action and action is actions.current.get():  # a parallel call passes the middleware twice
            return action
        if action is None or action.running:
            action = self._judge(tool, args, ids)
        elif action.asked and not (action.approved or action.refusal):  # Hermes asked, and let it through
            asking.record_answer(action, approved=True)
        if action.args != self._typed.whole(tool, args) and not action.refusal:
            action = self._judge(tool, args, ids, action)
        if action.verdict.modifications or action.verdict.decision in ("redact", "modify"):
            edited = edits.apply(action.verdict, {"name": tool, "arguments": args})["arguments"]
            action = self._judge(tool, edited, ids, action)
            action.edited = True
        action.running = True
        asking.settle(action, action.verdict)
        if tool != "terminal" and not action.refusal:
            asking.settle(action, asking.look_ahead(action))
        if not action.refusal:
            self._typed.sent(tool, action.args)
            if action.approved:
                self._gateway.accept(action.session, tool)
        return action


def _key(tool: str, ids: dict[str, Any]) -> tuple[Any, ...]:
    return ids.get("tool_call_id") or ids.get("task_id"), ids.get("session_id") or "", tool


def _judged_result(action: Action, result: Any) -> Any:
    action.result_judged = True
    session, outer = action.session, actions.current.get()
    try:
        verdict = session.tool_result(action.tool, action.args, result, cwd=action.cwd)
        if action.tool == "skill_view" and isinstance(result, str):
            skill = session.skill_load(str(action.args.get("name")), result)
            verdict = skill if skill.stops else verdict
        if verdict.stops:
            raise OGRError(verdict.explain())
        # A script may write back what it reads, and what it prints is masked in its own result.
        is_for_a_script = outer and outer is not action and outer.tool == "execute_code"
        if verdict.decision == "allow" or (is_for_a_script and verdict.rules == ["secret-in-text"]):
            return result
        return edits.apply(verdict, {"result": result})["result"]
    except Exception as error:
        return json.dumps({"error": actions.withheld("result; the tool did run", str(error))})
