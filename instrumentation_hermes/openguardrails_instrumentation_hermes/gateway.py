"""The gateway altitude: what goes to the model and what comes back. Each message is judged once."""

from collections.abc import Callable
from typing import Any

from openguardrails import OGRError, Policy, Session, Verdict, edits, secrets
from openguardrails._util.recent import Recent
from openguardrails.agent import payload_edits, payloads, wording
from openguardrails.agent.definitions import server_of, usual_pin
from openguardrails.agent.session import screened
from openguardrails.contract import limits
from openguardrails_instrumentation_hermes import host, messages
from openguardrails_instrumentation_hermes.bridge import Bridge, log
from openguardrails_instrumentation_hermes.conversation import Conversation

_TOOLS = 4096


class Gateway:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._conversations: Recent[str, Conversation] = Recent(4 * limits.SESSIONS_IN_MEMORY)
        self._definitions: Recent[str, tuple[Any, Policy, Verdict]] = Recent(_TOOLS)
        self._servers: Recent[str, Verdict] = Recent(_TOOLS)
        self._answered: Recent[str, bool] = Recent(limits.SESSIONS_IN_MEMORY)

    def subagent_start(self, parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
        self._conversations.put(child_session_id, Conversation(delegated_by=parent_session_id))

    def pre_llm_call(self, user_message: Any = "", conversation_history: Any = (), **ids: Any) -> None:
        try:
            conversation = self._conversation(ids.get("session_id") or "")
            conversation.hear(messages.text_of(user_message), conversation_history or ())
            conversation.catch_up(self._bridge.session(ids.get("session_id"), ids.get("task_id")))
        except Exception as error:  # tool calls are blocked meanwhile, and each of them tries again
            log.error(wording.fault(error))

    def pre_api_request(self, user_message: Any = "", **ids: Any) -> None:
        """Stands in for `pre_llm_call` where that didn't fire."""
        if user_message and not self._conversation(ids.get("session_id") or "").heard:
            self.pre_llm_call(user_message, (), session_id=ids.get("session_id"), task_id=ids.get("task_id"))

    def llm_request(self, request: dict[str, Any], **ids: Any) -> dict[str, Any]:
        try:
            conversation = self._conversation(ids.get("session_id") or "")
            try:
                session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
                conversation.catch_up(session)
            finally:
                conversation.edit(request)
            offered = payloads.definitions(request)
            payload_edits.drop_definitions(
                request, [t for t in offered if not self._offer(session, request, t)]
            )
        except Exception as error:  # the person can still talk to the agent, which can't act
            log.error(wording.fault(error))
            if isinstance(request, dict):
                payload_edits.mask_request(request)
        return {"request": request}

    def _conversation(self, session_id: str) -> Conversation:
        conversation = self._conversations.get(session_id)
        if conversation is None:
            compressed = self._conversations.get(host.parent_session(session_id) or "")
            conversation = compressed or Conversation()
            self._conversations.put(session_id, conversation)
        return conversation

    def llm_execution(self, request: Any, next_call: Callable[[Any], Any], **ids: Any) -> Any:
        response, text = next_call(request), ""
        try:
            parts = payloads.response_parts(payload_edits.as_data(response))
            text = payloads.spoken(parts)
            session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
            self._answered.put(ids.get("api_request_id") or "", True)
            # Only the calls' names, since each is judged in full before it runs.
            verdict = session.model_output(text, [{"name": p.name} for p in parts if p.role == "call"])
            if verdict.decision != "allow":
                shown = screened(verdict, "text", text, "reply")
                payload_edits.replace_reply(response, shown, keep_tool_calls=not verdict.stops)
        except Exception as error:
            log.error(wording.fault(error))
            if (masked := secrets.mask(text)) != text:
                payload_edits.replace_reply(response, masked, keep_tool_calls=True)
        return response

    def post_api_request(self, assistant_message: Any = None, **ids: Any) -> None:
        """Records a reply that the middleware didn't see."""
        try:
            text = (
                assistant_message.get("content")
                if isinstance(assistant_message, dict)
                else getattr(assistant_message, "content", assistant_message)
            )
            if not self._answered.pop(ids.get("api_request_id") or "") and text:
                self._bridge.session(ids.get("session_id"), ids.get("task_id")).model_output(
                    messages.text_of(text)
                )
        except Exception as error:
            log.error(wording.fault(error))

    def before_call(self, session: Session, tool: str) -> None:
        """Judge what a call may depend on, and hasn't been judged yet."""
        if conversation := self._conversations.get(session.id):
            conversation.catch_up(session)
        # A deferred tool is in no request.
        if usual_pin(tool) != "none" and (schema := host.tool_schema(tool)):
            self._register(session, *payloads.definitions({"tools": [schema | {"name": tool}]}))

    def _offer(self, session: Session, request: dict[str, Any], tool: payloads.Part) -> bool:
        """Whether the model may see a tool. Its definition is edited if it must be."""
        verdict = self._register(session, tool)
        if verdict.decision in ("redact", "modify"):
            definition = {"description": tool.value["description"], "schema": tool.value["parameters"]}
            try:
                edited = edits.apply(verdict, definition)
            except OGRError:
                return False
            payload_edits.reword_definition(request, tool, edited["description"], edited["schema"])
        return verdict.decision != "block"

    def _register(self, session: Session, tool: payloads.Part) -> Verdict:
        policy, known = session.guard.last_runtime.policy, self._definitions.get(tool.name)
        if known and known[0] == tool.value and known[1] is policy:
            return known[2]
        verdict = session.tool_register(tool.name, **tool.value, pin=usual_pin(tool.name))
        if server := server_of(tool.name):
            connection = self._servers.get(server) or session.mcp_connect(server)
            if "guard-fault" not in connection.rules:
                self._servers.put(server, connection)
            verdict = connection if connection.stops else verdict
        if verdict.decision == "block":
            log.error("OpenGuardrails withholds the tool %r: %s", tool.name, verdict.explain())
        if "guard-fault" not in verdict.rules:
            self._definitions.put(tool.name, (tool.value, policy, verdict))
        return verdict
