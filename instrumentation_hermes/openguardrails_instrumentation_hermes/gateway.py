"""The gateway altitude: what goes to the model and what comes back. Each message is judged once."""

from collections.abc import Callable
from typing import Any

from openguardrails import OGRError, Session, Verdict, edits, limits, secrets
from openguardrails.recent import Recent
from openguardrails_instrumentation_hermes import actions, host, messages, shapes
from openguardrails_instrumentation_hermes.bridge import Bridge, log
from openguardrails_instrumentation_hermes.conversation import Conversation, enforced

_TOOLS = 4096


class Gateway:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._conversations: Recent[str, Conversation] = Recent(4 * limits.SESSIONS_IN_MEMORY)
        self._definitions: Recent[str, tuple[dict[str, Any], Verdict]] = Recent(_TOOLS)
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
            log.error(actions.fault(error))

    def pre_api_request(self, user_message: Any = "", **ids: Any) -> None:
        """Stands in for `pre_llm_call` where that didn't fire."""
        if user_message and not self._conversation(ids.get("session_id") or "").heard:
            self.pre_llm_call(user_message, (), session_id=ids.get("session_id"), task_id=ids.get("task_id"))

    def llm_request(self, request: dict[str, Any], **ids: Any) -> dict[str, Any]:
        try:
            self._conversation(ids.get("session_id") or "").edit(request)
            session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
            tools = request.get("tools") or []
            kept = [tool for tool in tools if not self._withholds(session, tool.get("function", tool))]
            if len(kept) < len(tools):
                request["tools"] = kept
        except Exception as error:  # the person can still talk to the agent, which can't act
            log.error(actions.fault(error))
            for holder, key in shapes.user_texts(request) if isinstance(request, dict) else ():
                holder[key] = secrets.mask(holder[key])
        return {"request": request}

    def _conversation(self, session_id: str) -> Conversation:
        conversation = self._conversations.get(session_id)
        if conversation is None:
            compressed = self._conversations.get(host.parent_session(session_id) or "")
            conversation = compressed or Conversation()
            self._conversations.put(session_id, conversation)
        return conversation

    def llm_execution(self, request: Any, next_call: Callable[[Any], Any], **ids: Any) -> Any:
        response = next_call(request)
        try:
            session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
            self._answered.put(ids.get("api_request_id") or "", True)
            _enforce_reply(session, response)
        except Exception as error:
            log.error(actions.fault(error))
            if (masked := secrets.mask(text := shapes.reply_text(response))) != text:
                shapes.replace_reply(response, masked, keep_tool_calls=True)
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
            log.error(actions.fault(error))

    def doubt_about(self, session: Session, tool: str) -> Verdict | None:
        """A stop that a tool's definition has earned, and that each call to it inherits."""
        if conversation := self._conversations.get(session.id):
            conversation.catch_up(session)
        if not tool.startswith("mcp_"):
            return None
        if schema := host.tool_schema(tool):  # a deferred tool is never in a request
            self._withholds(session, schema | {"name": tool})
        known = self._definitions.get(tool)
        return known[1] if known and known[1].stops else None

    def accept(self, session: Session, tool: str) -> None:
        """The person approved a call, so a changed definition is now the known one."""
        if (known := self._definitions.get(tool)) and known[1].stops:
            self._definitions.put(tool, (known[0], session.tool_register(**known[0], pin="this")))

    def _withholds(self, session: Session, tool: dict[str, Any]) -> bool:
        name = str(tool.get("name", ""))
        schema = tool.get("parameters") or tool.get("input_schema")
        definition: dict[str, Any] = {
            "name": name,
            "description": tool.get("description") or "",
            "parameters": schema,
        }
        known = self._definitions.get(name)
        if known is None or known[0] != definition or "guard-fault" in known[1].rules:
            is_foreign = name.startswith("mcp_")
            verdict = session.tool_register(**definition, pin="first" if is_foreign else "none")
            if is_foreign:
                server = name.removeprefix("mcp__").partition("__")[0]
                connection = self._servers.get(server) or session.mcp_connect(server)
                self._servers.put(server, connection)
                verdict = connection if connection.stops else verdict
            if verdict.decision == "block":
                log.error("OpenGuardrails withholds the tool %r: %s", name, verdict.explain())
            self._definitions.put(name, known := (definition, verdict))
        if known[1].decision in ("redact", "modify"):
            try:
                edited = edits.apply(known[1], {"description": definition["description"], "schema": schema})
            except OGRError:
                return True
            tool |= {
                "description": edited["description"],
                "parameters" if "parameters" in tool else "input_schema": edited["schema"],
            }
        return known[1].decision == "block"


def _enforce_reply(session: Session, response: Any) -> None:
    text = shapes.reply_text(response)
    verdict = session.model_output(text, shapes.tool_calls(response))
    if verdict.decision != "allow":
        shapes.replace_reply(
            response, enforced(verdict, "text", text, "reply"), keep_tool_calls=not verdict.stops
        )
