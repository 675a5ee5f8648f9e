"""The agent_hook altitude: judge each tool call, ask about it at most once, and label its result."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from openguardrails import OGRError, Verdict, edits
from openguardrails.composition import tighten
from openguardrails.effects.calls import ToolCall
from openguardrails.frozen import freeze
from openguardrails.oversight.holds import fingerprint, shown
from openguardrails.recent import Recent
from openguardrails_instrumentation_hermes import actions, approvals, host
from openguardrails_instrumentation_hermes.actions import Action
from openguardrails_instrumentation_hermes.bridge import Bridge, log
from openguardrails_instrumentation_hermes.gateway import Gateway

Directive = dict[str, str]
_IN_FLIGHT = 1024


class ToolCalls:
    """In a parallel batch every `pre_tool_call` runs before any tool, so actions are kept by id."""

    def __init__(self, bridge: Bridge, gateway: Gateway, *, has_middleware: bool) -> None:
        self._bridge, self._gateway, self._has_middleware = bridge, gateway, has_middleware
        self._actions: Recent[tuple[Any, ...], Action] = Recent(_IN_FLIGHT)

    def pre_tool_call(self, tool_name: str = "", args: Any = None, **ids: Any) -> Directive | None:
        try:
            action = self._judge(tool_name, args, ids)
            if not action.verdict.stops or self._leaves_to_middleware(action.verdict):
                return None
            question = self.question(action, action.verdict)
        except Exception as error:
            log.error(actions.fault(error))
            return {"action": "block", "message": actions.fault(error)}
        if action.refusal:
            return {"action": "block", "message": action.refusal}
        return question and {"action": "approve", "message": question[0], "rule_key": question[1]}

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
        return result if action.result_judged else self._result(action, result)

    def post_tool_call(self, tool_name: str = "", args: Any = None, result: Any = None, **ids: Any) -> None:
        """Labels a result that the middleware didn't see."""
        try:
            action = self._actions.get(_key(tool_name, ids))
            if ids.get("status") == "blocked":
                if action and action.asked and not action.refusal:
                    self._record_answer(action, approved=False)
            elif not (action and (action.result_judged or action.refusal)):
                self._bridge.session(ids.get("session_id"), ids.get("task_id")).tool_result(
                    tool_name, args, result
                )
        except Exception as error:
            log.error("OpenGuardrails could not label a result of %s: %s", tool_name, error)

    def question(self, action: Action, verdict: Verdict) -> tuple[str, str] | None:
        """What to ask the person, with the key for "always". None if the action is cleared or refused."""
        if verdict.decision == "block":
            action.refusal = actions.blocked(verdict)
            return None
        if not verdict.stops or action.asked.issuperset(verdict.reasons):
            return None
        session = action.session
        deeper = self._look_ahead(action) if verdict is action.verdict else verdict
        if deeper.decision == "block":
            return self.question(action, deeper)
        verdict = replace(verdict, reasons=list(dict.fromkeys(verdict.reasons + deeper.reasons)))
        action.asked.update(verdict.reasons)
        digest = fingerprint(session, action.tool, action.args, action.cwd)
        key = f"ogr:{'+'.join(verdict.rules[:3]) or 'detector'}:{digest[:32]}"
        if approvals.is_remembered(key) or session.guard.holds.redeem(digest, verdict.guard_id):
            action.approved = True
            return None
        if approvals.can_ask():
            return f"{shown(action.tool, action.args)}  —  OpenGuardrails: {verdict.explain()}", key
        hold = session.guard.holds.add(digest, shown(action.tool, action.args), verdict, session.id)
        action.refusal = (
            f"Refused by OpenGuardrails: this needs a person's approval (require_approval), and nobody can be "
            f"asked now. It is held for the user as {hold.id}, so don't retry it. {verdict.explain()}"
        )
        return None

    def settle(self, action: Action, verdict: Verdict) -> None:
        """Ask now, if there is anything new to ask. Afterwards `action.refusal` says whether to go on."""
        if question := self.question(action, verdict):
            self._record_answer(action, approved=approvals.ask(action.tool, *question))

    def _leaves_to_middleware(self, verdict: Verdict) -> bool:
        asks_there = self._has_middleware and host.is_present() and not host.obeys_our_directive()
        return asks_there and verdict.decision == "require_approval"

    def _record_answer(self, action: Action, *, approved: bool) -> None:
        action.approved = approved
        if not approved:
            action.refusal = (
                f"Refused by OpenGuardrails: the user did not approve this. {action.verdict.explain()}"
            )
        answer = "approved" if approved else "denied"
        action.session.guard.note(
            "approval", answer, guard_id=action.verdict.guard_id, session_id=action.session.id
        )

    def _judge(self, tool: str, args: Any, ids: dict[str, Any], earlier: Action | None = None) -> Action:
        if self._bridge.fault:
            raise self._bridge.fault
        session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
        cwd = host.current_folder(ids.get("task_id") or "", shell=tool == "terminal")
        verdict = session.tool_call(
            tool, args, guard_id=earlier.verdict.guard_id if earlier else None, cwd=cwd
        )
        if doubt := self._gateway.doubt_about(session, tool):
            verdict = tighten(doubt, verdict)
        action = Action(session, tool, freeze(args) if isinstance(args, dict) else {}, cwd, verdict)
        if earlier:
            action.asked, action.approved = earlier.asked, earlier.approved
        self._actions.put(_key(tool, ids), action)
        return action

    def _clear(self, tool: str, args: Any, ids: dict[str, Any]) -> Action:
        action = self._actions.get(_key(tool, ids))
        if action and action is actions.current.get():  # a parallel call passes the middleware twice
            return action
        if action is None or action.running:
            action = self._judge(tool, args, ids)
        elif action.asked and not (action.approved or action.refusal):  # Hermes asked, and let it through
            self._record_answer(action, approved=True)
        if action.args != args and not action.refusal:
            action = self._judge(tool, args, ids, action)
        if action.verdict.modifications or action.verdict.decision in ("redact", "modify"):
            edited = edits.apply(action.verdict, {"name": tool, "arguments": args})["arguments"]
            action = self._judge(tool, edited, ids, action)
            action.edited = True
        action.running = True
        if not action.refusal:
            self.settle(action, action.verdict)
        if tool != "terminal" and not action.refusal:
            self.settle(action, self._look_ahead(action))
        if action.approved:
            self._gateway.accept(action.session, tool)
            action.session.approved(tool, action.args, cwd=action.cwd)
        return action

    def _look_ahead(self, action: Action) -> Verdict:
        """The exec altitude's verdict: for a prompt, or for code that never passes `execute`."""
        session, verdict = action.session, action.verdict
        call = ToolCall.of({"name": action.tool, "arguments": action.args}, session.context(None))
        if call.profile.source == "file":
            code = [["python", "-c", text] for key in call.profile.code for text in call.texts(key)]
            cwd = action.folder(action.args.get("workdir"))
            for command in [*call.commands(), *code]:
                verdict = session.exec(command, guard_id=verdict.guard_id, cwd=cwd)
        return verdict

    def _result(self, action: Action, result: Any) -> Any:
        action.result_judged = True
        session = action.session
        try:
            verdict = session.tool_result(action.tool, action.args, result, cwd=action.cwd)
            if action.tool == "skill_view" and isinstance(result, str):
                skill = session.skill_load(str(action.args.get("name")), result)
                verdict = skill if skill.stops else verdict
            if verdict.stops:
                raise OGRError(verdict.explain())
            return (
                result if verdict.decision == "allow" else edits.apply(verdict, {"result": result})["result"]
            )
        except Exception as error:
            return json.dumps({"error": actions.withheld("result; the tool did run", str(error))})


def _key(tool: str, ids: dict[str, Any]) -> tuple[Any, ...]:
    return ids.get("tool_call_id") or ids.get("task_id"), ids.get("session_id") or "", tool
